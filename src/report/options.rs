//! The flags that choose a report's format, columns and order.

use std::io::IsTerminal;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use jiff::tz::TimeZone;

use super::Report;
use crate::record::Measure;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Options {
    /// [default: table on a terminal, else tsv]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
    /// The columns to print, with commas between them
    #[arg(long, value_enum, value_name = "FIELDS", value_delimiter = ',', ignore_case = true)]
    pub fields: Vec<Field>,
    /// Numbers descend and subscribers ascend; ties go by subscriber [default: total_bytes]
    #[arg(long, value_enum, value_name = "FIELD", ignore_case = true, hide_possible_values = true)]
    pub sort: Option<Field>,
    /// Sort the other way
    #[arg(long)]
    pub reverse: bool,
    /// Print only the first N rows (of each window)
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

impl Options {
    /// `windowed` says whether rows belong to windows, and `measures` are the sums shown unless `--fields` is given.
    pub fn report(&self, windowed: bool, measures: &[Measure]) -> Result<Report, String> {
        let sort = self.sort.unwrap_or(Field::Sum(Measure::TotalBytes));
        let needs_window = |field: &&Field| !windowed && matches!(field, Field::Start | Field::End);
        if let Some(field) = self.fields.iter().chain([&sort]).find(needs_window) {
            return Err(format!("the field {:?} belongs to a window; add --window", field.name()));
        }
        let mut fields = self.fields.clone();
        if fields.is_empty() {
            fields.extend(windowed.then_some(Field::Start));
            fields.push(Field::Subscriber);
            fields.extend(measures.iter().copied().map(Field::Sum));
        }
        let format = self.format.unwrap_or(if std::io::stdout().is_terminal() { Format::Table } else { Format::Tsv });
        Ok(Report { format, fields, sort, reverse: self.reverse, top: self.top, zone: TimeZone::UTC })
    }

    /// The usual `measures` for a layout with or without packet counts.
    pub fn usual_measures(packets: bool) -> &'static [Measure] {
        use Measure::*;
        &[UpPackets, DownPackets, UpBytes, DownBytes, TotalBytes][if packets { 0 } else { 2 }..]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned, with rounded sizes
    Table,
    /// No header
    Tsv,
    /// With a header
    Csv,
    /// JSON Lines
    Json,
}

/// A column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Start,
    End,
    Subscriber,
    Sum(Measure),
}

impl Field {
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::End => "end",
            Self::Subscriber => "subscriber",
            Self::Sum(measure) => measure.name(),
        }
    }
}

impl ValueEnum for Field {
    fn value_variants<'a>() -> &'a [Self] {
        use Measure::*;
        &[
            Self::Subscriber,
            Self::Sum(UpBytes),
            Self::Sum(DownBytes),
            Self::Sum(TotalBytes),
            Self::Sum(UpPackets),
            Self::Sum(DownPackets),
            Self::Sum(Records),
            Self::Start,
            Self::End,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}
