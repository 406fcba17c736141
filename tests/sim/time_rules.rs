//! The rules that decide when a window closes, in the order of `docs/design.md`.

use flowtally::engine::{Ending, Offset, Rules};
use flowtally::record::Millis;

use crate::model::{Kind, Message};
use crate::script::{DAY, MINUTE, SECOND, Script, TEN, minute, play};

#[test]
fn a_record_over_an_hour_ahead_is_booked_at_its_kafka_timestamp() {
    play(1, Rules::default(), |script| {
        script.put(0, "A", TEN + 60 * MINUTE, 1);
        script.put(0, "A", TEN + 60 * MINUTE + 1, 2);
        script.close_all();
        assert_eq!(script.sums(Kind::Usage), [(minute(TEN), 2), (minute(TEN + 60 * MINUTE), 1)]);
    });
}

#[test]
fn ordered_traffic_is_published_within_two_seconds_of_its_grace() {
    play(4, Rules::default(), |script| {
        script.run(20 * MINUTE, |script, now| (0..4).for_each(|partition| script.traffic(partition, now)));
        script.assert_on_time(0..19);
        assert_eq!((script.sums(Kind::Correction), script.time().grace), (vec![], 5 * SECOND));
    });
}

#[test]
fn a_thin_stream_closes_windows_on_time() {
    play(1, Rules::default(), |script| {
        script.run(10 * MINUTE, |script, now| {
            if now % (8 * SECOND) == 0 {
                script.put(0, "A", now, 1);
            }
        });
        script.assert_on_time(0..9);
    });
}

#[test]
fn a_few_bad_clocks_neither_push_nor_hold_a_partition() {
    for error in [50 * MINUTE, -DAY] {
        play(1, Rules::default(), |script| {
            script.run(4 * MINUTE, |script, now| {
                script.traffic(0, now);
                (0..3).for_each(|_| script.put(0, "wrong", now + error, 1));
            });
            script.assert_on_time(0..3);
            assert_eq!(script.late_per_mille(TEN), 0);
        });
    }
}

#[test]
fn no_clock_runs_ahead_of_the_wall_clock() {
    play(1, Rules::default(), |script| {
        script.put(0, "A", TEN, 1);
        script.run(2 * MINUTE, |script, now| script.traffic(0, now + 30 * MINUTE));
        assert_eq!(script.sums(Kind::Summary), [(minute(TEN), 1)]);
        script.assert_on_time(0..1);
    });
}

#[test]
fn a_lagging_partition_holds_the_watermark_until_it_has_been_quiet_for_idle() {
    play(2, Rules::default(), |script| {
        script.run(MINUTE, |script, now| {
            script.traffic(0, now);
            script.traffic(1, now - 3 * MINUTE);
        });
        let mut held_by_after = |time| {
            script.run(time, |script, now| script.traffic(0, now));
            script.time().held_by.unwrap().number
        };
        assert_eq!([held_by_after(9 * SECOND), held_by_after(2 * SECOND)], [1, 0]);
        assert_eq!(script.sums(Kind::Correction), []);
    });
}

#[test]
fn when_all_partitions_are_quiet_the_highest_clock_is_the_watermark() {
    play(2, Rules::default(), |script| {
        script.put(0, "A", TEN - DAY, 1);
        script.put(1, "A", TEN - 2 * DAY, 1);
        script.wait(5 * SECOND);
        assert_eq!(script.rows().count(), 0);
        script.wait(10 * SECOND);
        assert_eq!((script.sums(Kind::Usage), script.time().held_by), (vec![(minute(TEN - 2 * DAY), 1)], None));
    });
}

#[test]
fn a_partition_of_nothing_but_rejects_and_markers_holds_nothing_back() {
    play(2, Rules::default(), |script| {
        script.put(1, "A", TEN, 1);
        script.run(3 * MINUTE, |script, now| {
            script.traffic(0, now);
            script.inputs[1].append(Message::at(now).reject());
            script.inputs[1].append_marker();
        });
        script.assert_on_time(0..2);
    });
}

/// Live traffic, with one record in eleven this late.
fn stragglers(late: Millis) -> impl Fn(&mut Script, Millis) {
    move |script, now| {
        script.put(0, "slow", now - late, 1);
        script.traffic(0, now);
    }
}

#[test]
fn grace_is_learned_kept_through_a_restart_and_unlearned() {
    play(1, Rules::default(), |script| {
        script.run(4 * MINUTE, stragglers(40 * SECOND));
        script.restart();
        script.run(3 * MINUTE, stragglers(40 * SECOND));
        assert!((40 * SECOND..=46 * SECOND).contains(&script.time().grace), "{:?}", script.time());
        assert_eq!(script.late_per_mille(TEN + 2 * MINUTE), 0);
        script.run(19 * MINUTE, stragglers(0));
        script.assert_on_time(23..25);
    });
}

