//! Knows other tools' files by the names in them, to say which settings read them.

use std::net::IpAddr;

use jiff::civil::Date;

use super::blocks::lines;
use crate::record::{Layout, Separator};

/// Each layout with what it reads, and names of which its files have one, in lower case.
const TOOLS: [(Layout, &str, &[&str]); 6] = [
    (Layout::Freeradius, "FreeRADIUS's accounting", &["acct-status-type"]),
    (Layout::Radacct, "an export of FreeRADIUS's radacct table", &["acctinputoctets"]),
    (Layout::Zeek, "Zeek's conn.log", &["orig_ip_bytes"]),
    (Layout::Nfdump, "the output of `nfdump -o csv`", &["ipkt,ibyt", "firstseen,"]),
    (Layout::Goflow2, "goflow2's output", &["\"src_addr\""]),
    (Layout::Pmacct, "pmacct's output", &["\"ip_src\"", "\"ip_dst\""]),
];

/// A header that a tool leaves out, and the columns that hold an address and a date if it is the right one.
struct UsualHeader {
    layout: Layout,
    names: &'static str,
    address: usize,
    date: usize,
}

const USUAL_HEADERS: [UsualHeader; 2] = [
    // That of 1.6 and early 1.7, which `-q` leaves out.
    UsualHeader {
        layout: Layout::Nfdump,
        names: "ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt in out sas das smk dmk dtos dir nh nhb svln \
                dvln ismc odmc idmc osmc mpls1 mpls2 mpls3 mpls4 mpls5 mpls6 mpls7 mpls8 mpls9 mpls10 cl sl al ra eng \
                exid tr",
        address: 3,
        date: 1,
    },
    // The schema of FreeRADIUS 3.2. `COPY` and `INTO OUTFILE` write no header.
    UsualHeader {
        layout: Layout::Radacct,
        names: "radacctid acctsessionid acctuniqueid username realm nasipaddress nasportid nasporttype acctstarttime \
                acctupdatetime acctstoptime acctinterval acctsessiontime acctauthentic connectinfo_start \
                connectinfo_stop acctinputoctets acctoutputoctets calledstationid callingstationid \
                acctterminatecause servicetype framedprotocol framedipaddress framedipv6address framedipv6prefix \
                framedinterfaceid delegatedipv6prefix class",
        address: 5,
        date: 8,
    },
];

/// The layout of the tool that seems to have written these lines.
pub fn recognise(head: &[u8]) -> Option<Layout> {
    let text = String::from_utf8_lossy(head).to_lowercase();
    let is_its = |&(layout, _, names): &(Layout, _, &[&str])| {
        names.iter().any(|name| text.contains(name)) || usual_header(layout, head).is_some()
    };
    TOOLS.into_iter().find(is_its).map(|(layout, ..)| layout)
}

/// The header row that a tool has left out, if the first row shows which it is.
pub fn usual_header(layout: Layout, head: &[u8]) -> Option<String> {
    let (header, row) = (USUAL_HEADERS.iter().find(|header| header.layout == layout)?, lines(head).next()?);
    let (separator, between) = if row.contains(&b'\t') { (Separator::Tab, "\t") } else { (Separator::Comma, ",") };
    let cells = separator.split(row);
    let fits = separator.width(row) == header.names.split(' ').count()
        && cells.get(header.address)?.parse::<IpAddr>().is_ok()
        && cells.get(header.date)?.get(..10)?.parse::<Date>().is_ok();
    fits.then(|| header.names.replace(' ', between))
}

/// What the layout reads, if it is a tool's.
pub fn what(layout: Layout) -> Option<&'static str> {
    TOOLS.into_iter().find(|(ours, ..)| *ours == layout).map(|(_, what, _)| what)
}

/// Says how to set a layout that [`recognise`] has found.
pub fn advice(layout: Layout) -> String {
    let what = what(layout).unwrap_or_default();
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
