//! Settings before validation: values that know their place, and the ways to read them.
//!
//! This is not serde's job because its errors quote the value, secret or not, and know no flag or variable.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Error, Result, keys};

pub struct Node {
    /// As errors begin: `flowtally.toml, line 3`, `--layout` or `FLOWTALLY_LAYOUT`.
    pub place: String,
    /// In a list, the list's key.
    pub key: String,
    pub value: Value,
}

pub enum Value {
    Text(String),
    /// A number or a boolean, without `_` and in decimal.
    Literal(String),
    List(Vec<Node>),
    Table(Vec<Node>),
}

/// A table whose keys are known to be valid. One that is absent is empty.
#[derive(Clone, Copy, Default)]
pub struct Table<'a>(&'a [Node]);

impl Node {
    pub fn new(place: impl Display, key: &str, value: Value) -> Self {
        Self { place: place.to_string(), key: key.into(), value }
    }

    pub fn from_toml(file: &str, text: &str) -> Result<Self> {
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let place = |at: usize| format!("{file}, line {}", line_ends.partition_point(|&end| end < at) + 1);
        let root = DeTable::parse(text).map_err(|error| {
            let place = error.span().map_or(file.into(), |span| place(span.start));
            Error::new(place, format!("{}; write TOML, as in `key = \"text\"`, each key once", error.message()))
        })?;
        Ok(Self::convert("", &Spanned::new(root.span(), DeValue::Table(root.into_inner())), &place))
    }

    fn convert(key: &str, toml: &Spanned<DeValue>, place: &dyn Fn(usize) -> String) -> Self {
        let value = match toml.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Integer(n) if n.radix() == 10 => Value::Literal(n.as_str().into()),
            DeValue::Integer(n) => Value::Literal(
                i128::from_str_radix(n.as_str(), n.radix()).map_or_else(|_| n.to_string(), |n| n.to_string()),
            ),
            DeValue::Float(number) => Value::Literal(number.to_string()),
            DeValue::Boolean(yes) => Value::Literal(yes.to_string()),
            DeValue::Array(items) => Value::List(items.iter().map(|item| Self::convert(key, item, place)).collect()),
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                Value::Table(entries.iter().map(|(key, value)| Self::convert(key.get_ref(), value, place)).collect())
            }
        };
        Self::new(place(toml.span().start), key, value)
    }

    /// The entries of the table at `path`, which is made if it is missing.
    pub fn entries_at(&mut self, path: &[&str]) -> Result<&mut Vec<Node>> {
        self.entries()?;
        let Value::Table(entries) = &mut self.value else { unreachable!("`entries` has passed") };
        let [key, rest @ ..] = path else { return Ok(entries) };
        let found = entries.iter().position(|entry| entry.key == *key).unwrap_or_else(|| {
            entries.push(Self::new(&self.place, key, Value::Table(Vec::new())));
            entries.len() - 1
        });
        entries[found].entries_at(rest)
    }

    pub fn error(&self, message: impl Display) -> Error {
        Error::new(&self.place, message)
    }

    /// Numbers and booleans count as text too, as flags and variables have nothing else.
    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) | Value::Literal(text) => Ok(text),
            _ => Err(self.error(format!("{0} takes a single value; write {0} = \"...\"", self.key))),
        }
    }

    pub fn parsed<T, E: Display>(&self, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
        parse(self.text()?).map_err(|why| self.error(why))
    }

    pub fn number<T: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<T>) -> Result<T> {
        let (text, key, min, max) = (self.text()?, &self.key, range.start(), range.end());
        let number = text.trim().parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| self.error(format!("{key} is {text:?}; write a whole number from {min} to {max}")))
    }

    pub fn boolean(&self) -> Result<bool> {
        self.choice(&[("true", true), ("false", false)])
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|choice| choice.1).ok_or_else(
            || {
                let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
                self.error(format!("{} is {text:?}; write one of {}", self.key, names.join(", ")))
            },
        )
    }

    /// A single value is a list of one.
    pub fn list(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.list().iter().map(|item| item.text().map(Into::into)).collect()
    }

    /// For a table whose keys the user chooses.
    pub fn entries(&self) -> Result<&[Node]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.error(format!("{0} is a table; put its keys below a line such as [{0}]", self.key))),
        }
    }

    /// For a table whose keys are fixed.
    pub fn table(&self) -> Result<Table<'_>> {
        let entries = self.entries()?;
        entries.iter().try_for_each(|entry| keys::check(&self.key, &entry.key).map_err(|why| entry.error(why)))?;
        Ok(Table(entries))
    }
}

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.0.iter().find(|entry| entry.key == key)
    }

    pub fn read<T>(self, key: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn section(self, key: &str) -> Result<Self> {
        Ok(self.read(key, Node::table)?.unwrap_or_default())
    }

    pub fn list(self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::list)
    }

    /// The value of `key` in `section`, to blame for a clash.
    pub fn find(self, section: &str, key: &str) -> Option<&'a Node> {
        Self(self.get(section)?.entries().ok()?).get(key)
    }
}
