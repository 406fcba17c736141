//! Finds the table's header row, and the column of each value.

use crate::record::Separator;
use crate::record::text::simplify;

/// How many title rows may stand above the header.
const TITLE_ROWS: usize = 50;

pub struct Header {
    /// Where its line starts in the text.
    pub start: usize,
    pub separator: Separator,
    /// Simplified.
    pub names: Vec<String>,
    pub key: usize,
    pub subscriber: usize,
    pub plan: Option<usize>,
    /// With the unit that its name gives, as in `Quota (GB)`.
    pub quota: Option<(usize, String)>,
    pub from: Option<usize>,
}

impl Header {
    /// The first row that names `match` and `subscriber`.
    pub fn find(text: &[u8]) -> Option<Self> {
        let mut start = 0;
        // A CRLF ends two pieces.
        for line in text.split_inclusive(|byte| b"\r\n".contains(byte)).take(2 * TITLE_ROWS) {
            let found = Separator::Auto.candidates(line).find_map(|separator| Self::read(line, start, separator));
            if found.is_some() {
                return found;
            }
            start += line.len();
        }
        None
    }

    fn read(line: &[u8], start: usize, separator: Separator) -> Option<Self> {
        let names: Vec<_> = separator.split(line).iter().map(|name| simplify(name)).collect();
        let position = |wanted: &str| names.iter().position(|name| name == wanted);
        let quota = position("quota").or_else(|| names.iter().position(|name| name.starts_with("quota")));
        Some(Self {
            start,
            separator,
            key: position("match")?,
            subscriber: position("subscriber")?,
            plan: position("plan"),
            quota: quota.map(|at| (at, names[at]["quota".len()..].to_owned())),
            from: position("from"),
            names,
        })
    }

    pub fn check(&self) -> Result<(), String> {
        let is_doubled = |name: &&str| self.names.iter().filter(|other| other == name).count() > 1;
        match ["match", "subscriber", "plan", "quota", "from"].into_iter().find(is_doubled) {
            Some(name) => Err(format!("the header has `{name}` twice: rename one")),
            None if self.separator == Separator::Spaces => {
                Err("separate the columns by commas, semicolons or tabs".into())
            }
            None => Ok(()),
        }
    }
}
