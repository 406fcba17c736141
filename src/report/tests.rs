//! Sums through sorting and rendering.

use super::*;
use crate::record::Measure;

fn row(subscriber: &str, up_bytes: u64) -> Row {
    (Subscriber::new(subscriber), Usage { up_bytes, records: 1, ..Usage::default() })
}

fn print(options: Options, rows: &[Row]) -> String {
    let report = options.report(false, &[Measure::TotalBytes]).unwrap();
    let mut out = Vec::new();
    report.write(vec![Section { span: Span::ALL_TIME, rows: rows.iter().collect() }], &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn format(format: Format) -> Options {
    Options { format: Some(format), ..Options::default() }
}

#[test]
fn every_order_equals_a_naive_sort_with_ties_by_subscriber() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in [0, 1, 50, 30_000] {
        let name = |n: usize| format!("{}{n}", ["", "1370000", "a.long.shared.prefix."][n % 3]);
        let mut naive: Vec<_> = (0..count).map(|n| (name(n), random.u64(..40).pow(random.u32(..9)))).collect();
        let rows: Vec<_> = naive.iter().map(|(name, bytes)| row(name, *bytes)).collect();
        for (sort, reverse) in [None, Some(Field::Subscriber)].into_iter().flat_map(|s| [(s, false), (s, true)]) {
            naive.sort_by(|a, b| match (sort, reverse) {
                (None, false) => b.1.cmp(&a.1).then(a.0.cmp(&b.0)),
                (None, true) => a.1.cmp(&b.1).then(a.0.cmp(&b.0)),
                (_, false) => a.0.cmp(&b.0),
                (_, true) => b.0.cmp(&a.0),
            });
            for top in [None, Some(0), Some(7)] {
                let lines = naive.iter().take(top.unwrap_or(count)).map(|(name, bytes)| format!("{name}\t{bytes}\n"));
                assert!(
                    print(Options { sort, reverse, top, ..format(Format::Tsv) }, &rows) == lines.collect::<String>()
                );
            }
        }
    }
}

#[test]
fn a_subscriber_stays_one_cell_of_text_in_every_format() {
    let rows = [row("=1+1", 6), row("+8613", 5), row("+1+1", 4), row("a\"\n", 3), row("\x1b[2J\t", 2), row("@a,b", 1)];
    assert_eq!(
        print(format(Format::Csv), &rows),
        "subscriber,total_bytes\n'=1+1,6\n+8613,5\n'+1+1,4\n\"a\"\"\n\",3\n\"\x1b[2J\t\",2\n\"'@a,b\",1\n"
    );
    assert_eq!(print(format(Format::Tsv), &rows[3..5]), "a\"\\n\t3\n\\u{1b}[2J\\t\t2\n");
    assert_eq!(print(format(Format::Json), &rows[3..4]), "{\"subscriber\":\"a\\\"\\n\",\"total_bytes\":3}\n");
}

#[test]
fn a_table_aligns_wide_characters_and_rounds_sizes() {
    let table = print(format(Format::Table), &[row("13700000001", 1_540_000), row("用户", 999)]);
    assert_eq!(table, "subscriber   total_bytes\n13700000001       1.5 MB\n用户               999 B\n");
}

#[test]
fn window_fields_are_refused_without_a_window() {
    let options = Options { fields: vec![Field::Start], ..Options::default() };
    assert!(options.report(false, &[]).unwrap_err().contains("add --window"));
}
