//! Rows of totals are never counted, and subscribers of such a name are never lost unnoticed.

use super::inputs::{CLEAN, SUMS, reads_clean};
use super::*;

#[test]
fn a_totals_row_is_left_out_wherever_it_stands() {
    for file in [format!("{CLEAN}TOTAL\t18\t210\n"), format!("Grand total:\t18\t210\n{CLEAN}")] {
        reads_clean(&file).says(&["left out 1 row of totals"]);
        assert_eq!(Desk::new().with("in", file).sh("cat in | flowtally sum").succeeds().stdout, SUMS);
    }
    assert_eq!(sum("phone,up,down\nTotal,0,0\n", "").succeeds().stdout, "");
}

#[test]
fn subtotals_are_left_out_in_any_order_with_or_without_a_grand_total() {
    let mut rows = vec!["13700000001;10;200", "13700000001;5;6", "13700000001 Total;15;206"];
    rows.extend(["13800000002;3;4", "Subtotal East;3;4"]);
    let mut random = fastrand::Rng::with_seed(1);
    for grand_total in ["", "Gesamtergebnis;18;210"] {
        rows.push(grand_total);
        for _ in 0..5 {
            random.shuffle(&mut rows);
            reads_clean(format!("phone;up;down\n{}\n", rows.join("\n"))).says(&["rows of totals"]);
        }
    }
}

#[test]
fn a_label_may_stand_in_the_first_column_and_a_total_may_have_a_date() {
    let rows = "No,day,phone,up,down\n1,2026-03-01,13700000001,15,206\n2,2026-03-02,13800000002,3,4\n";
    for totals in [
        "Total,,,18,210",
        "Total,,2 phones,18,210",
        "Total,2026-03-02,-,18,210",
        ",2026-03-01,Total,15,206\n,2026-03-02,Total,3,4",
        ",,Total,\"1,800\",n/a",
    ] {
        reads_clean(format!("{rows}{totals}\n"));
    }
}

#[test]
fn totals_are_found_by_any_number_of_threads_and_in_a_long_pipe() {
    let part = "alice\t1\t2\n".repeat(50_000) + "Subtotal\t50000\t100000\n";
    let desk = Desk::new().with("in", part.repeat(40) + "Total\t2000000\t4000000\n");
    for call in ["flowtally sum in --threads 1", "flowtally sum in --threads 5", "cat in | flowtally sum"] {
        let finished = desk.sh(call).succeeds().says(&["41 rows of totals"]);
        assert_eq!(finished.stdout, tsv(&["alice 2000000 4000000 6000000"]));
    }
}

#[test]
fn empty_rows_of_quoted_cells_hide_neither_a_layout_nor_a_total() {
    let empty = "\"\"\t\"\"\t\"\"\n".repeat(120);
    reads_clean(format!("{empty}{CLEAN}Total\t18\t210\n{empty}")).says(&["1 row of totals"]);
}

#[test]
fn a_total_is_that_of_all_rows_whatever_the_config_leaves_out() {
    let desk = Desk::new().with("in", format!("{CLEAN}13800000002\t3\t4\nTotal\t21\t214\n"));
    let desk = desk.with("c.toml", "input = { skip = [{ subscriber = '13700000001' }], dedup.by = [] }");
    assert_eq!(desk.sh("flowtally sum in -c c.toml").succeeds().stdout, tsv(&["13800000002 3 4 7"]));
}

#[test]
fn a_labelled_row_that_cannot_be_a_total_is_counted() {
    for (file, last) in [
        ("type,user,up,down\ntotal,alice,1,2\nnight,eve,1,1\ntotal,zoe,1,2\n", "zoe\t3"),
        ("Sum 1 2\n", "Sum\t3"),
        ("sum 1 2\nalice 99 99\nsum 50 60\n", "sum\t113"),
        ("Acme,99,99\nTotal Fitness,1,2\n", "Total Fitness\t3"),
        ("Acme,99,99\nTotal Fitness,1,2\nTotal,100,101\n", "Total Fitness\t3"),
        ("user,time,up,down\nalice,2026-03-01,99,99\ntotal,2026-03-01,50,60\n", "total\t110"),
    ] {
        let sums = sum(file, "--fields subscriber,total_bytes --sort subscriber").succeeds().stdout;
        assert_eq!(sums.lines().last(), Some(last));
    }
}

#[test]
fn rows_that_may_be_totals_or_subscribers_are_rejected_and_kept_until_the_user_says() {
    for row in ["Total\t18\t999", "Total\t3\t4", "East subtotal\t3\t4", "Total Fitness\t900\t1"] {
        let desk = Desk::new().with("in", format!("{CLEAN}{row}\r\n"));
        let finished = desk.sh("flowtally sum in --rejects bad").exits(1);
        assert_eq!(finished.says(&["in:4: ", "the others 18 and 210", "--no-totals"]).stdout, SUMS);
        assert_eq!(desk.read("bad"), format!("{row}\n"));
        assert!(desk.sh("flowtally sum in --no-totals").succeeds().stdout.contains(row));
    }
}

#[test]
fn subtotals_of_only_the_light_rows_are_no_subscriber() {
    let file = "A,1,2\nB,3,4\nSubtotal,4,6\nC,50,50\nD,1,1\nSubtotal,51,51\nE,500,500\n";
    sum(file, "").exits(1).says(&["in:3: `Subtotal` is labelled as a total", "2 rejected"]);
}

#[test]
fn subtotals_that_are_out_of_date_fail_the_call() {
    let file = "A,1,1\nB,2,2\nSubtotal,3,3\nC,50,50\nD,5,5\nE,1,1\nSubtotal,55,55\n";
    sum(file, "").exits(1).says(&["in:7: `Subtotal` is labelled as a total"]);
}

#[test]
fn a_labelled_subscribers_damaged_record_is_rejected_like_any_other() {
    let file = "type,user,up,down\ntotal,alice,1,2\ntotal,bob,x,2\n";
    assert_eq!(sum(file, "").exits(1).says(&["in:3: up_bytes `x`"]).stdout, tsv(&["alice 1 2 3"]));
}
