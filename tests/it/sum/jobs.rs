//! The Hadoop flow jobs, windows and output.

use std::collections::BTreeMap;

use super::*;
use crate::docs::blocks;

const ACCESS_LOG: &str = "\u{feff}\
    1772323200000 \t13700000001\t02-00-00-00-00-01:WLAN\t192.0.2.1\tvideo.example\t视频\t24\t27\t2000000000\t3000000000\t200\r\n\
    1772323201000 \t13800000002\t02-00-00-00-00-02:WLAN\t192.0.2.2\t\t\t4\t0\t264\t0\t200\r\n\
    1772409600000 \t13700000001\t02-00-00-00-00-01:WLAN\t192.0.2.1\tnews.example\t\t1\t2\t2000000000\t3000000000\t200\r\n\
    1772323203000 \t84130000\t02-00-00-00-00-03:WLAN\t192.0.2.3\t\t\t2\t4\t132\t132\t200";

const PHONE_DATA: &str = "\
    1\t13700000001\t192.0.2.7\twww.example.com\t2481\t24681\t200\n\
    2 \t13600000002\t192.0.2.8\t\t\t264\t0\t200\n\
    3 \t15900000003\t192.0.2.9\t\t\t132\t1512\t404\n\
    4 \t13600000001\t192.0.2.10\twww.example.org\t1\t2\t200\n\
    5 \t13700000001\t192.0.2.11\t\t\t19\t319\t200";

#[test]
fn the_access_log_gives_four_sums_a_phone_past_32_bits() {
    let finished = sum(ACCESS_LOG, "").succeeds().says(&["as access-log", "4 records, 3 subscribers"]);
    let rows = [
        "13700000001 25 29 4000000000 6000000000 10000000000",
        "13800000002 4 0 264 0 264",
        "84130000 2 4 132 132 264",
    ];
    assert_eq!(finished.stdout, tsv(&rows));
}

#[test]
fn sorting_either_way_keeps_tied_rows_in_subscriber_order() {
    let order = |flags| sum(ACCESS_LOG, &format!("--fields subscriber {flags}")).succeeds().stdout;
    assert_eq!(order(""), "13700000001\n13800000002\n84130000\n");
    assert_eq!(order("--reverse"), "13800000002\n84130000\n13700000001\n");
    assert_eq!(order("--sort subscriber --reverse"), "84130000\n13800000002\n13700000001\n");
    assert_eq!(order("--sort down_packets --top 2"), "13700000001\n84130000\n");
}

#[test]
fn a_phone_and_four_counters() {
    let finished = sum("13700000001 1 2 30 40\n13700000001 5 6 70 80\n", "").succeeds().says(&["as counters"]);
    assert_eq!(finished.stdout, tsv(&["13700000001 6 8 100 120 220"]));
}

#[test]
fn a_phone_and_two_sizes_keeps_subscribers_as_written() {
    let finished = sum("007 1 2\n+8613 5 5\n7 1 1\n007 10 20\n", "").succeeds().says(&["as simple"]);
    assert_eq!(finished.stdout, tsv(&["007 11 22 33", "+8613 5 5 10", "7 1 1 2"]));
}

#[test]
fn ragged_phone_data_is_split_into_a_file_for_each_prefix() {
    let desk = Desk::new().with("in", PHONE_DATA);
    let call = "flowtally sum in --sort subscriber --split out --group a=136 --group b=137,138 --group none=139";
    assert_eq!(desk.sh(call).succeeds().says(&["as phone-data"]).stdout, "");
    assert_eq!(desk.read("out/a.tsv"), tsv(&["13600000001 1 2 3", "13600000002 264 0 264"]));
    assert_eq!(desk.read("out/b.tsv"), tsv(&["13700000001 2500 25000 27500"]));
    assert_eq!(desk.read("out/none.tsv"), "");
    assert_eq!(desk.read("out/other.tsv"), tsv(&["15900000003 132 1512 1644"]));
    assert_eq!(fs::read_dir(desk.path("out")).unwrap().count(), 4);
}

#[test]
fn groups_can_come_from_the_config() {
    let desk = Desk::new().with("in", PHONE_DATA).with("c.toml", "[groups]\nmobile = ['13']");
    desk.sh("flowtally sum in -c c.toml --split out --format csv --fields subscriber").succeeds();
    assert_eq!(desk.read("out/other.csv"), "subscriber\n15900000003\n");
}

