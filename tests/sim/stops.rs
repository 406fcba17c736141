//! Where counting begins, and when it refuses to go on.

use std::sync::Arc;

use flowtally::engine::{Halt, Rules, Shape, Start};
use flowtally::record::Millis;

use crate::model::{Cluster, Feed, Kind, Message};
use crate::script::{MINUTE, SECOND, Script, TEN, minute, play, with_shape};

#[test]
fn a_start_at_the_latest_offset_is_fixed_by_the_first_commit() {
    for shares in [1, 3] {
        let mut script = Script::new(shares, 2, Rules::default());
        script.put(0, "A", TEN, 1);
        (script.now, script.start) = (TEN + 10 * SECOND, Start::Latest);
        script.restart();
        script.wait(SECOND);
        script.put(0, "A", TEN + 20 * SECOND, 50);
        script.put(1, "A", TEN + MINUTE, 7);
        script.restart();
        script.wait(3 * MINUTE);
        assert_eq!(script.sums(Kind::Usage), [(minute(TEN), 50), (minute(TEN + MINUTE), 7)]);
        assert_eq!(Vec::from_iter(script.of_kind(Kind::Summary).map(|row| row.partial)), [true, false]);
    }
}

#[test]
fn only_the_windows_that_an_accepted_gap_touches_are_partial() {
    play(1, Rules::default(), |script| {
        script.run(90 * SECOND, |script, now| script.traffic(0, now));
        script.speeds[0] = 0;
        script.run(4 * MINUTE, |script, now| script.traffic(0, now));
        script.inputs[0].oldest = 2000;
        let reader = script.reader_of(0);
        assert!(script.try_start(reader).unwrap_err().to_string().contains("lost 1100 records"));
        (script.accepts_gaps, script.speeds[0]) = (true, 500);
        script.restart();
        script.wait(MINUTE);
        let partial = script.of_kind(Kind::Summary).map(|row| ((row.span().start - TEN) / MINUTE, row.partial));
        assert_eq!(Vec::from_iter(partial), [(0, false), (1, true), (3, true), (4, false), (5, false)]);
    });
}

#[test]
fn a_gap_that_no_record_follows_reaches_to_the_wall_clock_after_a_jump() {
    let mut script = Script::new(1, 2, Rules::default());
    script.run(10 * SECOND, |script, now| (0..2).for_each(|partition| script.traffic(partition, now)));
    script.now += 60 * MINUTE;
    let (time, end) = (script.now, script.inputs[0].end());
    script.put(0, "lost", time, 1);
    (script.inputs[0].oldest, script.accepts_gaps) = (end + 1, true);
    script.restart();
    script.wait(SECOND);
    script.run(2 * MINUTE, |script, now| script.traffic(1, now));
    let summary = script.of_kind(Kind::Summary).find(|row| row.span().contains(time));
    assert!(summary.unwrap().partial);
}

#[test]
fn a_window_that_is_added_is_partial_only_where_it_missed_records() {
    play(1, Rules::default(), |script| {
        script.run(90 * SECOND, |script, now| script.traffic(0, now));
        let mut rules = Rules::default();
        rules.windows[0].name = "new".into();
        script.rules = Arc::new(rules);
        script.restart();
        script.run(2 * MINUTE, |script, now| script.traffic(0, now));
        let summaries = script.of_kind(Kind::Summary).map(|row| (&*row.window, row.partial));
        assert_eq!(Vec::from_iter(summaries), [("1m", false), ("1m", false), ("new", true), ("new", false)]);
    });
}

#[test]
fn several_shares_refuse_a_redefined_window_and_another_count() {
    let mut script = Script::new(2, 1, Rules::default());
    script.wait(SECOND);
    let mut alone = Cluster::new(1, 1, Rules::default(), TEN);
    alone.seats[0].state = script.seats[0].state.clone();
    assert!(matches!(alone.try_start(0), Err(Halt::ShareCount { stored: 2, configured: 1 })));
    script.rules = Arc::new(with_shape(Shape::tumbling(SECOND)));
    assert!(matches!(script.try_start(1), Err(Halt::Redefined { .. })));
}

#[test]
fn radius_sessions_count_from_zero_only_after_the_earliest_partitions_first_record() {
    let report = |user, time: Millis, age: Millis| {
        let (time, age) = (time / SECOND, age / SECOND);
        let session = format!(r#""User-Name":"{user}","Acct-Session-Id":"1","Acct-Status-Type":"Interim-Update""#);
        let text =
            format!(r#"{{{session},"Event-Timestamp":{time},"Acct-Session-Time":{age},"Acct-Input-Octets":500}}"#);
        Message { text, ..Message::at(TEN) }
    };
    for shares in [1, 3] {
        let mut script = Script::new(shares, 2, Rules::default());
        script.feed = Feed::Radius;
        script.inputs[0].append(report("young", TEN, 5 * MINUTE));
        script.inputs[1].append(report("old", TEN - 10 * MINUTE, MINUTE));
        // The partition that goes back furthest is read last, after a restart.
        for speed in [0, 1] {
            script.speeds[1] = speed;
            script.restart();
            script.wait(2 * MINUTE);
        }
        assert_eq!(script.sums(Kind::Summary), [(minute(TEN - 10 * MINUTE), 0), (minute(TEN), 500)]);
    }
}

#[test]
fn a_first_record_that_is_dated_ahead_makes_no_window_partial() {
    play(1, Rules::default(), |script| {
        script.put(0, "A", TEN + 60 * MINUTE, 1);
        script.put(0, "B", TEN, 1);
        script.wait(2 * MINUTE);
        assert_eq!(Vec::from_iter(script.of_kind(Kind::Summary).map(|row| row.partial)), [false]);
    });
}
