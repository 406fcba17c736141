//! Finds the wanted columns of a text line.

mod cells;
mod columns;
mod header;
mod quick;
mod reader;
mod sieve;

pub use cells::Separator;
pub(super) use columns::Columns;
pub use columns::HeaderRow;
pub(super) use header::{Header, simplify};
pub use header::{HeaderError, guess_roles};
pub(super) use quick::Quick;
pub(super) use reader::Reader;
pub use sieve::{Sieve, Weight, is_label};
pub(super) use sieve::{starts_like_a_label, starts_with_label};
