//! The stored twins of the types in `record`, which lies below this folder and knows nothing of storing.

use super::storable;
use crate::record::{Id, Reading, Record, Report, Retention, SessionRules, Status, Usage, Width};

storable!(Usage { up_bytes, down_bytes, up_packets, down_packets, records });
storable!(Record { time, subscriber, usage, future_dated });
storable!(Id(_));
storable!(Reading { record, key, is_other_end, id, id_of_version_1, report });
storable!(Report { session, nas, status, age, counters, widths });
storable! { enum Status { Start, Update, Stop } }
storable! { enum Width { Absent, Narrow, Wide } }
storable!(Retention { ids, sessions });
storable!(SessionRules { expire, from_zero, folds_case });
