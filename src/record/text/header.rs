//! Recognises a header row, however its names are spelled.

use std::collections::BTreeMap;

use super::{Columns, Separator};
use crate::record::role::{Role, Subject};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    /// A title, or a record.
    #[error("not a header row")]
    NotAHeader,
    /// It names columns of ours, but not the ones that are needed.
    #[error("{0}")]
    Unusable(String),
}

/// A name without what people vary: case, spaces and punctuation.
pub(in crate::record) fn simplify(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Simplified, the most telling first. `in`, `out`, `rx` and `sent` are left out: they depend on who is speaking.
fn synonyms(role: Role) -> &'static str {
    match role {
        Role::Time => "ts timestamp datetime eventtime reporttime date 时间 时间戳",
        Role::Subscriber => {
            "phone msisdn phonenumber phonenum phoneno mobile mobilenumber tel subscriberid username user userid \
             手机号 手机号码"
        }
        Role::UpBytes => {
            "bytesup uploadbytes uplinkbytes upstreambytes upflow uppayload up upload uplink 上行流量 上行总流量"
        }
        Role::DownBytes => {
            "bytesdown downloadbytes downlinkbytes downstreambytes downflow downpayload down download downlink \
             下行流量 下行总流量"
        }
        Role::UpPackets => "packetsup uploadpackets uplinkpackets uppacknum uppkts 上行数据包数",
        Role::DownPackets => "packetsdown downloadpackets downlinkpackets downpacknum downpkts 下行数据包数",
        Role::Src => "srcaddr srcip ipsrc source",
        Role::Dst => "dstaddr dstip ipdst destination",
        _ => "",
    }
}

/// For each role of a usage record, the position of the name that most likely means it.
pub fn guess_roles(names: &[&str]) -> Vec<(&'static str, Option<usize>)> {
    let header = Header { subject: Subject::Usage, fields: &BTreeMap::new(), preset: &[], prefix: "" };
    let position = |role| header.names(role).iter().find_map(|ours| names.iter().position(|n| simplify(n) == *ours));
    header.subject.roles().iter().map(|&role| (role.name(), position(role))).collect()
}

/// What to look for in a header.
pub(in crate::record) struct Header<'a> {
    pub subject: Subject,
    /// The user's names, by role. They replace all others.
    pub fields: &'a BTreeMap<String, String>,
    /// The layout's names.
    pub preset: &'a [(Role, &'static str)],
    /// What stands before the names, and has no column below it.
    pub prefix: &'a str,
}

impl Header<'_> {
    pub fn columns(&self, line: &[u8], separator: Separator) -> Result<Columns, HeaderError> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if !self.prefix.is_empty() && line.starts_with(b"#") && !line.starts_with(self.prefix.as_bytes()) {
            return Err(HeaderError::NotAHeader);
        }
        let mut error = HeaderError::NotAHeader;
        for separator in separator.candidates(line) {
            match self.split_by(line, separator) {
                Ok(columns) => return Ok(columns),
                Err(other) if error == HeaderError::NotAHeader => error = other,
                Err(_) => {}
            }
        }
        Err(error)
    }

    fn split_by(&self, line: &[u8], separator: Separator) -> Result<Columns, HeaderError> {
        let mut names = separator.split(line.strip_prefix(self.prefix.as_bytes()).unwrap_or(line));
        if separator == Separator::Spaces {
            names = self.join_words(names);
        }
        let simple: Vec<String> = names.iter().map(|name| simplify(name)).collect();
        let (mut roles, mut doubled) = (vec![None; names.len()], None);
        for &role in self.subject.roles() {
            let Some(name) = self.names(role).into_iter().find(|name| simple.contains(name)) else { continue };
            let mut positions = (0..names.len()).filter(|&position| simple[position] == name);
            roles[positions.next().expect("the name was found")] = Some(role);
            doubled = doubled.or(positions.next());
        }
        let has_numbers = names.iter().any(|name| name.parse::<u64>().is_ok());
        let found = roles.iter().flatten().count();
        // Between spaces, a title is easily taken for a row of names.
        let enough = if has_numbers || separator == Separator::Spaces { 2 } else { 1 };
        if found < enough || names.len() < 2 {
            return Err(HeaderError::NotAHeader);
        }
        if let Some(position) = doubled {
            return Err(HeaderError::Unusable(format!("the header has `{}` twice: rename one", names[position])));
        }
        let needed: &[Role] = match self.subject {
            Subject::Flow => &[Role::Src, Role::Dst, Role::Bytes],
            Subject::Usage | Subject::Session => &[Role::Subscriber, Role::UpBytes, Role::DownBytes],
        };
        let asked = self.subject.roles().iter().filter(|role| self.fields.contains_key(role.name()));
        if let Some(role) = needed.iter().chain(asked).find(|&&role| !roles.contains(&Some(role))) {
            let preset = self.preset.iter().find(|(ours, _)| ours == role && *role != Role::Subscriber);
            let usual = preset.map_or(role.name(), |(_, name)| name);
            let name = self.fields.get(role.name()).map_or(usual, String::as_str);
            return Err(HeaderError::Unusable(format!(
                "the header has no column `{name}`: rename one, name it under [input.fields], or give --columns"
            )));
        }
        Ok(Columns::from_header(line, names, &roles, separator))
    }

    fn names(&self, role: Role) -> Vec<String> {
        if let Some(name) = self.fields.get(role.name()) {
            return vec![simplify(name)];
        }
        let preset = self.preset.iter().filter(|(ours, _)| *ours == role).map(|(_, name)| *name);
        [role.name()].into_iter().chain(preset).chain(synonyms(role).split_whitespace()).map(simplify).collect()
    }

    /// `Up Bytes` is one name, even between spaces.
    fn join_words(&self, words: Vec<String>) -> Vec<String> {
        let known: Vec<String> = self.subject.roles().iter().flat_map(|&role| self.names(role)).collect();
        let mut names: Vec<String> = Vec::new();
        for word in words {
            match names.last_mut() {
                Some(last) if known.contains(&simplify(&format!("{last}{word}"))) => *last += &format!(" {word}"),
                _ => names.push(word),
            }
        }
        names
    }
}
