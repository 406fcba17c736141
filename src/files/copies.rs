//! Notices a file beside its own archive, as `gzip -k` or an interrupted log rotation leaves them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use anyhow::{Result, bail};
use indicatif::ProgressBar;

use super::Input;

/// Leaves out each input that has an earlier one's text, and its name but for `.gz` or `.zst`.
pub fn without_copies(inputs: Vec<Input>) -> Result<Vec<Input>> {
    let (mut kept, mut by_stem) = (Vec::<Input>::new(), BTreeMap::<_, Vec<usize>>::new());
    'inputs: for input in inputs {
        if let (Some(path), Some(_)) = (&input.path, input.size) {
            let is_archive = path.extension().is_some_and(|ending| ending == "gz" || ending == "zst");
            let stem = if is_archive { path.file_stem() } else { path.file_name() };
            let namesakes = by_stem
                .entry((path.parent().map(std::path::absolute).and_then(Result::ok), stem.map(ToOwned::to_owned)))
                .or_default();
            for earlier in namesakes.iter().map(|&index| &kept[index]) {
                // What cannot be read is reported when its turn comes.
                match compare(earlier, &input).unwrap_or(Likeness::Different) {
                    Likeness::Same => {
                        tracing::info!("{input} is a copy of {earlier}; reading it once");
                        continue 'inputs;
                    }
                    Likeness::SameStart => bail!(
                        "one of {earlier} and {input} is a copy of the other's first lines, which would count twice: \
                         remove the shorter one, or name the files to read"
                    ),
                    Likeness::Different => {}
                }
            }
            namesakes.push(kept.len());
        }
        kept.push(input);
    }
    Ok(kept)
}

enum Likeness {
    Same,
    /// One is the other with more at its end.
    SameStart,
    Different,
}

fn compare(one: &Input, other: &Input) -> Result<Likeness> {
    let open = |input: &Input| input.open(&ProgressBar::hidden()).map(|text| BufReader::new(text.reader));
    let (mut one, mut other, mut has_begun) = (open(one)?, open(other)?, false);
    loop {
        let (ours, theirs) = (one.fill_buf()?, other.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if ours.is_empty() && theirs.is_empty() {
            return Ok(Likeness::Same);
        } else if length == 0 && has_begun {
            return Ok(Likeness::SameStart);
        } else if length == 0 || ours[..length] != theirs[..length] {
            return Ok(Likeness::Different);
        }
        one.consume(length);
        other.consume(length);
        has_begun = true;
    }
}
