//! A Kafka partition as a `read_committed` reader sees it.

use flowtally::engine::Offset;

#[derive(Clone)]
pub struct Log<T> {
    /// Records below this are deleted.
    pub oldest: Offset,
    /// `None` is a transaction's marker, or a record of one that was aborted.
    entries: Vec<Option<T>>,
    /// The records of open transactions, by producer.
    open: Vec<(u16, Offset)>,
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self { oldest: 0, entries: Vec::new(), open: Vec::new() }
    }
}

impl<T> Log<T> {
    pub fn append(&mut self, record: T) {
        self.entries.push(Some(record));
    }

    pub fn append_marker(&mut self) {
        self.entries.push(None);
    }

    pub fn append_open(&mut self, producer: u16, record: T) {
        self.open.push((producer, self.entries.len() as Offset));
        self.append(record);
    }

    /// Ends the producer's transaction, and returns the offset of its last record here.
    pub fn end_transaction(&mut self, producer: u16, commits: bool) -> Option<Offset> {
        let mut last = None;
        for (_, offset) in self.open.extract_if(.., |(owner, _)| *owner == producer) {
            self.entries[offset as usize].take_if(|_| !commits);
            last = Some(offset);
        }
        last.inspect(|_| self.append_marker())
    }

    /// The last stable offset.
    pub fn end(&self) -> Offset {
        self.open.first().map_or(self.entries.len() as Offset, |(_, offset)| *offset)
    }

    pub fn read(&self, from: Offset, to: Offset) -> impl Iterator<Item = (Offset, &T)> {
        assert!(from >= self.oldest, "offset {from} was deleted while it was still needed");
        let entries = &self.entries[from as usize..to.min(self.end()) as usize];
        (from..).zip(entries).filter_map(|(offset, entry)| Some((offset, entry.as_ref()?)))
    }

    /// Even if it was deleted since.
    pub fn get(&self, offset: Offset) -> &T {
        self.entries[offset as usize].as_ref().unwrap()
    }

    pub fn all(&self) -> impl Iterator<Item = (Offset, &T)> {
        self.read(self.oldest, Offset::MAX)
    }
}
