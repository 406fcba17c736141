//! Knows other tools' files by the names in them, to say which settings read them. It never chooses for the user.

use super::blocks::lines;
use crate::record::{Layout, Separator};

/// Each layout with what it reads, and names of which its files have one, in lower case.
const TOOLS: [(Layout, &str, &[&str]); 6] = [
    (Layout::Freeradius, "FreeRADIUS's accounting", &["acct-status-type"]),
    (Layout::Radacct, "an export of FreeRADIUS's radacct table", &["acctinputoctets"]),
    (Layout::Zeek, "Zeek's conn.log", &["orig_ip_bytes"]),
    (Layout::Nfdump, "nfdump's CSV", &["ipkt,ibyt", "firstseen,"]),
    (Layout::Goflow2, "goflow2's output", &["\"src_addr\""]),
    (Layout::Pmacct, "pmacct's output", &["\"ip_src\"", "\"ip_dst\""]),
];

/// What `nfdump -o csv` has in 1.6 and early 1.7, and leaves out under `-q`.
const NFDUMP_HEADER: &[u8] = b"ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt,in,out,sas,das,smk,dmk,dtos,\
    dir,nh,nhb,svln,dvln,ismc,odmc,idmc,osmc,mpls1,mpls2,mpls3,mpls4,mpls5,mpls6,mpls7,mpls8,mpls9,mpls10,cl,sl,al,ra,\
    eng,exid,tr";

/// The layout of the tool that seems to have written these lines.
pub fn recognise(head: &[u8]) -> Option<Layout> {
    let text = String::from_utf8_lossy(head).to_lowercase();
    match TOOLS.into_iter().find(|(.., names)| names.iter().any(|name| text.contains(name))) {
        Some((layout, ..)) => Some(layout),
        None => usual_header(Layout::Nfdump, head).map(|_| Layout::Nfdump),
    }
}

/// The header that a tool has left out, if the first row shows which it is.
pub fn usual_header(layout: Layout, head: &[u8]) -> Option<&'static [u8]> {
    let cells = Separator::Comma.split(lines(head).next()?);
    let is_address = |cell: &String| cell.parse::<std::net::IpAddr>().is_ok();
    let fits = cells.len() == Separator::Comma.width(NFDUMP_HEADER) && cells[3..5].iter().all(is_address);
    (layout == Layout::Nfdump && fits).then_some(NFDUMP_HEADER)
}

/// Says how to set a layout that [`recognise`] has found.
pub fn advice(layout: Layout) -> String {
    let what = TOOLS.into_iter().find(|(ours, ..)| *ours == layout).map_or("", |(_, what, _)| what);
    let mut advice = format!("this looks like {what}: ");
    if layout.has_flows() {
        advice += &format!("give -c FILE, with these settings in it\n  [input]\n  layout = \"{layout}\"\n");
        if layout.has_local_times() {
            advice += "  timezone = \"UTC\"  # put the zone of the machine that wrote it\n";
        }
        advice += "  flows.networks = [\"100.64.0.0/10\"]  # put your subscribers' networks";
    } else {
        advice += &format!("give --layout {layout} --timezone UTC, with the zone of the machine that wrote it");
    }
    advice
}
