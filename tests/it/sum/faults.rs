//! Bad input is named, and never changes a sum unnoticed.

use super::*;

#[test]
fn the_first_bad_lines_are_shown_and_all_are_kept_in_order() {
    let is_bad = |line: &usize| line.is_multiple_of(20_000);
    let text = |line| if is_bad(&line) { format!("bob x{line} 1\n") } else { "alice 1 2\n".into() };
    let desk = Desk::new().with("in", (1..=200_000).map(text).collect::<String>());
    for call in ["in --threads 4", "< in"] {
        let finished = desk.sh(&format!("flowtally sum --rejects bad {call}")).exits(1);
        let finished =
            finished.says(&[":20000: up_bytes `x20000`", ":100000: ", "5 more", "199990 records", "10 rejected"]);
        assert!(!finished.stderr.contains(":120000: "));
        assert_eq!(finished.stdout, tsv(&["alice 199990 399980 599970"]));
        assert_eq!(desk.read("bad"), (1..=200_000).filter(is_bad).map(text).collect::<String>());
    }
}

#[test]
fn an_empty_column_shifts_no_other() {
    for (good, bad) in [
        ("1\t137000001\t192.0.2.1\t\t\t10\t20\t200\n", "2\t137000002\t192.0.2.1\t\t\t\t20\t200\n"),
        ("1\t137000001\t192.0.2.1\t\t\t10\t20\t200\n", "2\t\t192.0.2.1\t\t\t10\t20\t200\n"),
        ("137000001,10,20\n", "137000002,,20\n"),
    ] {
        let finished = sum([good, good, bad].concat(), "").exits(1).says(&["in:3: "]);
        assert_eq!(finished.stdout, tsv(&["137000001 20 40 60"]));
    }
}

#[test]
fn a_line_past_the_limit_is_one_reject() {
    let file = format!("A 1 2\n{}\nA 1 2\nA x 2\nA 1 2\n", "y".repeat(5 << 20));
    for file in [gzip(&file), file.into_bytes()] {
        let finished = sum(file, "--layout simple").exits(1).says(&["in:2: ", "1 MiB", "in:4: ", "2 rejected"]);
        assert_eq!(finished.stdout, tsv(&["A 3 6 9"]));
    }
}

#[test]
fn a_cut_or_corrupt_archive_gives_no_sums_and_no_split_files() {
    let text: String = (0..100_000).map(|n| format!("user{n} 1 2\n")).collect();
    let (gzip, zstd) = (gzip(&text), zstd::encode_all(text.as_bytes(), 1).unwrap());
    let mut wrong_checksum = gzip.clone();
    wrong_checksum[gzip.len() - 6] ^= 1;
    for archive in [&gzip[..gzip.len() / 2], &gzip[..gzip.len() - 1], &wrong_checksum, &zstd[..zstd.len() - 1]] {
        assert_eq!(sum(archive, "").exits(1).says(&["in: ", "cut short or corrupt"]).stdout, "");
        let desk = Desk::new().with("in", archive);
        desk.sh("flowtally sum in --split out --group a=u").exits(1);
        assert!(!desk.path("out").exists());
    }
}

#[test]
fn a_split_that_cannot_write_one_file_changes_none() {
    let desk = Desk::new().with("in", "A 1 2\nB 3 4\n").with("out/a.tsv", "old").with("out/other.tsv/x", "");
    desk.sh("flowtally sum in --split out --group a=A").exits(1).says(&["cannot write out/other.tsv"]);
    assert_eq!(desk.read("out/a.tsv"), "old");
    assert_eq!(fs::read_dir(desk.path("out")).unwrap().count(), 2);
}

#[test]
fn a_file_that_no_layout_fits_shows_its_columns() {
    let finished = sum("alice,web,10,kB\nbob,web,20,kB\n", "").exits(2);
    assert_eq!(finished.says(&["no layout fits", "1  alice", "4  kB", "--columns"]).stdout, "");
}

#[test]
fn a_file_that_nearly_fits_is_told_why() {
    sum("alice\t1,000\t2,000\n", "").exits(2).says(&["as simple, line 1", "thousands separator"]);
    for flags in ["", "--layout json", "--layout freeradius --timezone UTC"] {
        sum("[\n  {\"phone\": 1}\n]\n", flags).exits(2).says(&["JSON array"]);
    }
    sum("{\"msisdn\": 1}\n", "").exits(2).says(&["no field `phone`", "[input.fields]"]);
}

#[test]
fn row_ids_are_not_taken_for_subscribers() {
    let file = "1 13700000001 10 20 200\n2 13700000002 10 20 200\n4 13700000001 10 20 200\n";
    sum(file, "").exits(2).says(&["row ids", "2  13700000001"]);
    assert_eq!(sum(file, "--layout phone-data --top 1").succeeds().stdout, tsv(&["13700000001 20 40 60"]));
}

#[test]
fn a_header_that_lacks_a_column_says_which() {
    sum("Report\nphone,up_bytes,cost\nA,1,2\n", "").exits(2).says(&["line 2", "down_bytes"]);
}

#[test]
fn a_later_file_that_nothing_fits_is_rejected_by_the_layout_of_the_first() {
    let desk = Desk::new().with("in/1", "A 1 2\n").with("in/2", "A one 2\n");
    assert_eq!(desk.sh("flowtally sum in").exits(1).says(&["in/2:1: up_bytes"]).stdout, tsv(&["A 1 2 3"]));
}

