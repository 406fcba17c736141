//! Finds the table's header row, and the column of each value.

use crate::record::Separator;
use crate::record::text::simplify;

/// How many title rows may stand above the header.
const TITLE_ROWS: usize = 50;

const COLUMNS: [&str; 6] = ["match", "subscriber", "plan", "quota", "from", "until"];

pub struct Header {
    /// Where its line starts in the text.
    pub start: usize,
    pub separator: Separator,
    /// Simplified.
    pub names: Vec<String>,
    /// A table that only gives terms has none.
    pub key: Option<usize>,
    pub subscriber: usize,
    pub plan: Option<usize>,
    /// With the unit that its name gives, as in `Quota (GB)`.
    pub quota: Option<(usize, String)>,
    pub from: Option<usize>,
    pub until: Option<usize>,
}

impl Header {
    /// The first of the rows that name the most columns. An error comes with its place in the text.
    pub fn find(text: &[u8]) -> Result<Self, (usize, String)> {
        let (mut start, mut best, mut most) = (0, None, 0);
        // A CRLF ends two pieces.
        'lines: for line in text.split_inclusive(|byte| b"\r\n".contains(byte)).take(2 * TITLE_ROWS) {
            for separator in Separator::Auto.candidates(line) {
                let names: Vec<_> = separator.split(line).iter().map(|name| simplify(name)).collect();
                let has = |column: &&str| names.iter().any(|name| name == column);
                let (known, is_whole) = (COLUMNS.into_iter().filter(has).count(), has(&"match") && has(&"subscriber"));
                if is_whole || (known > most && !is_sentence(separator, &names)) {
                    (best, most) = (Some((start, separator, names)), known);
                }
                if is_whole {
                    break 'lines;
                }
            }
            start += line.len();
        }
        let Some((start, separator, names)) = best else {
            return Err((0, "there is no header: the first row must name the columns `match` and `subscriber`".into()));
        };
        Self::new(start, separator, names).map_err(|message| (start, message))
    }

    fn new(start: usize, separator: Separator, names: Vec<String>) -> Result<Self, String> {
        if is_sentence(separator, &names) {
            return Err("separate the columns by commas, semicolons or tabs".into());
        }
        let is_doubled = |column: &&str| names.iter().filter(|name| name == column).count() > 1;
        if let Some(name) = COLUMNS.into_iter().find(is_doubled) {
            return Err(format!("the header has `{name}` twice: rename one"));
        }
        let position = |wanted: &str| names.iter().position(|name| name == wanted);
        let subscriber = position("subscriber")
            .ok_or("the header has no column `subscriber`: give that name to the column of those who are billed")?;
        let (key, plan) = (position("match"), position("plan"));
        let quota = position("quota").or_else(|| names.iter().position(|name| name.starts_with("quota")));
        // Any other column may be `match` under a wrong name.
        let is_other =
            |(at, name): (usize, &String)| !name.is_empty() && !COLUMNS.contains(&&**name) && Some(at) != quota;
        if key.is_none() && (plan.or(quota).is_none() || names.iter().enumerate().any(is_other)) {
            return Err("the header has no column `match`: give that name to the column of ids or addresses, or add \
                        an empty one"
                .into());
        }
        let quota = quota.map(|at| (at, names[at]["quota".len()..].to_owned()));
        let (from, until) = (position("from"), position("until"));
        Ok(Self { start, separator, names, key, subscriber, plan, quota, from, until })
    }
}

/// Words with spaces between them, as in a title, are no columns.
fn is_sentence(separator: Separator, names: &[String]) -> bool {
    separator == Separator::Spaces && names.len() > 1
}
