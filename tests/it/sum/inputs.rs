//! Files as people have them give the same sums as clean ones.

use super::*;

const CLEAN: &str = "13700000001\t10\t200\n13800000002\t3\t4\n13700000001\t5\t6\n";
const SUMS: &str = "13700000001\t15\t206\t221\n13800000002\t3\t4\t7\n";

#[track_caller]
fn reads_clean(content: impl AsRef<[u8]>) -> Finished {
    let finished = sum(content, "").succeeds();
    assert_eq!(finished.stdout, SUMS, "{}", finished.stderr);
    finished
}

#[test]
fn any_separator_and_line_end() {
    for separator in ["\t", " ", "   ", ",", ", ", ";", " \t", "|"] {
        for end in ["\n", "\r\n", "\r", "\n\n", " \n"] {
            reads_clean(CLEAN.replace('\t', separator).replace('\n', end));
        }
    }
}

#[test]
fn archives_and_encodings_are_known_by_content() {
    let (first, second) = CLEAN.split_at(9);
    reads_clean([gzip(first), gzip(second)].concat());
    reads_clean([first, second].map(|part| zstd::encode_all(part.as_bytes(), 1).unwrap()).concat());
    reads_clean(utf16(CLEAN));
    reads_clean(gzip(utf16(CLEAN)));
    reads_clean(format!("\u{feff}{CLEAN}"));
}

#[test]
fn a_header_in_any_case_and_order_with_titles_above_and_a_total_below() {
    let file = "Usage report, March 2026\r\nExported;2026-04-01\r\n;;;\r\nPHONE ;Note;Down Bytes;up-bytes;\r\n\
        13700000001;\"a;b\";200;10;\r\n;;;;\r\n13800000002;;4;3;\r\n\"13700000001\";\"two\r\nlines\";\"6\";5;\r\nTotal;;210;18;\r\n";
    reads_clean(file).says(&["header row on line 4", "which is a total"]);
    reads_clean(utf16(file));
}

#[test]
fn a_totals_row_is_left_out_without_a_header_too() {
    reads_clean(format!("{CLEAN}TOTAL\t18\t210\n")).says(&["which is a total"]);
    let large = "alice 1 2\n".repeat(100_000) + "Total 100000 200000\n";
    assert_eq!(sum(large, "").succeeds().stdout, tsv(&["alice 100000 200000 300000"]));
}

#[test]
fn empty_rows_of_quoted_cells_hide_neither_a_layout_nor_a_total() {
    let empty = "\"\"\t\"\"\t\"\"\n".repeat(120);
    reads_clean(format!("{empty}{CLEAN}Total\t18\t210\n{empty}")).says(&["which is a total"]);
}

#[test]
fn a_totals_row_is_known_in_a_pipe_above_notes_and_under_a_filter() {
    let desk = Desk::new().with("in", format!("{CLEAN}Total\t18\t210\n"));
    assert_eq!(desk.sh("cat in | flowtally sum").succeeds().stdout, SUMS);
    assert_eq!(sum(format!("{CLEAN}Total\t18\t210\n\nIn bytes\n"), "").exits(1).says(&["in:6: "]).stdout, SUMS);
    let desk = desk.with("c.toml", "input.skip = [{ subscriber = '13700000001' }]");
    assert_eq!(desk.sh("flowtally sum in -c c.toml").succeeds().stdout, tsv(&["13800000002 3 4 7"]));
}

#[test]
fn a_subscriber_with_the_name_of_a_total_is_counted() {
    for (file, last) in [
        ("type,user,up,down\ntotal,alice,1,2\ntotal,bob,1,2\n", "bob\t3"),
        ("Sum 1 2\n", "Sum\t3"),
        ("sum 1 2\nalice 99 99\nsum 50 60\n", "sum\t113"),
        ("user,time,up,down\nalice,2026-03-01,99,99\ntotal,2026-03-01,50,60\n", "total\t110"),
    ] {
        let sums = sum(file, "--fields subscriber,total_bytes --sort subscriber").succeeds().stdout;
        assert_eq!(sums.lines().last(), Some(last));
    }
}

#[test]
fn a_last_row_that_may_be_a_total_or_a_subscriber_is_rejected_and_kept() {
    let desk = Desk::new().with("in", format!("{CLEAN}Total\t18\t999\r\n"));
    let finished = desk.sh("flowtally sum in --rejects bad").exits(1);
    assert_eq!(finished.says(&["in:4: ", "18 bytes up and 210 down", "move it up"]).stdout, SUMS);
    assert_eq!(desk.read("bad"), "Total\t18\t999\n");
    let long = desk.sh("(head -2000000 < <(yes alice 1 2); echo total 1 2) | flowtally sum").exits(1);
    assert_eq!(long.says(&[":2000001: ", "pipe"]).stdout, tsv(&["alice 2000000 4000000 6000000"]));
}

#[test]
fn totals_rows_in_the_middle_of_a_file_fail_it() {
    for file in [format!("Total\t18\t210\n{CLEAN}"), format!("{CLEAN}Total\t18\t210\nAverage\t6\t70\n")] {
        sum(file, "").exits(1).says(&["`Total` is counted as the heaviest"]);
    }
}

