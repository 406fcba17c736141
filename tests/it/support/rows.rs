//! The output topic's rows, as a consumer reads them.

use serde_json::Value;

use super::{Message, Usage, at};

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The `type` field.
    pub kind: String,
    pub window: String,
    pub start: i64,
    pub end: i64,
    /// Empty where the row has none.
    pub subscriber: String,
    /// Zero where the row has none.
    pub usage: Usage,
    /// The Kafka timestamp: when the service wrote the row.
    pub written: i64,
    pub json: Value,
}

impl Row {
    pub fn parse_all(messages: &[Message]) -> Vec<Self> {
        messages.iter().map(Self::parse).collect()
    }

    pub fn parse(message: &Message) -> Self {
        let json: Value = serde_json::from_slice(message.value.as_deref().unwrap()).unwrap();
        let text = |field: &str| json[field].as_str().unwrap_or_else(|| panic!("no {field} in {json}")).to_owned();
        let subscriber = json["subscriber"].as_str().unwrap_or("").to_owned();
        if !subscriber.is_empty() {
            assert_eq!(message.key.as_deref(), Some(subscriber.as_bytes()), "the key of {json}");
        }
        let has_usage = !matches!(text("type").as_str(), "top" | "alert");
        Self {
            kind: text("type"),
            window: text("window"),
            start: at(&text("start")),
            end: at(&text("end")),
            subscriber,
            usage: if has_usage { Usage::from_json(&json) } else { Usage::default() },
            written: message.timestamp,
            json,
        }
    }

    /// A `top` row's entries, in order of rank.
    pub fn top(&self) -> Vec<(String, Usage)> {
        let entry = |(rank, entry): (u64, &Value)| {
            assert_eq!(entry["rank"], rank, "ranks in {}", self.json);
            (entry["subscriber"].as_str().unwrap().to_owned(), Usage::from_json(entry))
        };
        (1..).zip(self.json["top"].as_array().unwrap()).map(entry).collect()
    }

    pub fn is_partial(&self) -> bool {
        self.json["partial"] == true
    }
}
