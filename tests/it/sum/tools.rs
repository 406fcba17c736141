//! The files of FreeRADIUS, its database, Zeek and nfdump.

use super::*;

const FREERADIUS: &str = "input = { layout = 'freeradius', timezone = 'UTC' }";
const RADACCT: &str = "input = { layout = 'radacct', timezone = 'Europe/Berlin' }";
const ZEEK: &str = "input = { layout = 'zeek', flows.networks = ['100.64.0.0/10'] }";
const NFDUMP: &str = "input = { layout = 'nfdump', timezone = 'UTC', flows.networks = ['100.64.0.0/10'] }";

/// The Stop has no Event-Timestamp, and arrived 30 seconds late, after midnight.
const DETAIL: &str = r#"Sun Mar  1 23:50:00 2026
	User-Name = "CORP\\zoë"
	NAS-IP-Address = 192.0.2.1
	NAS-Port-Id = "ge-0/0/1"
	Acct-Status-Type = Start
	Acct-Session-Id = "007"
	Event-Timestamp = "Mar  1 2026 23:50:00 UTC"
	Cisco-AVPair = "a=\"b\""
	Cisco-AVPair = "c=d"
	Timestamp = 1772409000

Mon Mar  2 00:00:20 2026
	User-Name = "CORP\\zo\303\253"
	NAS-IP-Address = 192.0.2.1
	NAS-Port-Id = "ge-0/0/1"
	Acct-Status-Type = Stop
	Acct-Session-Id = "007"
	Acct-Session-Time = 590
	Acct-Input-Octets = 70
	Acct-Output-Octets = 4
	Acct-Output-Gigawords = 1
	Tunnel-Type:0 = VLAN
	Acct-Delay-Time = 30
	Timestamp = 1772409620

"#;

/// A session that has ended, one that is open and one that has only started.
const RADACCT_ROWS: &str = "\
    radacctid,username,acctstarttime,acctupdatetime,acctstoptime,acctinputoctets,acctoutputoctets\n\
    1,ida,2026-03-01 22:00:00,2026-03-01 23:00:00,2026-03-02 01:00:00,10,6000000000\n\
    2,ida,2026-03-02 23:00:00,2026-03-03 08:00:00,NULL,5,7\n\
    3,sum,2026-03-04 09:00:00,NULL,NULL,NULL,NULL\n";

const CONN_LOG: &str = "#separator \\x09\n#unset_field\t-\n#path\tconn\n\
    #fields\tts\tuid\tid.orig_h\tid.resp_h\tproto\torig_bytes\torig_pkts\torig_ip_bytes\tresp_pkts\tresp_ip_bytes\ttunnel_parents\n\
    #types\ttime\tstring\taddr\taddr\tenum\tcount\tcount\tcount\tcount\tcount\tset[string]\n\
    1772323200.500000\tC1\t100.64.0.9\t192.0.2.7\ttcp\t80\t3\t200\t4\t5000\t-\n\
    1772323201.000000\tC2\t192.0.2.7\t100.64.0.9\tudp\t-\t1\t60\t-\t-\t(empty)\n\
    #close\t2026-03-01-01-00-00\n";

const CONN_JSON: &str = r#"{"ts":1772323200.5,"id.orig_h":"100.64.0.9","id.resp_h":"192.0.2.7","orig_bytes":80,"orig_pkts":3,"orig_ip_bytes":200,"resp_pkts":4,"resp_ip_bytes":5000}
{"ts":"2026-03-01T00:00:01.000000Z","id.orig_h":"192.0.2.7","id.resp_h":"100.64.0.9","orig_pkts":1,"orig_ip_bytes":60,"resp_pkts":0,"resp_ip_bytes":0}
"#;

const NFDUMP_CSV: &str = "ts,te,td,sa,da,sp,dp,pr,ipkt,ibyt,opkt,obyt\n\
    2026-03-01 23:59:58,2026-03-02 00:00:01,3.000,100.64.0.9,192.0.2.7,40000,443,TCP,3,200,4,5000\n\
    2026-03-02 00:00:02,2026-03-02 00:00:02,0.000,192.0.2.7,100.64.0.9,53,40001,UDP,1,60,0,0\n\
    Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n2,5260,8,10520,2,657\n";

