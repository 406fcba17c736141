//! RADIUS accounting for random runs, and what must hold for it in any order.

mod nas;

use std::collections::BTreeMap;

use fastrand::Rng;
use flowtally::engine::{Ending, Recall, Rules, Settled, Settler, Shape, Sightings};
use flowtally::record::{Millis, NasId, Parser, Reading, Record, Rejected, Sink, Skip, Subscriber, Usage};

pub use self::nas::{Sent, history};
use crate::judge::judge_radius;
use crate::model::{Feed, Kind, Message};
use crate::plan::{MIDNIGHT, pick};
use crate::script::{DAY, MINUTE, SECOND, Script, with_shape};
use crate::seeds::seeds;

/// Puts reports in an order in which a topic may hold them: by time, nearly so, backwards or at random.
pub fn arrange(random: &mut Rng, sent: &mut [Sent]) {
    sent.sort_by_key(|sent| sent.time);
    match random.u8(..4) {
        0 => {}
        1 => sent.chunks_mut(5).for_each(|near| random.shuffle(near)),
        2 => sent.reverse(),
        _ => random.shuffle(sent),
    }
}

#[derive(Default)]
struct Readings(Vec<Reading>, BTreeMap<NasId, Sightings>);

impl Sink for Readings {
    fn record(&mut self, record: Record) {
        panic!("no reading: {record:?}");
    }

    fn skip(&mut self, _: Skip) {}

    fn reject(&mut self, rejected: Rejected<'_>) {
        panic!("{rejected:?}");
    }

    fn reading(&mut self, reading: Reading) {
        let report = reading.report.as_ref().unwrap();
        self.1.entry(report.nas).or_default().note(reading.record.time, Some(report.status));
        self.0.push(reading);
    }

    fn nas_marker(&mut self, nas: NasId, time: Millis) {
        self.1.entry(nas).or_default().note(time, None);
    }
}

/// By subscriber and the start of the `shape`'s window. `room` is how many reports are kept whole.
fn booked(sent: &[Sent], shape: &Shape, room: usize) -> BTreeMap<(Subscriber, Millis), Usage> {
    let (mut parser, mut readings) = (Parser::new(Feed::Radius.mapping()), Readings::default());
    sent.iter().for_each(|sent| parser.message(Some(sent.text.as_bytes()), MIDNIGHT, &mut readings));
    let mut settler = Settler::new(Feed::Radius.mapping().retention().unwrap(), vec![shape.clone()], room);
    let (mut settled, mut sums) = (Settled::default(), BTreeMap::<_, Usage>::new());
    for reading in &readings.0 {
        settler.settle(reading, &mut settled);
    }
    settler
        .recall(&Recall::Origins(readings.1.iter().map(|(nas, seen)| (*nas, seen.origin())).collect()), &mut settled);
    settler.finish(&mut settled);
    for booking in settled.bookings {
        let sum = sums.entry((booking.subscriber, shape.at(booking.time).start)).or_default();
        sum.add(&booking.added);
        sum.subtract(&booking.taken_back);
    }
    sums
}

fn carried(sent: &[Sent], shape: &Shape) -> BTreeMap<(Subscriber, Millis), Usage> {
    let mut sums = BTreeMap::<_, Usage>::new();
    for fact in sent.iter().flat_map(|sent| &sent.fact) {
        sums.entry((fact.subscriber.clone(), shape.at(fact.time).start)).or_default().add(&fact.usage);
    }
    sums
}

#[test]
fn each_second_gets_what_the_nas_carried_in_any_order() {
    let (users, second) = ([Subscriber::new("ann")], Shape::tumbling(SECOND));
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let mut sent = history(random, &users, MIDNIGHT);
        let story = Vec::from_iter(sent.iter().map(|sent| sent.text.clone())).join("\n");
        arrange(random, &mut sent);
        let (ours, right) = (booked(&sent, &second, pick(random, &[0, 1000])), carried(&sent, &second));
        let wrong = right.iter().find(|(key, sum)| ours.get(key) != Some(sum));
        assert!(ours == right, "seed {seed}: {wrong:?} is {:?} in\n{story}", wrong.map(|(key, _)| ours.get(key)));
    }
}

#[test]
fn thinning_changes_no_window_that_it_is_told_of() {
    let (users, shape) = ([Subscriber::new("ann")], Shape::tumbling(30 * MINUTE));
    for seed in seeds() {
        let mut sent = history(&mut Rng::with_seed(seed), &users, MIDNIGHT);
        sent.sort_by_key(|sent| sent.time);
        sent.extend(sent.clone().into_iter().map(|again| Sent {
            fact: again.fact.map(|fact| crate::model::Fact { usage: Usage { records: 1, ..Usage::default() }, ..fact }),
            ..again
        }));
        assert!(booked(&sent, &shape, 0) == carried(&sent, &shape), "seed {seed}");
    }
}

/// Ten days of one session, which uses 1 MB an hour, in runs of `run` reports to each partition in turn.
fn ten_days(run: usize, end: Millis) -> Vec<(usize, Sent)> {
    let ann = Subscriber::new("ann");
    let report = |hour: i64| {
        let (time, status) = (end - 10 * DAY + hour * 3_600_000, if hour == 0 { "Start" } else { "Interim-Update" });
        let text = serde_json::json!({
            "User-Name": "ann", "Acct-Session-Id": "1", "Acct-Status-Type": status, "Event-Timestamp": time / 1000,
            "Acct-Session-Time": hour * 3600, "Acct-Input-Octets": hour * 1_000_000,
        });
        let usage = Usage { up_bytes: if hour == 0 { 0 } else { 1_000_000 }, records: 1, ..Usage::default() };
        Sent { text: text.to_string(), time, fact: Some(crate::model::Fact::new(&ann, time, usage)) }
    };
    (0..240).map(|hour| (hour as usize / run % 3, report(hour))).collect()
}

#[test]
fn a_replay_of_unkeyed_reports_takes_nothing_back_and_fires_no_false_alert() {
    use flowtally::engine::{Alert, Threshold};
    for (shares, run, speeds) in
        [(1, 1, [1000, 3, 7]), (3, 1, [2, 1000, 5]), (1, 40, [3, 1000, 1000]), (3, 40, [3, 9, 1000])]
    {
        let alert = |name: &str, bytes| Alert {
            name: name.into(),
            window: "1m".into(),
            of: Default::default(),
            above: Threshold::Fixed(bytes),
            plans: Vec::new(),
        };
        let alerts = vec![alert("true", 24_000_000), alert("false", 24_000_001)];
        let mut script = Script::new(shares, 3, Rules { alerts, ..with_shape(Shape::tumbling(DAY)) });
        (script.feed, script.speeds) = (Feed::Radius, speeds.to_vec());
        script.restart();
        let sent = ten_days(run, script.now / DAY * DAY);
        for (partition, sent) in &sent {
            let message = Message { text: sent.text.clone(), ..Message::at(script.now) };
            script.inputs[*partition].append(message);
        }
        script.wait(2 * MINUTE);
        script.settle(Ending::CloseWindows);
        judge_radius(&script, &Vec::from_iter(sent.into_iter().flat_map(|(_, sent)| sent.fact)));
        assert!(script.of_kind(Kind::Correction).all(|row| row.reason == "late"));
        assert!(script.of_kind(Kind::Alert).all(|row| row.alert == "true"));
        // The first day lacks the hour before its Start.
        assert_eq!(script.of_kind(Kind::Alert).count(), 9, "{shares} shares, runs of {run}");
    }
}