#[test]
fn a_stale_or_empty_total_is_not_counted() {
    assert_eq!(sum(format!("{CLEAN}Total\t3\t4\n"), "").exits(1).says(&["in:4: "]).stdout, SUMS);
    assert_eq!(sum("phone,up,down\nTotal,0,0\n", "").succeeds().stdout, "");
}

#[test]
fn titles_are_passed_over_without_a_header_too() {
    for titles in ["Usage report\n\n", "\u{feff}Usage, 1 March 2026\r\nExported 2026-04-01\r\n# by the portal\r\n"] {
        for separator in ["\t", " ", ";", ","] {
            let file = titles.to_owned() + &CLEAN.replace('\t', separator);
            reads_clean(&file).says(&["passing over the title"]);
            assert_eq!(sum(file, "--layout simple").succeeds().stdout, SUMS);
        }
    }
}

#[test]
fn a_damaged_first_record_or_an_unknown_header_is_no_title() {
    let yearlike = [
        "alice\t\t2048",
        "alice\t2048",
        "aa:bb:cc:dd:ee:01\t5.2GB",
        "10.0.0.1\tN/A",
        r#"{"subscriber":"a","up_bytes":5000}"#,
    ];
    for first in
        yearlike.into_iter().chain(["alice\t10", "alice\t1.5", "00000001\t10", "alice\tten\t20", "kunde\trunter\trauf"])
    {
        assert_eq!(sum(format!("{first}\n{CLEAN}"), "").exits(1).says(&["in:1: "]).stdout, SUMS);
    }
}

#[test]
fn unread_columns_may_hold_any_bytes() {
    reads_clean(b"phone,site,up_bytes,down_bytes\n13700000001,\xca\xd3\xc6\xb5,15,206\n13800000002,\xff\0,3,4\n");
}

#[test]
fn given_columns_overrule_a_header_and_a_header_overrules_a_layout() {
    let file = "phone,down_bytes,up_bytes\nA,1,2\n";
    assert_eq!(sum(file, "--columns 'subscriber up_bytes down_bytes'").succeeds().stdout, tsv(&["A 1 2 3"]));
    assert_eq!(sum(file, "--layout simple").succeeds().says(&["by its header row"]).stdout, tsv(&["A 2 1 3"]));
}

#[test]
fn a_folder_is_read_without_its_markers_and_each_file_in_its_own_way() {
    let desk = Desk::new()
        .with("in/part-0", "13700000001 10 200\n")
        .with("in/deeper/part-1.gz", gzip("down_bytes,phone,up_bytes\n4,13800000002,3\n"))
        .with("in/part-2", "")
        .with("in/_SUCCESS", "junk")
        .with("in/.part-0.crc", "junk");
    assert_eq!(desk.sh("echo 13700000001,5,6 | flowtally sum in -").succeeds().stdout, SUMS);
}

#[test]
fn a_file_that_is_named_twice_or_linked_to_is_counted_once() {
    let desk = Desk::new().with("in/a", CLEAN);
    let finished = desk.sh("ln -s a in/current && flowtally sum in in/a").succeeds();
    assert_eq!(finished.says(&["in/current is among the inputs twice"]).stdout, SUMS);
}

#[test]
fn standard_input_may_be_compressed_or_a_named_pipe() {
    let desk = Desk::new().with("in", gzip(CLEAN));
    assert_eq!(desk.sh("cat in | flowtally sum").succeeds().stdout, SUMS);
    assert_eq!(desk.sh("flowtally sum <(cat in)").succeeds().stdout, SUMS);
}

#[test]
fn an_empty_file_has_no_rows() {
    for file in ["", "\n \n", "phone,up_bytes,down_bytes\n"] {
        assert_eq!(sum(file, "").succeeds().says(&["0 records"]).stdout, "");
    }
}

#[test]
fn cells_of_several_lines_survive_being_cut_into_blocks() {
    let rows = "A,\"one\ntwo, \"\"three\"\"\nfour\",1,2\n".repeat(60_000);
    let finished = sum(format!("phone,note,up_bytes,down_bytes\n{rows}A,,x,2\n"), "").exits(1).says(&["in:180002: "]);
    assert_eq!(finished.stdout, tsv(&["A 60000 120000 180000"]));
}

#[test]
fn large_files_keep_their_lines_whatever_ends_them() {
    for end in ["\r", "\r\n"] {
        let file = format!("alice 1 2{end}").repeat(300_000);
        for file in [gzip(&file), file.into_bytes()] {
            assert_eq!(sum(file, "").succeeds().stdout, tsv(&["alice 300000 600000 900000"]));
        }
    }
}

#[test]
fn confluent_headers_that_look_like_line_ends_are_not_cut() {
    let file = "\0\0\0\n\n{\"phone\":\"A\",\"up_bytes\":1,\"down_bytes\":2}\n".repeat(100_000);
    let desk = Desk::new().with("in", file).with("c.toml", "[input]\nunwrap = ['confluent']");
    assert_eq!(desk.sh("flowtally sum in -c c.toml --fields records").succeeds().stdout, "100000\n");
}