#[test]
fn one_bad_minute_teaches_nothing_and_nor_does_lateness_past_max_grace() {
    play(1, Rules::default(), |script| {
        script.run(70 * SECOND, stragglers(0));
        script.run(30 * SECOND, stragglers(10 * MINUTE));
        script.run(5 * MINUTE, stragglers(16 * MINUTE));
        script.assert_on_time(0..6);
    });
}

#[test]
fn learned_grace_stops_at_max_grace() {
    let mut rules = Rules::default();
    rules.timing.max_grace = 30 * SECOND;
    play(1, rules, |script| {
        script.run(4 * MINUTE, stragglers(29 * SECOND));
        assert_eq!(script.time().grace, 30 * SECOND);
    });
}

#[test]
fn a_backfill_beside_live_traffic_gives_ordinary_windows() {
    play(2, Rules::default(), |script| {
        let mut old = TEN - DAY;
        script.run(MINUTE, |script, now| {
            script.traffic(0, now);
            for _ in 0..7 {
                old += SECOND;
                script.traffic(1, old);
            }
        });
        script.run(20 * SECOND, |script, now| script.traffic(0, now));
        // The window in which it has stopped waits longer.
        assert_eq!((script.sums(Kind::Summary).len(), script.sums(Kind::Correction)), (7 + 1, vec![]));
    });
}

#[test]
fn an_empty_window_is_not_closed_and_a_stray_spoils_only_its_own() {
    play(1, Rules::default(), |script| {
        script.run(MINUTE - SECOND, |script, now| script.traffic(0, now));
        script.put(0, "stray", TEN - DAY, 1);
        script.wait(16 * MINUTE);
        assert_eq!(script.sums(Kind::Summary), [(minute(TEN), 590), (minute(TEN - DAY), 1)]);
        for time in [TEN - DAY - MINUTE, TEN - DAY, TEN - DAY + MINUTE, TEN + MINUTE] {
            script.put(0, "A", time, 7);
        }
        script.wait(16 * MINUTE);
        assert_eq!(
            (script.sums(Kind::Summary).len(), script.sums(Kind::Correction)),
            (5, vec![(minute(TEN - DAY), 7)])
        );
    });
}

/// Fills two partitions with yesterday's minutes, of which the second is fetched far more slowly.
fn replay(script: &mut Script, minutes: Millis) {
    for (time, subscriber) in (0..minutes).flat_map(|n| (0..20).map(move |m| (TEN - DAY + n * MINUTE + m * 3000, m))) {
        (0..2).for_each(|partition| script.put(partition, &format!("{partition}-{subscriber}"), time, 1));
    }
    script.speeds = vec![100, 10];
}

fn with_budget(replay_entries: u64) -> Rules {
    let mut rules = Rules::default();
    rules.limits.replay_entries = replay_entries;
    rules
}

#[test]
fn a_replays_memory_does_not_grow_with_its_length() {
    let peak = |shares, minutes, budget: u64| {
        let mut script = Script::new(shares, 2, with_budget(budget / u64::from(shares)));
        replay(&mut script, minutes);
        let mut peak = 0;
        script.run((minutes * 9 / 4 + 20) * SECOND, |script, _| {
            peak = peak.max(script.shares().map(|share| script.share(share).ledger.buckets.size().windowed).sum());
        });
        let (summaries, corrections) = (script.sums(Kind::Summary).len(), script.sums(Kind::Correction).len());
        assert!(summaries as Millis >= minutes - 1 && corrections == 0, "{summaries} and {corrections} in {minutes}");
        peak
    };
    for shares in [1, 3] {
        let [short, long, unbounded] = [peak(shares, 60, 200), peak(shares, 600, 200), peak(shares, 600, 1 << 30)];
        assert!(long <= short * 5 / 4 && long < 1500 && unbounded > 10_000, "{short}, {long}, {unbounded}");
    }
}

#[test]
fn a_partition_that_has_reached_where_the_run_stops_pauses_nobody() {
    play(2, with_budget(50), |script| {
        replay(script, 60);
        script.stops = Some(vec![1200, 100]);
        script.settle(Ending::AllRead);
        assert_eq!(script.committed, [1200, 100 as Offset]);
        script.stops = None;
    });
}

#[test]
fn with_nothing_new_nothing_is_committed_and_restarts_publish_nothing() {
    play(2, Rules::default(), |script| {
        script.run(30 * SECOND, |script, now| script.traffic(0, now));
        script.wait(MINUTE);
        let (commits, rows) = (script.history.len(), script.rows().count());
        script.wait(30 * MINUTE);
        assert_eq!(script.history.len(), commits);
        for _ in 0..3 {
            script.restart();
            script.wait(MINUTE);
        }
        assert_eq!(script.rows().count(), rows);
    });
}
