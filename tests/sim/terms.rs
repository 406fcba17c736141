//! Plans and quotas that change in the course of a window.

use std::sync::Arc;

use flowtally::engine::{Alert, Rules, Shape, Threshold};
use flowtally::record::{Measure, Millis, Subscriber};

use crate::model::{Kind, Tariffs};
use crate::script::{DAY, MINUTE, SECOND, Script, TEN, with_shape};

const CHANGE: Millis = TEN + MINUTE;

fn rules(shape: Shape) -> Rules {
    let (name, window, above) = ("quota".into(), "1m".into(), Threshold::OfQuota(1_000_000));
    Rules {
        alerts: vec![Alert { name, window, of: Measure::TotalBytes, above, plans: Vec::new() }],
        ..with_shape(shape)
    }
}

/// With one share and with three. A has the `first` quota, and each of the `later` ones from its time.
fn play(shape: Shape, first: u64, later: &[(Millis, u64)], scenario: impl Fn(&mut Script)) {
    for shares in [1, 3] {
        let mut script = Script::new(shares, 2, rules(shape.clone()));
        set_quotas(&mut script, first, later);
        scenario(&mut script);
    }
}

fn daily(first: u64, later: &[(Millis, u64)], scenario: impl Fn(&mut Script)) {
    play(Shape::tumbling(DAY), first, later, scenario);
}

fn set_quotas(script: &mut Script, first: u64, later: &[(Millis, u64)]) {
    let steps = [(Millis::MIN, first)].into_iter().chain(later.iter().copied());
    let steps = steps.map(|(from, quota)| (from, None, Some(quota))).collect();
    script.quotas = Some(Arc::new(Tariffs::new([(Subscriber::new("A"), steps)].into())));
    script.restart();
}

/// Gives a record the time to reach its share.
fn put(script: &mut Script, subscriber: &str, time: Millis, bytes: u64) {
    script.put(0, subscriber, time, bytes);
    script.wait(3 * SECOND);
}

/// Each alert's threshold and value.
fn alerts(script: &Script) -> Vec<(u64, u64)> {
    script.of_kind(Kind::Alert).map(|row| (row.threshold, row.value)).collect()
}

fn over(script: &Script) -> u64 {
    script.shares().map(|share| script.share(share).view().0.alerts[0].subscribers).sum()
}

#[test]
fn a_lower_quota_waits_for_event_time_and_not_for_the_wall_clock() {
    // Some of these are in another share than A.
    for other in ["B", "C", "D", "E"] {
        daily(100, &[(CHANGE, 10)], |script| {
            put(script, "A", TEN, 50);
            script.wait(5 * MINUTE);
            script.restart();
            put(script, other, CHANGE - 1, 1);
            assert_eq!((alerts(script), over(script)), (vec![], 0));
            put(script, other, CHANGE, 1);
            assert_eq!((alerts(script), over(script)), (vec![(10, 50)], 1));
        });
    }
}

#[test]
fn a_record_from_the_future_brings_only_its_own_subscribers_terms_forward() {
    daily(100, &[(CHANGE, 10)], |script| {
        put(script, "A", TEN, 50);
        put(script, "B", CHANGE + MINUTE, 1);
        assert_eq!(alerts(script), []);
        put(script, "A", CHANGE, 1);
        assert_eq!(alerts(script), [(10, 51)]);
    });
}

#[test]
fn a_late_record_is_held_against_the_old_quota_without_the_traffic_after_the_raise() {
    daily(10, &[(CHANGE, 100)], |script| {
        script.wait(2 * MINUTE);
        put(script, "A", CHANGE, 50);
        put(script, "A", TEN, 9);
        script.restart();
        script.wait(SECOND);
        assert_eq!(alerts(script), []);
        put(script, "A", CHANGE - 1, 1);
        assert_eq!((alerts(script), over(script)), (vec![(10, 10)], 0));
        put(script, "A", CHANGE, 40);
        assert_eq!((alerts(script), over(script)), (vec![(10, 10), (100, 100)], 1));
    });
}

#[test]
fn a_raise_that_is_announced_ahead_leaves_the_old_quota_in_force_until_then() {
    daily(10, &[], |script| {
        put(script, "A", TEN, 6);
        set_quotas(script, 10, &[(CHANGE, 100)]);
        put(script, "A", TEN, 2);
        // It is withdrawn, and announced again.
        set_quotas(script, 10, &[]);
        put(script, "A", TEN, 1);
        set_quotas(script, 10, &[(CHANGE, 100)]);
        put(script, "A", TEN, 1);
        assert_eq!(alerts(script), [(10, 10)]);
    });
}

#[test]
fn terms_that_had_ended_before_the_table_told_of_them_fire_for_no_later_traffic() {
    daily(100, &[], |script| {
        script.wait(2 * MINUTE);
        put(script, "A", CHANGE + SECOND, 50);
        set_quotas(script, 10, &[(CHANGE, 100)]);
        put(script, "A", TEN, 1);
        assert_eq!(alerts(script), []);
        set_quotas(script, 10, &[(CHANGE, 40)]);
        script.wait(SECOND);
        assert_eq!(alerts(script), [(40, 51)]);
    });
}

#[test]
fn a_hopping_window_follows_the_terms_of_its_last_step_live_and_in_a_replay() {
    // Four bytes in each minute pass the first quota and the last, but never the one in between.
    let changes = [(TEN + 7 * MINUTE / 2, 100), (TEN + 13 * MINUTE / 2, 30)];
    for is_replay in [false, true] {
        play(Shape::Fixed { size: 10 * MINUTE, every: MINUTE }, 10, &changes, |script| {
            script.now += if is_replay { DAY } else { 0 };
            for minute in 0..9 {
                script.put(0, "A", TEN + minute * MINUTE, 4);
                script.wait(if is_replay { 0 } else { MINUTE });
            }
            script.close_all();
            assert_eq!(alerts(script), [(10, 12), (30, 32)]);
        });
    }
}
