//! Turns what version 1 stored into version 2's types.

mod lanes;
mod memory;

pub use self::memory::BucketMigration;
use super::{v1, v2};

pub fn manifest(v1::Manifest { written, state: old, index, rolling }: v1::Manifest) -> v2::Manifest {
    v2::Manifest { written, state: state(old, &index), index: lanes::index(index), rolling }
}

pub fn export_head(v1::ExportHead { origin, state: old, index }: v1::ExportHead) -> v2::ExportHead {
    v2::ExportHead { origin, state: state(old, &index), index: lanes::index(index) }
}

fn state(old: v1::State, index: &v1::Index) -> v2::State {
    let v1::State { id, inputs, has_begun, inbox, sent, paused, is_importing, .. } = old;
    v2::State {
        id,
        inputs,
        ties: v2::Ties::default(),
        counts: counts(old.counts),
        table_rows: 0,
        bookmarks: Vec::new(),
        flaws: v2::Flaws::default(),
        has_begun,
        inbox,
        sent,
        paused,
        coordinator: old.coordinator.map(|old| coordinator(old, index)),
        is_importing,
        // As if one more id had just been heard of, no older than any other.
        ids_of_version_1: Some(v2::Heard(!index.latest.unwrap_or(0).max(0))),
    }
}

fn counts(old: v1::Counts) -> v2::Counts {
    let v1::Counts { counted, rejected, skipped, late, future_dated, default_sampled, input_bytes, traffic, alerts } =
        old;
    v2::Counts {
        counted,
        rejected,
        skipped,
        late,
        future_dated,
        default_sampled,
        input_bytes,
        traffic,
        alerts,
        taken_back: v2::Usage::default(),
        ambiguous_reports: 0,
        left_out_bytes: 0,
    }
}

fn coordinator(old: v1::Coordinator, index: &v1::Index) -> v2::Coordinator {
    let v1::Coordinator { time, pacer, open, closing, newest, paused, full } = old;
    // Share 0's own buckets may have had no record, but its clocks have seen every partition.
    let latest = time.clocks.iter().filter_map(|(_, clock)| clock.last).max().max(index.latest);
    let pacer = v2::Pacer { waiting: Vec::new(), newest: latest, folds_case: false, swept: pacer.swept };
    // Where a feed that has had records began is not known, so no window is taken to lie before that.
    let feed_start = v2::FeedStart { openings: Vec::new(), reached: latest.map(|_| i64::MIN) };
    let time = v2::Timekeeper {
        clocks: time.clocks,
        grace: time.grace,
        gaps: time.gaps,
        feed_start,
        backfill: v2::Backfill::default(),
    };
    let open_in = |id: usize| open.iter().filter(move |(lane, _)| *lane == id).map(|(_, span)| span);
    let open = index.lanes.iter().enumerate().map(|(id, lane)| (id, lanes::set(&lane.window, open_in(id)))).collect();
    let closing = closing.into_iter().map(|((lane, span), gathering)| ((lane, span.start), gathering)).collect();
    v2::Coordinator { time, pacer, open, closing, newest, paused, full }
}

pub fn message(old: v1::Message) -> Vec<v2::Message> {
    let message = match old {
        v1::Message::Sums { parcels, windows, latest } => v2::Message::Sums { parcels, windows, latest },
        v1::Message::Progress(v1::Progress { reads, times, touched, is_full }) => {
            let read = |v1::Read { partition, from, to, first, last, gap, .. }| v2::Read {
                partition,
                from,
                to,
                first: Vec::from_iter(first),
                last,
                gap,
            };
            let touched = touched.into_iter().map(|(window, spans)| (lanes::set(&window, &spans), window));
            let touched = touched.map(|(set, window)| (window, set)).collect();
            v2::Message::Progress(v2::Progress {
                reads: reads.into_iter().map(read).collect(),
                times,
                touched,
                is_full,
            })
        }
        v1::Message::Close(closing) => v2::Message::Close(closing),
        v1::Message::Pause(partitions) => v2::Message::Pause(partitions),
        v1::Message::Parts { window, parts } => v2::Message::Parts { window, parts },
        v1::Message::Remind(recall) => v2::Message::Remind(memory::recall(recall)),
        v1::Message::Readings(recalls) => {
            let recalls = recalls.into_iter().map(|(bucket, recall)| (bucket, memory::recall(recall))).collect();
            // Share 0 was not told of these reports, and so would never release them.
            return vec![v2::Message::Readings(recalls), v2::Message::Remind(v2::Recall::Release(i64::MAX))];
        }
    };
    vec![message]
}