#[test]
fn a_sum_that_reaches_the_limit_stays_there_and_is_reported() {
    let finished = sum(format!("A {} 0\n", 1u64 << 56).repeat(300), "--fields up_bytes").exits(1).says(&["2^64-1"]);
    assert_eq!(finished.stdout, format!("{}\n", u64::MAX));
}

#[test]
fn wrong_calls_exit_2_and_touch_nothing() {
    let desk = Desk::new().with("in", "A 1 2\n");
    for (flags, phrase) in [
        ("missing", "cannot read missing"),
        ("in --window 1h", "needs a time"),
        ("in --window soon", "not a window size"),
        ("in --split out", "needs groups"),
        ("in --split out --group ../up=1", "file's name"),
        ("in --split out --group a", "mobile-a=136,137"),
        ("in --fields start", "add --window"),
        ("in --rejects ./in", "an input too"),
        ("--rejects in < in", "an input too"),
    ] {
        desk.sh(&format!("flowtally sum {flags}")).exits(2).says(&[phrase]);
    }
    assert_eq!(desk.read("in"), "A 1 2\n");
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 1);
}

#[test]
fn a_subscriber_with_a_line_break_or_a_control_character_is_rejected() {
    // The last rows give the quick readers the room that they need.
    let names = [
        "137\n000",
        "1370000\r\n0001",
        "13700000001\n",
        "al\tice",
        "1370\u{1b}[2J00001",
        "a\u{1f},b",
        "bob\u{7f}",
        "ève\u{85}",
        "a.name.longer.than.16\0.bytes",
    ];
    for name in names {
        let csv = format!("phone,up,down\nA,1,2\n\"{name}\",5,5\n{}", "A,1,2\n".repeat(20));
        let line = |name: &str| format!("{{\"phone\":{},\"up_bytes\":1,\"down_bytes\":2}}\n", serde_json::json!(name));
        let json = line("A").repeat(2) + &line(name) + &line("A").repeat(19);
        for file in [csv, json] {
            let finished = sum(file, "--fields subscriber,up_bytes,down_bytes,total_bytes").exits(1).says(&[
                "in:3: ",
                "line break or a control character",
                "1 rejected",
            ]);
            assert_eq!(finished.stdout, tsv(&["A 21 42 63"]), "{name:?}");
        }
    }
}

#[test]
fn a_subscriber_of_two_lines_is_rejected_without_a_header_too() {
    for file in ["\"b\nc\",3,4\nA,1,2\nA,1,2\n", "A,1,2\n\"b\nc\",3,4\nA,1,2\n"] {
        for separator in [",", "\t", ";"] {
            let finished = sum(file.replace(',', separator), "").exits(1).says(&["line break", "1 rejected"]);
            assert_eq!(finished.stdout, tsv(&["A 2 4 6"]));
        }
    }
}

#[test]
fn a_bad_time_is_rejected_without_a_window_too_and_a_missing_one_is_not() {
    let json = |ts| format!("{{{ts}\"phone\":\"137\",\"up_bytes\":1,\"down_bytes\":2}}\n");
    let good = json("\"ts\":1772323200,").repeat(20);
    let log = |time| format!("{time}\t137\tmac\t0\t0\t1\t2\t200\n");
    let row = |time| format!("{time},137,1,2\n");
    for file in [
        good.clone() + &json("\"ts\":\"garbage\",") + &json(""),
        good.clone() + &json("\"ts\":-5,") + &json("\"ts\":null,"),
        log("1772323200").repeat(10) + &log("garbage") + &log("1772323200").repeat(11),
        "ts,phone,up,down\n".to_owned() + &row("2026-02-30 08:00") + &row("2026-03-01 08:00").repeat(21),
        "ts,phone,up,down\n".to_owned()
            + &row("2026-03-01T08:59:59.25Z")
            + &row("2026-03-01T08:61:59.25Z")
            + &row("2026-03-01T08:00:00.50Z").repeat(20),
    ] {
        let finished = sum(file, "--fields records").exits(1).says(&["1 rejected"]);
        assert_eq!(finished.stdout, "21\n");
    }
}

/// `FLOWTALLY_TEST_SEEDS` makes it run longer.
#[test]
fn no_mangled_file_crashes_it() {
    let samples = [
        "Title\n\"Phone\";note;Up Bytes;down_bytes;ts\r\nA;\"x\r\ny\";1;2;1772323200\r\nB;;3;4;2026-03-01\r\nTotal;;4;6\r\n",
        "1772323200000\t137\tmac\tip\t\t\t1\t2\t3\t4\t200\n1772323200000 138 mac ip 1 2 3 4 200\n",
        "{\"ts\":1772323200,\"phone\":\"A\",\"up_bytes\":1,\"down_bytes\":2}\n",
    ];
    for seed in 0..std::env::var("FLOWTALLY_TEST_SEEDS").map_or(200, |seeds| seeds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = random.choice(samples).unwrap().repeat(random.usize(1..4));
        let mut bytes = [utf16(&text), gzip(&text), text.clone().into(), text.into()][random.usize(..4)].clone();
        for _ in 0..random.usize(..6) {
            let at = random.usize(..=bytes.len());
            let until = bytes.len().min(at + random.usize(..3).pow(4));
            let junk: Vec<u8> =
                (0..random.usize(..3)).map(|_| *random.choice(b"\"\"\n\r\t ,;{}0\0\xff\xef").unwrap()).collect();
            bytes.splice(at..until, junk);
        }
        let finished = sum(bytes, ["", "--window 1d", "--columns subscriber", "--format table"][random.usize(..4)]);
        assert!(matches!(finished.code, Some(0..=2)), "seed {seed}: {finished:?}");
    }
}
