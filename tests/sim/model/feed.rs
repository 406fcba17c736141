//! Input messages, each with the truth about its lines.

use std::fmt::Write;
use std::sync::LazyLock;

use flowtally::record::{InputSpec, Mapping, Millis, Subscriber, Usage};

pub static MAPPING: LazyLock<Mapping> = LazyLock::new(|| {
    let spec: InputSpec = toml::from_str(r#"skip = [{ type = "heartbeat" }]"#).unwrap();
    Mapping::new(&spec).unwrap()
});

/// A record, with the time at which it must be booked.
#[derive(Clone, Debug)]
pub struct Fact {
    pub subscriber: Subscriber,
    pub time: Millis,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub timestamp: Millis,
    pub text: String,
    pub facts: Vec<Fact>,
    pub rejected: u64,
    pub skipped: u64,
    pub future_dated: u64,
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
        let is_future = time > self.timestamp + 3_600_000;
        self.future_dated += u64::from(is_future);
        let time = if is_future { self.timestamp } else { time };
        self.facts.push(Fact { subscriber: subscriber.clone(), time, usage: Usage { records: 1, ..usage } });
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