#[test]
fn a_key_alone_counts_records() {
    assert_eq!(sum("b\na\nb\n", "--columns subscriber").succeeds().stdout, tsv(&["b 2", "a 1"]));
    assert_eq!(sum(PHONE_DATA, "--columns '_ subscriber ...' --top 1").succeeds().stdout, tsv(&["13700000001 2"]));
}

#[test]
fn windows_come_oldest_first_each_with_its_own_top_list() {
    let rows = [
        "2026-03-01T00:00:00Z 13700000001 24 27 2000000000 3000000000 5000000000",
        "2026-03-02T00:00:00Z 13700000001 1 2 2000000000 3000000000 5000000000",
    ];
    assert_eq!(sum(ACCESS_LOG, "--window 1d --top 1").succeeds().stdout, tsv(&rows));
}

#[test]
fn days_are_those_of_the_zone() {
    let file = "ts,phone,up_bytes,down_bytes\n2026-03-01T15:59:59Z,A,1,0\n2026-03-02 00:00:00,A,2,0\n";
    let finished = sum(file, "--window day --timezone Asia/Shanghai --fields start,up_bytes").succeeds();
    assert_eq!(finished.stdout, tsv(&["2026-02-28T16:00:00Z 1", "2026-03-01T16:00:00Z 2"]));
}

#[test]
fn a_window_of_the_config_can_hop() {
    let desk = Desk::new()
        .with("in", "1772323215 A 1\n")
        .with("c.toml", "[[window]]\nname = 'w'\nsize = '20s'\nevery = '10s'");
    let finished =
        desk.sh("flowtally sum in -c c.toml --window w --columns 'time subscriber up_bytes' --fields start,end");
    let rows = ["2026-03-01T00:00:00Z 2026-03-01T00:00:20Z", "2026-03-01T00:00:10Z 2026-03-01T00:00:30Z"];
    assert_eq!(finished.succeeds().stdout, tsv(&rows));
}

#[test]
fn each_format_has_the_same_row() {
    let print = |format| sum("=A 1500 2000000\n", &format!("--format {format}")).succeeds().stdout;
    assert_eq!(print("csv"), "subscriber,up_bytes,down_bytes,total_bytes\n'=A,1500,2000000,2001500\n");
    assert_eq!(
        print("json"),
        "{\"subscriber\":\"=A\",\"up_bytes\":1500,\"down_bytes\":2000000,\"total_bytes\":2001500}\n"
    );
    assert_eq!(
        print("table"),
        "subscriber  up_bytes  down_bytes  total_bytes\n=A            1.5 kB      2.0 MB       2.0 MB\n"
    );
}

#[test]
fn a_broken_pipe_ends_it_quietly() {
    let file: String = (0..50_000).map(|n| format!("user{n} 1 {n}\n")).collect();
    let finished = sum(file, "--layout simple | head -1").succeeds();
    assert_eq!((&*finished.stdout, &*finished.stderr), ("user49999\t1\t49999\t50000\n", ""));
}

#[test]
fn large_inputs_equal_a_naive_sum_however_they_are_read() {
    let desk = Desk::new();
    desk.sh("flowtally generate --layout access-log -n 400000 --subscribers 900000 --spread even --span 1h > in")
        .succeeds();
    let text = desk.read("in");
    let mut sums: BTreeMap<&str, u64> = BTreeMap::new();
    for cells in text.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
        *sums.entry(cells[1]).or_default() += cells[8].parse::<u64>().unwrap() + cells[9].parse::<u64>().unwrap();
    }
    let mut rows: Vec<_> = sums.into_iter().collect();
    rows.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
    let expected: String = rows.iter().map(|(phone, total)| format!("{phone}\t{total}\n")).collect();

    let desk = desk.with("in.gz", gzip(&text));
    desk.sh("mkdir parts && split -l 7000 in parts/").succeeds();
    for call in ["in --threads 1", "in --threads 5", "in.gz", "parts --threads 3", "< in"] {
        let finished = desk.sh(&format!("flowtally sum --fields subscriber,total_bytes {call}")).succeeds();
        assert!(finished.stdout == expected, "sum {call}");
    }
}

#[test]
fn the_worked_examples_in_the_docs_print_what_they_show() {
    let page = include_str!("../../../docs/files.md");
    let desk = Desk::new().with("access.log", blocks(page, "text").next().unwrap());
    let examples: Vec<_> = blocks(page, "console").flat_map(|block| block.split("$ ").skip(1)).collect();
    assert!(examples.len() > 5);
    for (command, shown) in examples.iter().map(|example| example.split_once('\n').unwrap()) {
        assert_eq!(desk.sh(command).stdout, shown, "{command}");
    }
}
