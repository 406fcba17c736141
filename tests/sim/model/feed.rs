//! Input messages, each with the truth about its lines.

use std::fmt::Write;
use std::sync::LazyLock;

use flowtally::record::{InputSpec, Mapping, Millis, Subscriber, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    Plain,
    Dedup,
    Radius,
}

impl Feed {
    pub fn mapping(self) -> &'static Mapping {
        static MAPPINGS: LazyLock<[Mapping; 3]> = LazyLock::new(|| {
            let specs = ["", "dedup = { by = ['id'], within = '2h' }", "layout = 'freeradius'\ntimezone = 'UTC'"];
            let spec = |text| toml::from_str::<InputSpec>(&format!("skip = [{{ type = 'heartbeat' }}]\n{text}"));
            specs.map(|text| Mapping::new(&spec(text).unwrap()).unwrap())
        });
        &MAPPINGS[self as usize]
    }
}

/// What a record adds, and the time at which it must be booked.
#[derive(Clone, Debug)]
pub struct Fact {
    pub subscriber: Subscriber,
    pub time: Millis,
    pub usage: Usage,
    pub is_future_dated: bool,
    /// Of all records with one id, only one counts.
    pub id: Option<u64>,
}

impl Fact {
    pub fn new(subscriber: &Subscriber, time: Millis, usage: Usage) -> Self {
        Self { subscriber: subscriber.clone(), time, usage, is_future_dated: false, id: None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub timestamp: Millis,
    pub text: String,
    pub facts: Vec<Fact>,
    pub rejected: u64,
    pub skipped: u64,
}

impl Message {
    pub fn at(timestamp: Millis) -> Self {
        Self { timestamp, ..Self::default() }
    }

    pub fn record(mut self, subscriber: &Subscriber, time: Millis, usage: Usage) -> Self {
        let Usage { up_bytes, down_bytes, up_packets, down_packets, .. } = usage;
        // Small numbers would be taken for seconds.
        let ts = if time < 1 << 40 { format!("\"{}\"", flowtally::engine::timestamp(time)) } else { time.to_string() };
        let phone = serde_json::to_string(subscriber).unwrap();
        write!(self.line(), r#"{{"ts":{ts},"phone":{phone},"up_bytes":{up_bytes},"down_bytes":{down_bytes},"#).unwrap();
        write!(self.text, r#""up_packets":{up_packets},"down_packets":{down_packets}}}"#).unwrap();
        let is_future_dated = time > self.timestamp + 3_600_000;
        let time = if is_future_dated { self.timestamp } else { time };
        self.facts.push(Fact { is_future_dated, ..Fact::new(subscriber, time, Usage { records: 1, ..usage }) });
        self
    }

    /// Gives the record that was just added an id, or none.
    pub fn with_id(mut self, id: Option<u64>) -> Self {
        if let Some(id) = id {
            self.text.insert_str(self.text.len() - 1, &format!(r#","id":{id}"#));
        }
        self.facts.last_mut().unwrap().id = id;
        self
    }

    pub fn reject(mut self) -> Self {
        self.line().push_str(r#"{"phone":"1","up_bytes":-5,"down_bytes":1}"#);
        self.rejected += 1;
        self
    }

    pub fn skip(mut self) -> Self {
        self.line().push_str(r#"{"type":"heartbeat"}"#);
        self.skipped += 1;
        self
    }

    fn line(&mut self) -> &mut String {
        self.text.extend((!self.text.is_empty()).then_some('\n'));
        &mut self.text
    }
}
