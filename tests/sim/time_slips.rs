//! A wall clock that jumps and a backfill that pauses must close nothing for good.

use flowtally::engine::{Period, Rules, Shape, Span};
use flowtally::record::Millis;
use jiff::tz::TimeZone;

use crate::model::Kind;
use crate::script::{DAY, MINUTE, SECOND, Script, TEN, minute, play, with_shape};

const HOUR: Millis = 60 * MINUTE;
const TODAY: Span = Span { start: TEN - 10 * HOUR, end: TEN + 14 * HOUR };
const FEBRUARY: Span = Span { start: TODAY.start - 28 * DAY, end: TODAY.start };

fn days() -> Rules {
    with_shape(Shape::tumbling(DAY))
}

fn months() -> Rules {
    with_shape(Shape::Calendar { period: Period::Month { starts_on: 1 }, zone: TimeZone::UTC })
}

fn live(script: &mut Script, now: Millis) {
    script.traffic(0, now);
}

fn summaries(script: &Script) -> Vec<(Span, u64, bool)> {
    script.of_kind(Kind::Summary).map(|row| (row.span(), row.usage().up_bytes, row.partial)).collect()
}

#[test]
fn a_jump_of_the_wall_clock_in_a_lull_closes_nothing() {
    for (rules, jump, restarts) in [
        (days(), 15 * HOUR, false),
        (days(), 15 * HOUR, true),
        (days(), -15 * HOUR, false),
        (with_shape(Shape::tumbling(10 * MINUTE)), 12 * MINUTE, false),
    ] {
        play(2, rules, |script| {
            script.run(30 * SECOND, live);
            for step in [jump, -jump] {
                script.now += step;
                if restarts {
                    script.restart();
                }
                script.wait(20 * SECOND);
            }
            script.run(30 * SECOND, live);
            assert_eq!(summaries(script), []);
        });
    }
}

#[test]
fn records_outweigh_a_wall_clock_that_stays_ahead() {
    play(1, days(), |script| {
        script.run(30 * SECOND, live);
        script.now += 15 * HOUR;
        script.run(HOUR, |script, now| {
            if now % (5 * MINUTE) == 0 {
                script.put(0, "A", now - 15 * HOUR, 1);
            }
        });
        assert_eq!(summaries(script), []);
    });
}

#[test]
fn after_a_jump_a_stopped_stream_still_closes_on_time() {
    play(1, Rules::default(), |script| {
        script.run(10 * SECOND, live);
        for step in [12 * HOUR, -12 * HOUR] {
            script.now += step;
            script.wait(SECOND);
        }
        script.wait(MINUTE);
        assert!((5 * SECOND..=10 * SECOND).contains(&script.delay(minute(TEN))));
    });
}

#[test]
fn a_long_downtime_is_believed_at_the_first_record_or_after_a_quarter_of_an_hour() {
    for has_record in [true, false] {
        play(1, days(), |script| {
            script.run(30 * SECOND, live);
            script.wait(5 * SECOND);
            script.now += DAY;
            script.restart();
            if has_record {
                script.put(0, "A", script.now, 1);
            }
            script.wait(if has_record { 5 * SECOND } else { 16 * MINUTE });
            assert_eq!(summaries(script), [(TODAY, 300, false)]);
        });
    }
}

#[test]
fn a_short_downtime_delays_no_window() {
    play(1, with_shape(Shape::tumbling(10 * MINUTE)), |script| {
        script.run(30 * SECOND, live);
        script.now += 11 * MINUTE;
        script.restart();
        script.wait(3 * SECOND);
        assert_eq!(summaries(script).len(), 1);
    });
}

#[test]
fn a_backfill_of_last_month_may_pause_and_says_where_it_stopped() {
    // Which partition it goes to, and how long live traffic has run before it.
    for (partition, lead) in [(0, 20), (1, 20), (1, 1), (0, 0), (1, 0)] {
        play(2, months(), |script| {
            println!("partition {partition}, after {lead} s");
            script.wait(HOUR);
            script.run(lead * SECOND, live);
            for (day, pause) in [(1, 4 * SECOND), (9, 10 * MINUTE), (5, 14 * MINUTE)] {
                script.traffic(partition, FEBRUARY.start + day * DAY);
                script.run(4 * SECOND, live);
                script.restart();
                script.run(pause, live);
                assert_eq!(summaries(script), []);
            }
            script.run(2 * MINUTE, live);
            assert_eq!(summaries(script), [(FEBRUARY, 30, true)]);
        });
    }
}

#[test]
fn the_windows_that_a_backfill_has_passed_close_soon_and_whole() {
    play(2, Rules::default(), |script| {
        script.run(20 * SECOND, live);
        let start = TEN + 20 * SECOND;
        script.run(10 * SECOND, |script, now| {
            live(script, now);
            script.traffic(1, TEN - DAY + (now - start) * 60 - SECOND);
        });
        script.run(20 * SECOND, live);
        let old = Vec::from_iter(script.sums(Kind::Summary).into_iter().map(|(span, _)| span.start - (TEN - DAY)));
        assert_eq!(old, Vec::from_iter((0..9).map(|n| n * MINUTE)));
    });
}

#[test]
fn a_backfill_beside_live_traffic_keeps_memory_bounded() {
    let mut rules = days();
    rules.limits.replay_entries = 50;
    play(2, rules, |script| {
        script.run(20 * SECOND, live);
        let (start, mut peak) = (script.now, 0);
        script.run(300 * SECOND, |script, now| {
            live(script, now);
            script.traffic(1, TEN - 400 * DAY + (now - start) / SECOND * DAY);
            peak = peak.max(script.shares().map(|share| script.share(share).ledger.buckets.size().windowed).sum());
        });
        assert!(peak < 300, "{peak}");
    });
}

#[test]
fn a_replay_that_runs_up_to_the_present_closes_its_days_at_once() {
    for speed in [100, 100_000] {
        play(1, days(), |script| {
            (TODAY.start - 5 * DAY..TEN).step_by(5 * MINUTE as usize).for_each(|time| script.put(0, "A", time, 1));
            script.speeds[0] = speed;
            script.run(25 * SECOND, live);
            let day = |n| Span { start: TODAY.start - n * DAY, end: TODAY.end - n * DAY };
            assert_eq!(summaries(script), [5, 4, 3, 2, 1].map(|n| (day(n), 288, false)));
        });
    }
}
