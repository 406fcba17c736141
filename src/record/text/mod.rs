//! Finds the wanted columns of a text line.

mod cells;
mod columns;
mod header;
mod quick;
mod reader;

pub use cells::Separator;
pub(super) use columns::Columns;
pub(super) use header::{Header, simplify};
pub use header::{HeaderError, guess_roles};
pub(super) use quick::Quick;
pub(super) use reader::Reader;
