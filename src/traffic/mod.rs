//! Seeded, realistic traffic for `generate` and `demo`. The caller brings the clock.
//!
//! ```
//! use flowtally::record::Layout;
//! use flowtally::traffic::{Generator, Traffic};
//! let mut generator = Generator::new(Traffic::default(), Layout::Json);
//! let mut line = Vec::new();
//! generator.write(1_772_323_200_000, &mut line);
//! assert!(line.starts_with(b"{\"ts\":17723"));
//! ```

mod model;
mod parts;
mod style;

pub use model::{Keys, Spread, Traffic, daily_curve};
pub use style::max_subscribers;

use crate::record::{Layout, Millis};

/// The same traffic, layout and times give the same bytes.
pub struct Generator {
    model: model::Model,
    writer: style::Writer,
}

impl Generator {
    /// The layout must not be [a table](Layout::is_a_table).
    pub fn new(traffic: Traffic, layout: Layout) -> Self {
        Self { writer: style::Writer::new(layout, traffic.keys), model: model::Model::new(traffic) }
    }

    /// Appends one record, without a line end, as it would arrive at `now`.
    pub fn write(&mut self, now: Millis, out: &mut Vec<u8>) {
        self.writer.write(&self.model.next(now), out);
    }
}
