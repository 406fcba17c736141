//! Deltas and the time in, rows out. Knows no Kafka, socket, file or clock.

mod groups;
mod rules;
mod table;
mod window;

pub use groups::Groups;
pub use rules::{Alert, Limits, Quotas, Rules, Start, Threshold, Timing, Window};
pub use table::Table;
pub use window::{Period, Shape, Span, pane, timestamp};
