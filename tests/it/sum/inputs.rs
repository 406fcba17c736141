//! Files as people have them give the same sums as clean ones.

use super::*;

pub const CLEAN: &str = "13700000001\t10\t200\n13800000002\t3\t4\n13700000001\t5\t6\n";
pub const SUMS: &str = "13700000001\t15\t206\t221\n13800000002\t3\t4\t7\n";

#[track_caller]
pub fn reads_clean(content: impl AsRef<[u8]>) -> Finished {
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
    reads_clean(file).says(&["header row on line 4", "1 row of totals"]);
    reads_clean(utf16(file));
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

#[test]
fn a_record_with_words_like_a_headers_is_a_record() {
    let rows = "eva,mobile,download,upload,5,7\n".repeat(150) + "tom,user,date,up,1,2\n";
    let finished = sum(&rows, "--columns 'subscriber _ _ _ up_bytes down_bytes'").succeeds();
    assert_eq!(finished.stdout, tsv(&["eva 750 1050 1800", "tom 1 2 3"]));
    sum(&rows, "").exits(2).says(&["no layout fits", "2  mobile", "--columns"]);

    let words = "eva,mobile,download,upload\ntom,mobile,download,upload\n";
    assert_eq!(sum(words, "--columns 'subscriber ...'").succeeds().stdout, tsv(&["eva 1", "tom 1"]));
    let named = format!("Usage report\nphone,kind,up,down\n{words}");
    assert_eq!(sum(named, "--columns 'subscriber ...'").succeeds().stdout, tsv(&["eva 1", "tom 1"]));
}

#[test]
fn a_header_may_have_a_number_among_its_names() {
    assert_eq!(sum("phone,2026,down,up\nA,x,2,1\n", "").succeeds().stdout, tsv(&["A 1 2 3"]));
}

#[test]
fn no_record_is_taken_for_a_title_above_a_later_header() {
    sum("A,web,1,2\nphone,kind,up,down\nB,web,3,4\n", "").exits(2).says(&["below the record on line 1"]);
    let finished = sum("A,1,2\nphone,up,down\nB,3,4\n", "").exits(1).says(&["in:2: "]);
    assert_eq!(finished.stdout, tsv(&["B 3 4 7", "A 1 2 3"]));
}

#[test]
fn a_header_with_a_name_more_than_its_rows_have_cells_is_told_of_the_shift() {
    for file in ["#names\tphone\tup\tdown\tport\nA\t1\t2\t80\n", "#names phone up down\nA 1 2\n"] {
        let finished = sum(file, "").exits(2).says(&["line 1", "shifted one column", "delete `#"]);
        assert_eq!(finished.stdout, "");
        let finished = sum(file, "--columns 'subscriber up_bytes down_bytes ...'").succeeds();
        assert_eq!(finished.stdout, tsv(&["A 1 2 3"]));
    }
    for file in ["id,phone,up,down,note\n7,A,1,2,\n", "phone,up,down,note\nA,1,2\n", "# phone up down\nA 1 2\n"] {
        assert_eq!(sum(file, "").succeeds().stdout, tsv(&["A 1 2 3"]));
    }
}

#[test]
fn the_output_of_sum_sums_to_itself_or_has_its_columns_shown() {
    let desk = Desk::new();
    desk.sh("flowtally generate --layout access-log -n 300 --start 2026-03-01 --span 2d > log").succeeds();
    desk.sh("flowtally generate --layout simple -n 300 > simple").succeeds();
    let sums = |call: &str| desk.sh(&format!("{call} --fields subscriber,up_bytes,down_bytes")).succeeds().stdout;
    for (file, flags) in [
        ("log", ""),
        ("log", "--window day"),
        ("log", "--window day --fields start,subscriber,up_bytes,down_bytes,total_bytes"),
        ("log", "--format csv"),
        ("simple", ""),
    ] {
        assert_eq!(
            sums(&format!("flowtally sum {file} {flags} | flowtally sum")),
            sums(&format!("flowtally sum {file}"))
        );
    }
    for fields in ["up_bytes,down_bytes,total_bytes,records", "up_bytes,down_bytes,up_packets,down_packets,records"] {
        let finished = desk.sh(&format!("flowtally sum log --fields subscriber,{fields} | flowtally sum")).exits(2);
        assert_eq!(finished.says(&["has these columns", "--columns"]).stdout, "");
    }
}

#[test]
fn a_file_beside_its_own_archive_is_counted_once() {
    let zstd = zstd::encode_all(CLEAN.as_bytes(), 1).unwrap();
    let desk = Desk::new().with("in/a.log", CLEAN).with("in/a.log.gz", gzip(CLEAN)).with("in/a.log.zst", zstd);
    for call in ["in", "in/a.log.zst ./in/a.log.gz"] {
        assert_eq!(desk.sh(&format!("flowtally sum {call}")).succeeds().says(&["is a copy of"]).stdout, SUMS);
    }
    let desk = desk.with("in/a.log", format!("{CLEAN}A 1 2\n"));
    assert_eq!(desk.sh("flowtally sum in").exits(2).says(&["in/a.log and in/a.log.gz", "count twice"]).stdout, "");

    let desk = Desk::new().with("in/a.log", "A 1 2\n").with("in/a.log.gz", gzip("A 1 3\n")).with("in/b.log", "A 1 2\n");
    assert_eq!(desk.sh("flowtally sum in").succeeds().stdout, tsv(&["A 3 7 10"]));
}

#[test]
fn a_date_column_in_an_unknown_spelling_costs_only_windows() {
    let file = "date,phone,up,down\n03/01/2026,A,1,2\n03/02/2026,A,1,2\n";
    assert_eq!(sum(file, "").succeeds().says(&["without its times"]).stdout, tsv(&["A 2 4 6"]));
    sum(file, "--window day").exits(1).says(&["time_format"]);
}
