//! Both kinds of blocks against a naive split into lines.

use std::io::{Read, Write};

use indicatif::ProgressBar;

use super::*;

/// Reads in pieces of random size, as a pipe does.
struct Pipe(io::Cursor<Vec<u8>>, fastrand::Rng);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.1.usize(1..=buffer.len());
        self.0.read(&mut buffer[..size])
    }
}

/// Lines that are too long count as equal.
fn naive(text: &[u8]) -> Vec<Vec<u8>> {
    let text = str::from_utf8(text).unwrap().replace("\r\n", "\n").replace('\r', "\n");
    text.lines().map(|line| line[..line.len().min(MAX_LINE + 1)].into()).collect()
}

fn all_lines(blocks: Blocks) -> Vec<Vec<u8>> {
    let (mut buffer, mut all) = (Buffer::default(), Vec::new());
    while let Some(block) = blocks.next(&mut buffer).unwrap() {
        assert!(block.text.len() < 2 * MAX_LINE + BLOCK);
        all.extend(naive(block.text));
    }
    all
}

#[test]
fn blocks_hold_every_line_once_whatever_its_length() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = Vec::new();
        for _ in 0..random.usize(..12) {
            let to_boundary = BLOCK - text.len() % BLOCK;
            let near = [2, 2, 100, SLACK, to_boundary, to_boundary, BLOCK, MAX_LINE, 3 * MAX_LINE][random.usize(..9)];
            let byte = random.choice(*b"abc\"").unwrap();
            text.resize(text.len() + (near + random.usize(..4)).saturating_sub(2), byte);
            text.extend(random.choice(["\n", "\r\n", "\r"]).unwrap().bytes());
        }
        text.truncate(text.len().saturating_sub(random.usize(..2)));

        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&text).unwrap();
        let ranges = Ranges::new(file, text.len() as u64, ProgressBar::hidden());
        assert!(all_lines(Blocks::Ranges(ranges)) == naive(&text), "seed {seed}");

        let mut stream = Stream::new(Box::new(Pipe(io::Cursor::new(text.clone()), random.fork())), random.bool());
        stream.peek(|head| !head.is_empty()).unwrap();
        stream.breaks = random.choice([Breaks::All, Breaks::Unquoted, Breaks::Unframed, Breaks::Entries]).unwrap();
        assert!(all_lines(Blocks::Stream(stream.into())) == naive(&text), "seed {seed}");
    }
}

#[test]
fn the_line_after_a_long_one_is_kept_when_a_read_ends_with_its_carriage_return() {
    for length in [TOO_LONG + SLACK - 1, 3 * MAX_LINE] {
        for rest in ["next\rlast\r", "\nnext\r\nlast"] {
            let long = "a".repeat(length) + "\r";
            let expected = naive(format!("{long}{rest}").as_bytes());
            let stream = Stream::new(Box::new(io::Cursor::new(long).chain(rest.as_bytes())), false);
            assert!(all_lines(Blocks::Stream(stream.into())) == expected, "{length} and {rest:?}");
        }
    }
}
