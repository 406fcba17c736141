//! RADIUS sessions for random runs. Each keeps to one partition, so what a report adds is known when it is made.

use std::fmt::Write;

use fastrand::Rng;
use flowtally::record::{Millis, Subscriber, Usage};

use crate::model::{Fact, Message};
use crate::plan::{one_in, pick};

const WRAP: u64 = 1 << 32;

pub struct Session {
    pub partition: usize,
    subscriber: Subscriber,
    id: u64,
    /// In seconds, as is `last`.
    began: i64,
    last: i64,
    counters: [u64; 2],
    has_start: bool,
    /// What came before its first reading, and counts only if its Start turns up.
    held: Option<Fact>,
    /// Each report so far, and its time.
    sent: Vec<(String, Millis)>,
}

impl Session {
    /// Some began longer ago than `expire`, and are about to wrap.
    pub fn new(random: &mut Rng, partition: usize, subscriber: Subscriber, now: Millis) -> Self {
        let (age, counters) = pick(random, &[(0, [0, 0]), (0, [0, 0]), (8 * 86_400, [WRAP - 45, 5])]);
        let (id, last) = (random.u64(..), now / 1000);
        Self {
            partition,
            subscriber,
            id,
            began: last - age,
            last,
            counters,
            has_start: false,
            held: None,
            sent: vec![],
        }
    }

    pub fn report(&mut self, random: &mut Rng, now: Millis) -> Message {
        let (mut message, is_first) = (Message::at(now), self.sent.is_empty());
        let mut added = Usage { records: 1, ..Usage::default() };
        let (text, time) = if !is_first && one_in(random, 5) {
            pick(random, &self.sent)
        } else if !self.has_start && if is_first { self.counters == [0, 0] } else { random.bool() } {
            self.has_start = true;
            message.facts.extend(self.held.take());
            self.line("Start", self.began, "")
        } else {
            let [up, down] = [random.u64(1..5) * 10, random.u64(1..3) * 10];
            self.counters = [self.counters[0] + up, self.counters[1] + down];
            self.last = self.last.max(now / 1000);
            if is_first {
                let before = Usage { up_bytes: self.counters[0], down_bytes: self.counters[1], ..Usage::default() };
                self.held = Some(Fact::new(&self.subscriber, self.last * 1000, before));
            } else {
                (added.up_bytes, added.down_bytes) = (up, down);
            }
            let (age, [up, down]) = (self.last - self.began, self.counters.map(|count| count % WRAP));
            let more = format!(r#","Acct-Session-Time":{age},"Acct-Input-Octets":{up},"Acct-Output-Octets":{down}"#);
            self.line("Interim-Update", self.last, &more)
        };
        message.facts.push(Fact::new(&self.subscriber, time, added));
        self.sent.push((text.clone(), time));
        Message { text, ..message }
    }

    fn line(&self, status: &str, second: i64, more: &str) -> (String, Millis) {
        let (user, id) = (serde_json::to_string(&self.subscriber).unwrap(), self.id);
        let mut text = format!(r#"{{"User-Name":{user},"Acct-Session-Id":"{id}","Acct-Status-Type":"{status}","#);
        write!(text, r#""Event-Timestamp":{second}{more}}}"#).unwrap();
        (text, second * 1000)
    }
}
