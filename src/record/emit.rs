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
                sink.nas_marker(Radius::nas(line), time);
            }
            sink.skip(Skip::Marker);
            return Ok(());
        };
        let subscriber = line.subscriber()?;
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
        report: Option<Box<Report>>,
        sink: &mut impl Sink,
    ) -> Result<(), Fault> {
        check_id(line)?;
        let owner = line.mapping.table.as_ref().and_then(|table| table.owner_of_key(&record.subscriber, record.time));
        let key = owner.map(|owner| std::mem::replace(&mut record.subscriber, owner.clone()));
        self.give(line, key, record, false, report, sink);
        Ok(())
    }

    #[inline(never)]
    fn flow(&mut self, line: Line<'_>, flows: &Flows, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        let Some(flow) = Flow::read(line, flows, dating, &mut self.last_time)? else {
            sink.skip(Skip::Foreign);
            return Ok(());
        };
        check_id(line)?;
        flow.tell(sink);
        let (first, other) = flow.ends(line, flows, &mut self.prefix_keys);
        self.give(line, Some(first.key), first.record, false, None, sink);
        if let Some(other) = other {
            self.give(line, Some(other.key), other.record, true, None, sink);
        }
        Ok(())
    }

    /// `key` is the raw key, which may be left out if it is the record's subscriber.
    #[inline(always)]
    fn give(
        &mut self,
        line: Line<'_>,
        key: Option<Subscriber>,
        record: Record,
        is_other_end: bool,
        report: Option<Box<Report>>,
        sink: &mut impl Sink,
    ) {
        if line.mapping.dedup.is_none() && report.is_none() {
            return if is_other_end { sink.other_end(record) } else { sink.record(record) };
        }
        let key = key.filter(|key| *key != record.subscriber);
        let id = self.id(line, key.as_ref().unwrap_or(&record.subscriber), is_other_end);
        let id_of_version_1 = if line.mapping.makes_ids_of_version_1 && key.is_some() {
            self.id(line, &record.subscriber, is_other_end).map(Box::new)
        } else {
            None
        };
        sink.reading(Reading { record, key, is_other_end, id, id_of_version_1, report });
    }

    /// `None` without `dedup`.
    #[inline(always)]
    fn id(&mut self, line: Line<'_>, key: &Subscriber, is_other_end: bool) -> Option<Id> {
        let by = line.mapping.dedup.as_ref()?;
        Some(Id::of(&mut self.buffer, |buffer| {
            buffer.push(is_other_end.into());
            key.with_bytes(|key| Id::part(buffer, key));
            // The time goes in as it was written: a Kafka timestamp that stands in for it differs between copies.
            Id::part(buffer, line.as_written(Role::Time));
            by.iter().for_each(|(slot, _)| Id::part(buffer, line.fields.as_written(*slot)));
            if by.is_empty() {
                Id::part(buffer, line.fields.line().trim_ascii());
            }
        }))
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