const NEWER_NFDUMP_CSV: &str = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n\
    2026-03-01 23:59:58.120,3.000,6,100.64.0.9,40000,192.0.2.7,443,3,200,1\n\
    2026-03-01 23:59:58.140,3.000,6,192.0.2.7,443,100.64.0.9,40000,5,5060,1\n";

const FLOW_SUMS: &str = "100.64.0.9 200 5060\n";

/// Each with its config, and each subscriber's bytes up and down.
pub fn samples() -> Vec<(&'static str, &'static str, &'static str)> {
    vec![
        (FREERADIUS, DETAIL, "CORP\\zoë 70 4294967300\n"),
        (RADACCT, RADACCT_ROWS, "ida 15 6000000007\nsum 0 0\n"),
        (ZEEK, CONN_LOG, FLOW_SUMS),
        (ZEEK, CONN_JSON, FLOW_SUMS),
        (NFDUMP, NFDUMP_CSV, FLOW_SUMS),
        (NFDUMP, NEWER_NFDUMP_CSV, FLOW_SUMS),
    ]
}

#[track_caller]
fn sum_by(config: &str, file: &str, flags: &str) -> Finished {
    let fields = if flags.contains("--window") { "start,up_bytes" } else { "subscriber,up_bytes,down_bytes" };
    let desk = Desk::new().with("in", file).with("c.toml", config);
    let finished = desk.sh(&format!("flowtally sum in -c c.toml --fields {fields} {flags}"));
    Finished { stdout: finished.stdout.replace('\t', " "), ..finished }
}

#[test]
fn each_is_read_by_its_layout_with_any_line_end() {
    for (config, file, sums) in samples() {
        for end in ["\n", "\r\n"] {
            assert_eq!(sum_by(config, &file.replace('\n', end), "").succeeds().stdout, sums);
        }
    }
}

#[test]
fn without_its_layout_each_gets_advice_that_works() {
    for (_, file, sums) in samples() {
        for wrong in ["", "input.layout = 'access-log'", "input.flows.networks = ['10.0.0.0/8']"] {
            // Its names are the usual ones for flows.
            if file == NEWER_NFDUMP_CSV && wrong.contains("flows") {
                continue;
            }
            let advice = sum_by(wrong, file, "").exits(2).says(&["this looks like"]).stderr;
            let followed = match advice.split_once("with these settings in it") {
                Some((_, config)) => sum_by(config, file, ""),
                None => sum_by("", file, advice.split("give ").nth(1).unwrap().split(',').next().unwrap()),
            };
            assert_eq!(followed.succeeds().stdout, sums);
        }
    }
}

#[test]
fn a_report_without_a_time_is_dated_by_its_arrival_less_its_delay() {
    assert_eq!(sum_by(FREERADIUS, DETAIL, "--window day").succeeds().stdout, "2026-03-01T00:00:00Z 70\n");
}

#[test]
fn a_detail_file_and_the_json_of_the_same_requests_agree_in_filters_and_ids() {
    let stop = r#"{"User-Name":"CORP\\\\zoë","NAS-IP-Address":"192.0.2.1","NAS-Port-Id":"ge-0\\\/0\\\/1","Acct-Session-Id":"007","Acct-Status-Type":"Stop","Acct-Session-Time":590,"Acct-Input-Octets":70,"Acct-Output-Octets":4,"Acct-Output-Gigawords":1,"Event-Timestamp":"Mar  1 2026 23:59:50 UTC"}"#;
    let config = FREERADIUS.replace(" }", ", keep = [{ NAS-Port-Id = 'ge-0/0/1' }] }");
    let desk = Desk::new().with("in/detail", DETAIL).with("in/json", stop).with("c.toml", config);
    let finished = desk.sh("flowtally sum in -c c.toml --fields up_bytes").succeeds();
    assert_eq!(finished.says(&["3 records, 1 subscriber"]).stdout, "70\n");
}

#[test]
fn entries_survive_being_cut_into_blocks_and_a_damaged_one_is_named_by_its_line() {
    let sessions: String = (0..3000).map(|id| DETAIL.replace("\"007\"", &format!("\"{id}\""))).collect();
    let line = sessions.lines().count() + 1;
    let cut = &DETAIL[DETAIL.find("Mon").unwrap()..DETAIL.find("0\n\tAcct-Output-Octets").unwrap()];
    for (damaged, why) in [(cut, "cut short"), ("Mon Mar  2\n\tUser-Name = \"zo\n\n", "not `Name = value`")] {
        let finished = sum_by(FREERADIUS, &(sessions.clone() + damaged), "").exits(1);
        let finished = finished.says(&[&format!("in:{line}: "), why, "6000 records", "1 rejected"]);
        assert_eq!(finished.stdout, format!("CORP\\zoë 210000 {}\n", 3000 * 4_294_967_300u64));
    }
}

