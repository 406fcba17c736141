//! Finds the files that a call names, and opens each as UTF-8 text.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;
use walkdir::{DirEntry, WalkDir};

use super::copies::without_copies;
use crate::report::printable;

/// A file, or standard input.
#[derive(Debug)]
pub struct Input {
    pub path: Option<PathBuf>,
    /// Unknown for a pipe.
    pub size: Option<u64>,
}

/// An open [`Input`].
pub struct Text {
    pub reader: Box<dyn Read + Send>,
    /// The file again, if its bytes are the text itself, so that threads can read it side by side.
    pub plain: Option<File>,
}

impl Input {
    /// Folders give their files, by name, at any depth. `-`, or no path at all, is standard input.
    pub fn list(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let (mut inputs, mut seen) = (Vec::<Self>::new(), BTreeSet::new());
        for path in paths.iter().map(PathBuf::as_path).chain(paths.is_empty().then_some(Path::new("-"))) {
            if path == Path::new("-") {
                if inputs.iter().all(|input| input.path.is_some()) {
                    inputs.push(Self { path: None, size: None });
                }
                continue;
            }
            let mut is_empty = true;
            for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data) {
                let entry = entry.map_err(|error| unreadable(error, path))?;
                let metadata = entry.metadata().map_err(|error| unreadable(error, path))?;
                // An open file that has been deleted has none.
                let real_path = fs::canonicalize(entry.path()).unwrap_or_else(|_| entry.path().into());
                // A pipe is read if it is named, as `<(command)` does, but not if it only lies in a folder.
                if metadata.is_file() && !seen.insert(real_path) {
                    tracing::info!(
                        "{} is among the inputs twice; reading it once",
                        printable(&entry.path().to_string_lossy())
                    );
                    is_empty = false;
                } else if metadata.is_file() || (entry.depth() == 0 && !metadata.is_dir()) {
                    is_empty = false;
                    inputs.push(Self {
                        size: metadata.is_file().then_some(metadata.len()),
                        path: Some(entry.into_path()),
                    });
                }
            }
            if is_empty {
                tracing::warn!("the folder {} has no files to read", path.display());
            }
        }
        without_copies(inputs)
    }

    /// Whether this is the file at `path`, under whatever name.
    pub fn is(&self, path: &Path) -> bool {
        let identity =
            |path| fs::metadata(path).ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
        identity(path)
            .is_some_and(|theirs| identity(self.path.as_deref().unwrap_or("/dev/stdin".as_ref())) == Some(theirs))
    }

    /// Compression and UTF-16 are known by their first bytes, not by the name.
    pub fn open(&self, progress: &ProgressBar) -> Result<Text> {
        let file = self.path.as_ref().map(File::open).transpose().context("cannot open it")?;
        let mut raw: Box<dyn Read + Send> = match &file {
            Some(file) => Box::new(progress.wrap_read(file.try_clone()?)),
            None => Box::new(progress.wrap_read(io::stdin())),
        };
        let mut magic = Vec::new();
        raw.by_ref().take(4).read_to_end(&mut magic).context("cannot read it")?;
        let raw = Cursor::new(magic.clone()).chain(raw);
        let (bytes, is_plain): (Box<dyn Read + Send>, _) = match *magic {
            [0x1f, 0x8b, ..] => (Box::new(Archive(MultiGzDecoder::new(raw))), false),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                (Box::new(Archive(zstd::Decoder::new(raw)?)), false)
            }
            [b'P', b'K', 3, 4] => bail!("this is a zip archive or a workbook; unpack it, or save it as CSV"),
            [0xfd, b'7', b'z', b'X'] => bail!("this is an xz archive; pipe it through xzcat"),
            [b'B', b'Z', b'h', b'1'..=b'9'] => bail!("this is a bzip2 archive; pipe it through bzcat"),
            // No UTF-8 starts like UTF-16's byte order mark.
            _ => (Box::new(raw), magic.first().is_some_and(|&byte| byte < 0xfe)),
        };
        Ok(Text {
            reader: Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes)),
            plain: file.filter(|_| is_plain && self.size.is_some()),
        })
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => f.write_str(&printable(&path.to_string_lossy())),
            None => f.write_str("standard input"),
        }
    }
}

/// Hadoop's rule: within a folder, names that start with `_` or `.` are bookkeeping.
fn is_data(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_marker = name == "_SUCCESS" || name.ends_with(".crc");
    let is_hidden = name.starts_with(['_', '.']);
    if entry.depth() > 0 && is_hidden && !is_marker {
        tracing::info!("left out {}; name it to have it read", printable(&entry.path().to_string_lossy()));
    }
    entry.depth() == 0 || !(is_marker || is_hidden)
}

fn unreadable(error: walkdir::Error, root: &Path) -> anyhow::Error {
    match error.io_error() {
        Some(cause) => anyhow::anyhow!("cannot read {}: {cause}", error.path().unwrap_or(root).display()),
        None => error.into(),
    }
}

/// Says what a decoder's error means.
struct Archive<R>(R);

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            io::Error::new(error.kind(), format!("the archive is cut short or corrupt ({error}); get a whole copy"))
        })
    }
}
