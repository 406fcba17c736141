//! A wrong config does no lasting harm.

use std::sync::Arc;

use flowtally::engine::{Rules, Shape, Window};

use crate::judge::judge;
use crate::model::Kind;
use crate::script::{MINUTE, SECOND, Script, TEN, play};

const HOUR: i64 = 60 * MINUTE;

fn with_hours(every: i64) -> Rules {
    let mut rules = Rules::default();
    let shape = Shape::Fixed { size: HOUR, every };
    rules.windows.push(Window { name: "h".into(), shape, top: 1, usage_rows: true });
    rules
}

fn traffic(script: &mut Script, time: i64) {
    script.run(time, |script, now| (0..script.inputs.len()).for_each(|partition| script.traffic(partition, now)));
}

/// Of each hour's summary: its start after ten, its bytes, and whether it is partial.
fn hours(script: &Script) -> Vec<(i64, u64, bool)> {
    let rows = script.of_kind(Kind::Summary).filter(|row| row.window == "h");
    rows.map(|row| (row.span().start - TEN, row.usage().up_bytes, row.partial)).collect()
}

#[test]
fn a_window_that_is_taken_out_and_put_back_loses_nothing() {
    for every in [HOUR, HOUR / 2] {
        play(1, with_hours(every), |script| {
            for rules in [with_hours(every), Rules::default(), with_hours(every)] {
                script.rules = Arc::new(rules);
                script.restart();
                traffic(script, 10 * SECOND);
            }
            script.wait(HOUR);
            assert_eq!(hours(script).last(), Some(&(0, 300, false)));
            assert_eq!(script.sums(Kind::Correction), []);
        });
    }
}

#[test]
fn a_window_that_stays_out_ends_with_its_open_window() {
    play(1, with_hours(HOUR), |script| {
        traffic(script, 10 * SECOND);
        script.rules = Arc::new(Rules::default());
        script.restart();
        traffic(script, 10 * SECOND);
        script.wait(HOUR);
        traffic(script, 10 * SECOND);
        script.close_all();
        assert_eq!(hours(script), [(0, 200, false)]);
    });
}

#[test]
fn a_window_that_four_shares_take_up_one_by_one_stays_open() {
    for first in 0..4 {
        let mut script = Script::new(4, 4, Rules::default());
        script.rules = Arc::new(with_hours(HOUR));
        for share in (0..4).map(|n| (first + n) % 4) {
            traffic(&mut script, 5 * SECOND);
            script.start(share);
        }
        traffic(&mut script, 5 * SECOND);
        script.wait(HOUR);
        assert!(matches!(hours(&script)[..], [(0, 200.., true)]), "{:?}", hours(&script));
        assert_eq!(script.sums(Kind::Correction), []);
        script.close_all();
        judge(&script, &[]);
    }
}