#[test]
fn a_radacct_row_is_booked_at_its_last_time_however_the_database_spells_null() {
    let days = "2026-03-01T23:00:00Z 10\n2026-03-02T23:00:00Z 5\n2026-03-03T23:00:00Z 0\n";
    for (separator, null, zone, footer) in [
        (",", "NULL", "", ""),
        ("\t", "NULL", "", ""),
        ("\t", "\\N", "+01", ""),
        (",", "", "+01", ""),
        ("\t", "", "", ""),
        (";", "\"\"", "", ""),
        (" | ", "", "+01", "(3 rows)\n"),
    ] {
        let file = RADACCT_ROWS.replace(":00,", &format!(":00{zone},")).replace(',', separator).replace("NULL", null);
        assert_eq!(sum_by(RADACCT, &(file + footer), "--window day").succeeds().stdout, days, "{separator} {null}");
    }
}

#[test]
fn a_radacct_row_that_is_cut_short_or_has_no_user_is_rejected() {
    let file = format!("{RADACCT_ROWS}4,NULL,2026-03-04 09:00:00,,,1,2\n5,ida,2026-03-04 09:00:00,,,1");
    let finished = sum_by(RADACCT, &file, "").exits(1).says(&["in:5: subscriber is null", "in:6: 6 columns"]);
    assert_eq!(finished.stdout, "ida 15 6000000007\nsum 0 0\n");
    sum_by(RADACCT, RADACCT_ROWS.split_once('\n').unwrap().1, "").exits(2).says(&["no header row"]);
}

#[test]
fn radacct_needs_no_header_if_it_has_the_usual_columns() {
    let row = |realm: &str, class: &str| {
        let (times, nulls) = ("2026-03-01 22:00:00\t\\N\t\\N", "\t\\N".repeat(10));
        format!("1\ts1\tu1\tida\t{realm}\t192.0.2.1\t\t\t{times}\t300\t60\tRADIUS\t\t\t10\t20{nulls}{class}\n")
    };
    assert_eq!(sum_by(RADACCT, &row("isp", "\t\\N"), "").succeeds().stdout, "ida 10 20\n");
    sum_by("", &row("isp", "\t\\N"), "").exits(2).says(&["--layout radacct"]);
    // As wide, but with a column before the NAS's address that shifts the counters.
    sum_by(RADACCT, &row("group\tisp", ""), "").exits(2).says(&["no header row"]);
}

#[test]
fn joined_logs_are_read_and_filters_know_their_columns() {
    for (config, file, filter) in [(ZEEK, CONN_LOG, "proto = 'udp'"), (NFDUMP, NFDUMP_CSV, "pr = 'UDP'")] {
        let config = config.replace(" }", &format!(", skip = [{{ {filter} }}] }}"));
        assert_eq!(sum_by(&config, &file.repeat(2), "").succeeds().stdout, "100.64.0.9 400 10000\n");
    }
    let other = CONN_LOG.replace("\torig_bytes", "");
    sum_by(ZEEK, &format!("{CONN_LOG}{other}"), "").exits(1).says(&["in:12: "]);
    sum_by(ZEEK, &CONN_LOG.replace("orig_ip_bytes", "query"), "").exits(2).says(&["no column `orig_ip_bytes`"]);
}

#[test]
fn nfdump_is_read_without_its_header_and_with_no_flows() {
    let row = NFDUMP_CSV.lines().nth(1).unwrap().replace("TCP,", "TCP,...AP.SF,0,0,") + &",0".repeat(33);
    assert_eq!(sum_by(NFDUMP, &row, "--window day").succeeds().stdout, "2026-03-02T00:00:00Z 200\n");
    let none = "ts,te,td,sa,da,ipkt,ibyt\nNo matching flows\nSummary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n0,0,0,0,0,0\n";
    assert_eq!(sum_by(NFDUMP, none, "").succeeds().stdout, "");
}
