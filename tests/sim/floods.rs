//! One message can open or correct millions of windows. Commits stay small, and other records go on being counted.

use flowtally::engine::Shape;
use flowtally::record::Subscriber;

use crate::model::{Kind, Message};
use crate::script::{DAY, MINUTE, SECOND, Script, TEN, bytes, with_shape};

fn hopping(every: i64) -> Script {
    let mut script = Script::new(1, 1, with_shape(Shape::Fixed { size: DAY, every }));
    script.knobs.rows_per_commit = 10_000;
    script.restart();
    script
}

fn flood(script: &mut Script, lines: i64, line: impl Fn(i64) -> (String, i64)) {
    let add = |message: Message, (who, time): (String, i64)| message.record(&Subscriber::new(&who), time, bytes(1));
    let message = (0..lines).map(line).fold(Message::at(script.now), add);
    script.inputs[0].append(message);
}

/// Plays ordinary traffic, checks that it is all read, and returns the most rows and bytes of any commit.
fn largest(script: &mut Script, time: i64) -> (usize, usize) {
    let before = script.history.len();
    script.run(time, |script, now| script.traffic(0, now));
    assert_eq!(script.committed[0], script.inputs[0].end());
    let commits = || script.history[before..].iter();
    (commits().map(|commit| commit.rows.len()).max().unwrap(), commits().map(|commit| commit.bytes).max().unwrap())
}

#[test]
fn late_lines_under_a_hopping_window_are_corrected_in_steps() {
    let mut script = hopping(30 * SECOND);
    script.put(0, "A", TEN - 2 * DAY, 1);
    // The last of its windows may be a backfill's, and waits for quiet.
    largest(&mut script, 16 * MINUTE);
    flood(&mut script, 50, |n| (format!("late{n}"), TEN - 2 * DAY));
    assert!(largest(&mut script, MINUTE).0 < 11_000);
    assert_eq!(script.of_kind(Kind::Correction).count(), 50 * 2880);
}

#[test]
fn scattered_times_open_millions_of_windows_that_close_in_steps() {
    let mut script = hopping(MINUTE);
    largest(&mut script, 5 * SECOND);
    flood(&mut script, 10_000, |n| ("A".into(), TEN - (n + 2) * 3 * DAY / 2));
    let (rows, bytes) = largest(&mut script, 10 * SECOND);
    assert!(script.share(0).ledger.index.lanes[0].open_count() > 14_000_000);
    assert!(rows < 20_000 && bytes < 8_000_000, "{rows} rows and {bytes} bytes");
}

#[test]
fn a_commit_does_not_repeat_the_open_windows() {
    let usual = |open: i64| {
        let mut script = Script::new(1, 1, with_shape(Shape::tumbling(MINUTE)));
        largest(&mut script, 5 * SECOND);
        // Both of the device's clocks are years ahead. Every other minute has a record, so no two windows join.
        for time in (0..open).map(|n| TEN + 1000 * DAY + 2 * n * MINUTE) {
            script.inputs[0].append(Message::at(time).record(&Subscriber::new("ahead"), time, bytes(1)));
        }
        largest(&mut script, 10 * SECOND);
        let before = script.history.len();
        largest(&mut script, 40 * SECOND);
        // The median leaves out the commit with the device's image, which later commits earn back.
        let mut sizes: Vec<_> = script.history[before..].iter().map(|commit| commit.bytes).collect();
        sizes.sort_unstable();
        sizes[sizes.len() / 2]
    };
    let (without, with) = (usual(0), usual(43_200));
    // The two lists of these windows take 1 MB, and a patch against them about a hundredth of that.
    assert!(with < without + 20_000, "{with} bytes against {without}");
}
