//! Sends an input's messages from a bookmark on, and keeps the bookmark true at every moment.
//!
//! When a broker fails, nobody knows which of the unconfirmed messages it has stored. The next send therefore reads
//! the topic from where it ended before those, and sends only the ones that it does not find.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::bookmark::Bookmark;
use super::topic::{Batch, Message, Topic};
use crate::cli::WrongCall;

/// How often the bookmark moves, which bounds the messages in doubt.
const EVERY: Duration = Duration::from_secs(1);

pub struct Delivery {
    topic: Topic,
    bookmark: Arc<Mutex<Bookmark>>,
    stage: Stage,
    /// How many of the input's messages have come, and their checksum.
    seen: u64,
    checksum: crc32fast::Hasher,
    moved: Instant,
}

enum Stage {
    /// Passing over the messages that are confirmed.
    Skipping,
    /// Collecting the keys and values of those in doubt.
    Collecting(Vec<(Option<Vec<u8>>, Vec<u8>)>),
    Sending,
}

impl Delivery {
    pub fn new(topic: Topic, mut from: Bookmark) -> Result<Self> {
        if from.in_doubt == 0 {
            from.ends = topic.ends()?;
        }
        let (bookmark, checksum) = (Arc::new(Mutex::new(from)), crc32fast::Hasher::new());
        Ok(Self { topic, bookmark, stage: Stage::Skipping, seen: 0, checksum, moved: Instant::now() })
    }

    pub fn bookmark(&self) -> Arc<Mutex<Bookmark>> {
        self.bookmark.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Bookmark> {
        self.bookmark.lock().expect("no thread panics")
    }

    pub fn send(&mut self, batch: &Batch) -> Result<()> {
        let (messages, from) = (batch.messages(), self.lock().clone());
        let mut rest = &messages[..];
        if let Stage::Skipping = self.stage {
            self.take(&mut rest, from.confirmed);
            if self.seen < from.confirmed {
                return Ok(());
            }
            if self.checksum.clone().finalize() != from.checksum {
                return Err(other_input());
            }
            self.stage = Stage::Collecting(Vec::new());
        }
        if let Stage::Collecting(_) = self.stage {
            let until = from.confirmed.saturating_add(from.in_doubt);
            let taken = self.take(&mut rest, until);
            let Stage::Collecting(doubtful) = &mut self.stage else { unreachable!("taking changes no stage") };
            doubtful.extend(taken.iter().map(|message| (message.key.map(Vec::from), message.value.into())));
            if self.seen < until {
                return Ok(());
            }
            let doubtful = std::mem::take(doubtful);
            self.send_missing(&doubtful, &from)?;
        }
        let taken = self.take(&mut rest, u64::MAX);
        self.lock().in_doubt = self.seen - from.confirmed;
        self.topic.send(taken)
    }

    /// Takes messages off `rest` until this many of the input have come.
    fn take<'a>(&mut self, rest: &mut &'a [Message<'a>], until: u64) -> &'a [Message<'a>] {
        let taken;
        (taken, *rest) = rest.split_at((until - self.seen).min(rest.len() as u64) as usize);
        taken.iter().for_each(|message| self.checksum.update(message.value));
        self.seen += taken.len() as u64;
        taken
    }

    /// Equal messages are told apart only by how many there are.
    fn send_missing(&mut self, doubtful: &[(Option<Vec<u8>>, Vec<u8>)], from: &Bookmark) -> Result<()> {
        let mut arrived: HashMap<&[u8], u64> = doubtful.iter().map(|(_, value)| (&value[..], 0)).collect();
        if !doubtful.is_empty() {
            let count = |value: &[u8]| arrived.get_mut(value).into_iter().for_each(|count| *count += 1);
            self.topic.read_since(&from.ends, count).context("cannot see which records have arrived")?;
        }
        let mut missing = Vec::new();
        for (key, value) in doubtful {
            match arrived.get_mut(&value[..]) {
                Some(count @ 1..) => *count -= 1,
                _ => missing.push(Message { key: key.as_deref(), value }),
            }
        }
        self.topic.send(&missing)?;
        self.stage = Stage::Sending;
        Ok(())
    }

    /// If it is time to. A broker that does not answer leaves it where it is, and may yet come back.
    pub fn move_bookmark(&mut self) {
        if self.moved.elapsed() < EVERY || !matches!(self.stage, Stage::Sending) || self.lock().in_doubt == 0 {
            return;
        }
        if let Ok(ends) = self.topic.flush().and_then(|()| self.topic.ends()) {
            *self.lock() = Bookmark { ends, ..self.all_confirmed() };
        }
        self.moved = Instant::now();
    }

    fn all_confirmed(&self) -> Bookmark {
        Bookmark { confirmed: self.seen, checksum: self.checksum.clone().finalize(), ..Bookmark::default() }
    }

    pub fn end_of_input(&mut self) -> Result<()> {
        self.send(&Batch::default())?;
        if matches!(self.stage, Stage::Sending) { Ok(()) } else { Err(other_input()) }
    }

    /// Waits for the broker. Unless all went well, it says how to go on.
    pub fn finish(self, sent: Result<()>) -> Result<()> {
        let flushed = self.topic.flush();
        // After a refused batch, the outbox has only a part of what was seen.
        let is_all_handed_over = sent.as_ref().err().is_none_or(|error| !error.is::<crate::kafka::Error>());
        if flushed.is_ok() && is_all_handed_over && matches!(self.stage, Stage::Sending) {
            *self.lock() = self.all_confirmed();
        }
        match sent.and(flushed.map_err(Into::into)) {
            Ok(()) => self.topic.finish(),
            Err(error) => {
                let bookmark = self.lock();
                if (bookmark.confirmed, bookmark.in_doubt) != (0, 0) && !error.is::<WrongCall>() {
                    bookmark.tell();
                } else if self.seen == 0 {
                    tracing::warn!("nothing was sent");
                }
                Err(error)
            }
        }
    }
}

fn other_input() -> anyhow::Error {
    let why = "the input does not start with the records that --resume stands for, and nothing was sent: give the \
               same files and settings as the interrupted call had";
    WrongCall(why.into()).into()
}
