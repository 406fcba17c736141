//! Files as people have them, for `sum` and `send`.
//!
//! An [`Input`] is opened and its first lines are shown to the [`Sniffer`]. As a [`Source`] it then gives blocks of
//! whole lines, which [`tally`] takes through the stream's own parser, deltas and buckets.

mod blocks;
mod copies;
mod detail;
mod input;
mod lookalikes;
mod messages;
mod misfit;
mod preamble;
mod rejects;
mod sheet;
mod sniff;
mod source;
mod split;
mod tally;
mod tools;
mod totals;
mod turns;

use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};

pub use blocks::Buffer;
pub use input::Input;
pub use messages::{Messages, verify};
pub use rejects::{Place, Rejects};
pub use sniff::{Purpose, Sniffer, Unreadable};
pub use source::Source;
pub use split::Split;
pub use tally::{Summed, tally};

/// Counts the inputs' bytes on a terminal, and vanishes when it is dropped.
pub fn progress(inputs: &[Input]) -> ProgressBar {
    let size: Option<u64> = inputs.iter().map(|input| input.size).sum();
    let is_typed = inputs.iter().any(|input| input.path.is_none()) && std::io::stdin().is_terminal();
    let (bar, template) = match size {
        _ if is_typed => {
            tracing::info!("reading standard input; end it with Ctrl-D, or name a file");
            return ProgressBar::hidden();
        }
        Some(size) if size < 1 << 20 => return ProgressBar::hidden(),
        Some(size) => (ProgressBar::new(size), "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}
