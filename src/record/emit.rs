//! The last steps for a line: its direction, the subscriber table and its id. On a fault, the sink has got nothing.

use super::flows::{Flow, Flows, PrefixKeys};
use super::meaning::{Dating, LastTime, Line};
use super::outcome::Fault;
use super::radius::Radius;
use super::role::Role;
use super::{Id, Reading, Reason, Record, Report, Sink, Skip, Subscriber, Usage};

const NO_TRAFFIC: Usage = Usage { up_bytes: 0, down_bytes: 0, up_packets: 0, down_packets: 0, records: 1 };

#[derive(Default)]
pub(super) struct Emitter {
    last_time: LastTime,
    prefix_keys: PrefixKeys,
    buffer: Vec<u8>,
}

impl Emitter {
    #[inline(always)]
    pub fn emit(&mut self, line: Line<'_>, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        let mapping = line.mapping;
        if let Some(flows) = &mapping.flows {
            return self.flow(line, flows, dating, sink);
        }
        if let Some(radius) = &mapping.radius {
            return self.session(line, radius, dating, sink);
        }
        let subscriber = line.subscriber()?;
        let usage = Usage {
            up_bytes: line.required(Role::UpBytes)?,
            down_bytes: line.required(Role::DownBytes)?,
            up_packets: line.counter(Role::UpPackets)?.unwrap_or(0),
            down_packets: line.counter(Role::DownPackets)?.unwrap_or(0),
            records: 1,
        };
        let (time, future_dated) = line.time(dating, &mut self.last_time)?;
        let record = Record { time, subscriber, usage, future_dated };
        if mapping.table.is_some() || mapping.dedup.is_some() {
            return self.keyed(line, record, None, sink);
        }
        sink.record(record);
        Ok(())
    }

    #[inline(never)]
    fn session(&mut self, line: Line<'_>, radius: &Radius, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        let time = line.time(dating, &mut self.last_time);
        let Some(status) = Radius::status(line)? else {
            if let Ok((time, _)) = time {
                sink.marker_time(time);
            }
            sink.skip(Skip::Marker);
            return Ok(());
        };
        let subscriber = Radius::user(line)?;
        let report = radius.report(line, status, &subscriber, &mut self.buffer)?;
        let (time, future_dated) = time?;
        self.keyed(line, Record { time, subscriber, usage: NO_TRAFFIC, future_dated }, Some(Box::new(report)), sink)
    }

    /// A record whose key is a field.
    #[inline(never)]
    fn keyed(
        &mut self,
        line: Line<'_>,
        mut record: Record,
        mut report: Option<Box<Report>>,
        sink: &mut impl Sink,
    ) -> Result<(), Fault> {
        check_id(line)?;
        if let Some(table) = &line.mapping.table
            && let Some(owner) = table.owner_of_key(&record.subscriber, record.time)
        {
            let user = std::mem::replace(&mut record.subscriber, owner.clone());
            if let Some(report) = &mut report {
                report.user = Some(user);
            }
        }
        self.give(line, &record.subscriber.clone(), record, false, report, sink);
        Ok(())
    }

    #[inline(never)]
    fn flow(&mut self, line: Line<'_>, flows: &Flows, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        let Some(flow) = Flow::read(line, flows, dating, &mut self.last_time)? else {
            sink.skip(Skip::Foreign);
            return Ok(());
        };
        check_id(line)?;
        if flow.is_sampled_by_default {
            sink.default_sampling();
        }
        let (first, other) = flow.ends(line, flows, &mut self.prefix_keys);
        self.give(line, &first.key, first.record, false, None, sink);
        if let Some(other) = other {
            self.give(line, &other.key, other.record, true, None, sink);
        }
        Ok(())
    }

    /// `key` stands for the subscriber in the record's id.
    #[inline(always)]
    fn give(
        &mut self,
        line: Line<'_>,
        key: &Subscriber,
        record: Record,
        is_other_end: bool,
        report: Option<Box<Report>>,
        sink: &mut impl Sink,
    ) {
        // The time goes in as it was written: a Kafka timestamp that stands in for it differs between copies.
        let id = line.mapping.dedup.as_ref().map(|by| {
            Id::of(&mut self.buffer, |buffer| {
                buffer.push(is_other_end.into());
                key.with_bytes(|key| Id::part(buffer, key));
                Id::part(buffer, line.text(Role::Time));
                by.iter().for_each(|(slot, _)| Id::part(buffer, line.fields.get(*slot)));
                if by.is_empty() {
                    Id::part(buffer, line.fields.line().trim_ascii());
                }
            })
        });
        if id.is_some() || report.is_some() {
            sink.reading(Reading { record, is_other_end, id, report });
        } else if is_other_end {
            sink.other_end(record);
        } else {
            sink.record(record);
        }
    }
}

/// Records without their id would all pass for copies of each other.
fn check_id(line: Line<'_>) -> Result<(), Fault> {
    let is_absent = |slot: usize| line.fields.values[slot].is_absent() || line.fields.get(slot).is_empty();
    match line.mapping.dedup.iter().flatten().find(|(slot, _)| is_absent(*slot)) {
        Some((_, path)) => {
            Err(Fault::new(Reason::MissingField, format!("no value at `{path}`, which `dedup.by` names")))
        }
        None => Ok(()),
    }
}
