//! Turns version 1's journal frames, readings and RADIUS sessions into version 2's.

use crate::format::{v1, v2};

/// Version 1 did not store a session's NAS apart from its id.
const UNKNOWN_NAS: u64 = 0;

/// Reads one bucket's frames of version 1. Sums are passed on at once. The memory is kept up under version 1's rules,
/// and migrated after the last frame.
#[derive(Default)]
pub struct BucketMigration(v1::Memory);

impl BucketMigration {
    /// The bucket comes without its memory.
    pub fn image(&mut self, bytes: &[u8]) -> postcard::Result<v2::Bucket> {
        let v1::Bucket { totals, slices, marks, memory } = postcard::from_bytes(bytes)?;
        self.0 = memory;
        Ok(v2::Bucket {
            totals,
            slices,
            marks,
            earlier: Vec::new(),
            memory: v2::Memory::default(),
            pooled: Vec::new(),
            debts: Vec::new(),
        })
    }

    /// `None` for a change to the memory.
    pub fn change(&mut self, bytes: &[u8]) -> postcard::Result<Option<v2::Change>> {
        Ok(match postcard::from_bytes(bytes)? {
            v1::Change::Add { slices, sums } => Some(v2::Change::Add { slices, sums }),
            v1::Change::Free { lane, slices, window } => Some(v2::Change::Free { lane, slices, window }),
            v1::Change::Mark { lane, start, alert, subscriber, threshold } => {
                Some(v2::Change::Mark { lane, start, alert, subscriber, threshold })
            }
            v1::Change::Recall(recall) => {
                self.0.apply(recall);
                None
            }
        })
    }

    pub fn finish(self) -> v2::Memory {
        let v1::Memory { ids, sessions, origin, forgotten, .. } = self.0;
        let sessions: Vec<_> = sessions.into_iter().map(|(id, same)| ((id, UNKNOWN_NAS), session(same))).collect();
        let sessions = v2::Sessions {
            reports: sessions.iter().map(|(_, session)| session.points.len()).sum(),
            sessions,
            origin_of_version_1: origin,
            forgotten,
            // Until a report brings today's rules, `Beginning` alone says which sessions may count from zero.
            rules: v2::SessionRules { expire: i64::MAX, ..v2::SessionRules::default() },
            ..v2::Sessions::default()
        };
        let ids = ids.into_iter().map(|(id, heard)| (id, v2::Heard(heard.0))).collect();
        v2::Memory { ids, sessions, nases: Vec::new() }
    }
}

/// Version 1's sessions with one id become the runs of one session, with reports that add up to what was counted.
fn session(mut same_id: Vec<v1::Session>) -> v2::Session {
    same_id.sort_by_key(|session| session.began);
    let may_count = same_id[0].held.as_ref().is_none_or(|held| held.is_young);
    let heard = v2::Heard(!same_id.iter().map(|session| session.last.max(session.heard.0)).max().unwrap_or(0));
    let mut points = Vec::new();
    for (number, session) in same_id.into_iter().enumerate() {
        // Version 2 counts every run but the first from zero, so a later one is booked as if it had been.
        let is_whole = session.held.is_none() || number > 0;
        // Version 2 keeps reports in order of time, so runs that seem to overlap are moved apart.
        let began = points.last().map_or(session.began, |last: &v2::Point| session.began.max(last.time + 1));
        points.extend(run(session, began, is_whole));
    }
    let beginning = v2::Beginning::Unknown { forgotten: if may_count { i64::MIN } else { i64::MAX } };
    v2::Session { points, beginning, heard, doubts: v2::Doubts::default() }
}

fn run(old: v1::Session, began: i64, is_whole: bool) -> Vec<v2::Point> {
    let point = |status, age: i64| v2::Point {
        time: began + age,
        status,
        age: u32::try_from(age / 1000).ok(),
        is_young: age <= 4000,
        counters: [0; 4],
        widths: [v2::Width::Absent; 4],
        subscriber: old.held.as_ref().map(|held| held.subscriber.clone()),
        booked: [0; 4],
        is_merged: false,
    };
    let mut points = Vec::from_iter(is_whole.then(|| point(v2::Status::Start, 0)));
    // The highest reading so far. `None` while the counter has had no reading to count from.
    let mut levels = old.from_zero.map(|from_zero| (from_zero || is_whole).then_some(0));
    if !is_whole && (old.from_zero.contains(&true) || old.points.is_empty()) {
        let widths = old.from_zero.map(|from_zero| if from_zero { v2::Width::Narrow } else { v2::Width::Absent });
        let age = old.points.first().map_or(old.last - old.began, |first| first.age - 1000);
        points.push(v2::Point { widths, ..point(v2::Status::Update, age.max(0)) });
    }
    for v1::Point { age, values, wide } in old.points.iter() {
        let mut new = v2::Point { is_merged: !points.is_empty(), ..point(v2::Status::Update, *age.max(&0)) };
        for at in (0..4).filter(|&at| values[at] > 0) {
            let before = levels[at].unwrap_or(values[at]);
            new.counters[at] = values[at].max(before);
            new.widths[at] = if wide[at] { v2::Width::Wide } else { v2::Width::Narrow };
            new.booked[at] = new.counters[at] - before;
            levels[at] = Some(new.counters[at]);
        }
        points.push(new);
    }
    points
}

pub fn recall(old: v1::Recall) -> v2::Recall {
    match old {
        v1::Recall::Settle { readings, retention: old } => {
            v2::Recall::Settle { readings: readings.into_iter().map(reading).collect(), retention: retention(old) }
        }
        v1::Recall::Origin(origin) => v2::Recall::OriginOfVersion1(origin),
        v1::Recall::Forget { watermark, retention: old } => {
            v2::Recall::Forget { watermark, retention: retention(old), is_backlog: false }
        }
    }
}

fn retention(v1::Retention { ids, sessions }: v1::Retention) -> v2::Retention {
    v2::Retention { ids, sessions: sessions.map(|expire| v2::SessionRules { expire, ..v2::SessionRules::default() }) }
}

fn reading(v1::Reading { record, is_other_end, id, report }: v1::Reading) -> v2::Reading {
    let key = report.as_ref().and_then(|report| report.user.clone());
    let report = report.map(|v1::Report { session, status, age, counters, wide, .. }| {
        let widths = std::array::from_fn(|at| match counters[at] {
            None => v2::Width::Absent,
            Some(_) if wide[at] => v2::Width::Wide,
            Some(_) => v2::Width::Narrow,
        });
        let counters = counters.map(|count| count.unwrap_or(0));
        Box::new(v2::Report { session, nas: UNKNOWN_NAS, status, age, counters, widths })
    });
    v2::Reading { record, key, is_other_end, id, id_of_version_1: None, report }
}
