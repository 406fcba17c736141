//! How far a send has come, as a word that the user can give back.

use std::fmt;
use std::str::FromStr;

use crate::engine::Offset;
use crate::report::counted;

/// The same input always gives the same messages in the same order, so a count of them is a place in it.
#[derive(Clone, Debug, Default)]
pub struct Bookmark {
    /// How many messages the broker has confirmed.
    pub confirmed: u64,
    /// Of those messages, to notice another input.
    pub checksum: u32,
    /// How many more were handed over. Any of them may have arrived.
    pub in_doubt: u64,
    /// The partitions' ends before the first of those.
    pub ends: Vec<Offset>,
}

impl Bookmark {
    pub fn tell(&self) {
        let mut how_far = format!("the topic has the first {} of the input", counted(self.confirmed, "record"));
        if self.in_doubt > 0 {
            how_far += &format!(", and perhaps some of the next {}", self.in_doubt);
        }
        tracing::warn!("{how_far}. To send the rest, and none twice, repeat the call with --resume {self}");
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:08x}", self.confirmed, self.checksum)?;
        if self.in_doubt > 0 {
            let ends: Vec<_> = self.ends.iter().map(Offset::to_string).collect();
            write!(f, ":{}:{}", self.in_doubt, ends.join(","))?;
        }
        Ok(())
    }
}

impl FromStr for Bookmark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let parts: Vec<_> = text.split(':').collect();
            let [confirmed, checksum, doubt @ ..] = &*parts else { return None };
            let (in_doubt, ends) = match doubt {
                [] => (0, Vec::new()),
                [count, ends] => {
                    (count.parse().ok()?, ends.split(',').map(|end| end.parse().ok()).collect::<Option<_>>()?)
                }
                _ => return None,
            };
            let (confirmed, checksum) = (confirmed.parse().ok()?, u32::from_str_radix(checksum, 16).ok()?);
            Some(Self { confirmed, checksum, in_doubt, ends })
        };
        parse().ok_or("give the bookmark as the interrupted send printed it")
    }
}
