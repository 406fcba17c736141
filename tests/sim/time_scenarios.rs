//! Ways in which real feeds keep time, and which windows must come of them.

use flowtally::engine::{Period, Rules, Shape, Span};
use flowtally::record::{Millis, Subscriber};
use jiff::tz::TimeZone;

use crate::model::{Kind, Message};
use crate::script::{DAY, MINUTE, SECOND, Script, TEN, bytes, minute, play, with_shape};

fn at(time: &str) -> Millis {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

#[test]
fn one_record_and_then_silence_is_published_once() {
    for second in [1, 30, 59] {
        play(2, Rules::default(), |script| {
            script.wait(second * SECOND);
            script.put(0, "A", TEN + second * SECOND, 100);
            script.wait(5 * MINUTE);
            assert_eq!(script.sums(Kind::Usage), [(minute(TEN), 100)]);
            assert!((5 * SECOND..=15 * SECOND).contains(&script.delay(minute(TEN))));
        });
    }
}

#[test]
fn a_partition_that_never_had_a_record_holds_nothing_back() {
    play(2, Rules::default(), |script| {
        script.run(4 * MINUTE, |script, now| script.traffic(0, now));
        script.assert_on_time(0..3);
    });
}

#[test]
fn a_window_waits_for_a_partition_that_is_slow_to_fetch() {
    play(2, Rules::default(), |script| {
        script.put(1, "B", TEN + 20 * SECOND, 50);
        script.speeds[1] = 0;
        script.run(5 * MINUTE, |script, now| script.traffic(0, now));
        assert_eq!((script.rows().count(), script.time().held_by.unwrap().number), (0, 1));
        script.speeds[1] = 1;
        script.run(20 * SECOND, |script, now| script.traffic(0, now));
        assert_eq!(script.sums(Kind::Summary)[0], (minute(TEN), 599 + 50));
        assert_eq!(script.sums(Kind::Correction), []);
    });
}

#[test]
fn a_late_record_after_a_restart_is_a_correction() {
    play(1, Rules::default(), |script| {
        script.put(0, "A", TEN, 100);
        script.wait(2 * MINUTE);
        script.restart();
        script.put(0, "A", TEN + 30 * SECOND, 7);
        script.wait(2 * MINUTE);
        assert_eq!(script.sums(Kind::Usage), [(minute(TEN), 100)]);
        assert_eq!(script.sums(Kind::Correction), [(minute(TEN), 7)]);
    });
}

#[test]
fn last_years_records_give_last_years_windows() {
    let then = TEN - 365 * DAY;
    play(2, Rules::default(), |script| {
        (0..600).for_each(|second| script.put(second as usize % 2, "A", then + second * SECOND, 1));
        script.speeds = vec![70, 20];
        script.wait(2 * MINUTE);
        assert_eq!(script.sums(Kind::Usage), Vec::from_iter((0..10).map(|n| (minute(then + n * MINUTE), 60))));
    });
}

#[test]
fn every_spelling_of_a_time_gives_the_same_window() {
    play(1, Rules::default(), |script| {
        for ts in
            ["1772359210", "1772359210000", "1772359210000000", "1772359210000000000", r#""2026-03-01T18:00:10+08:00""#]
        {
            let text = format!(r#"{{"ts":{ts},"phone":"A","up_bytes":1,"down_bytes":0}}"#);
            let truth = Message::at(TEN + 5 * MINUTE).record(&Subscriber::new("A"), TEN + 10 * SECOND, bytes(1));
            script.inputs[0].append(Message { text, ..truth });
        }
        script.wait(2 * MINUTE);
        assert_eq!(script.sums(Kind::Usage), [(minute(TEN), 5)]);
    });
}

#[test]
fn shuffled_batches_end_with_under_two_percent_corrections() {
    // The batches' period, how far back each reaches, and how many records are fetched in a second.
    for (every, reach, speed) in [(1, 5, 10_000), (1, 5, 40), (1, 1, 10_000), (5, 5, 10_000), (2, 10, 10_000)] {
        play(3, Rules::default(), |script| {
            println!("every {every} minutes, the last {reach}, at {speed} a second");
            let mut random = fastrand::Rng::with_seed(1);
            script.speeds.fill(speed);
            script.run((20 + 4 * every) * MINUTE, |script, now| {
                for _ in (0..600).filter(|_| now % (every * MINUTE) == 17 * SECOND) {
                    let subscriber = ["A", "B", "C"][random.usize(..3)];
                    script.put(random.usize(..3), subscriber, now - random.i64(0..reach * MINUTE), 1);
                }
            });
            let late = script.late_per_mille(TEN + (1 + 3 * every) * MINUTE);
            assert!(late < 20, "{late} in 1000 are corrections");
            assert!(script.time().grace <= (reach + 1) * MINUTE);
        });
    }
}

#[test]
fn a_partition_with_a_clock_far_behind_holds_nobody_back() {
    for behind in [DAY, TEN - SECOND] {
        play(2, Rules::default(), |script| {
            script.run(5 * MINUTE, |script, now| {
                script.traffic(0, now);
                script.traffic(1, now - behind);
            });
            script.assert_on_time(0..4);
        });
    }
}

#[test]
fn the_backlog_after_an_outage_gives_ordinary_windows() {
    // The minutes of the outage, how many records a second are fetched, and how much later the second fetch begins.
    for (outage, speed, delay) in [(10, 100_000, 0), (10, 100_000, 3), (10, 200, 0), (30, 20_000, 0), (30, 2000, 3)] {
        play(2, Rules::default(), |script| {
            println!("{outage} minutes, at {speed} a second, {delay} s apart");
            let both = |script: &mut Script, time| (0..2).for_each(|partition| script.traffic(partition, time));
            script.run(90 * SECOND, both);
            script.wait(outage * MINUTE);
            (TEN + 91 * SECOND..=script.now).step_by(1000).for_each(|time| both(script, time));
            script.speeds = vec![speed, 0];
            script.run(delay * SECOND, both);
            script.speeds[1] = speed / 4;
            script.run(4 * MINUTE, both);
            assert!(script.of_kind(Kind::Correction).all(|row| row.span() == minute(TEN + MINUTE)));
            let whole = Vec::from_iter((2..outage + 3).map(|n| (minute(TEN + n * MINUTE), 1200)));
            let mut published = script.sums(Kind::Summary);
            published.sort();
            assert_eq!(published[2..][..whole.len()], whole);
        });
    }
}

#[test]
fn a_record_is_in_every_hopping_window_that_covers_it() {
    play(1, with_shape(Shape::Fixed { size: 16 * SECOND, every: 7 * SECOND }), |script| {
        script.put(0, "A", 15 * SECOND, 1);
        script.wait(MINUTE);
        let expected = [0, 7, 14].map(|start| (Span { start: start * SECOND, end: (start + 16) * SECOND }, 1));
        assert_eq!(script.sums(Kind::Usage), expected);
    });
}

#[test]
fn days_end_at_the_zones_midnight() {
    let zone = TimeZone::get("Asia/Shanghai").unwrap();
    play(1, with_shape(Shape::Calendar { period: Period::Day, zone }), |script| {
        let midnight = at("2026-02-27T16:00:00Z");
        script.put(0, "A", midnight - SECOND, 1);
        script.put(0, "A", midnight, 2);
        script.close_all();
        let day = |start| Span { start, end: start + DAY };
        assert_eq!(script.sums(Kind::Usage), [(day(midnight - DAY), 1), (day(midnight), 2)]);
    });
}

#[test]
fn a_billing_month_from_the_31st_begins_on_februarys_last_day() {
    let shape = Shape::Calendar { period: Period::Month { starts_on: 31 }, zone: TimeZone::UTC };
    play(1, with_shape(shape), |script| {
        let [january, february, march] = ["01-31", "02-28", "03-31"].map(|day| at(&format!("2026-{day}T00:00:00Z")));
        script.put(0, "A", february - 1, 1);
        script.put(0, "A", february, 2);
        script.close_all();
        let month = |start, end| Span { start, end };
        assert_eq!(script.sums(Kind::Usage), [(month(january, february), 1), (month(february, march), 2)]);
        assert_eq!(Vec::from_iter(script.of_kind(Kind::Summary).map(|row| row.partial)), [false, true]);
    });
}
