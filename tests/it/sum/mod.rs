//! `flowtally sum`, through the binary.

mod faults;
mod inputs;
mod jobs;
pub mod tools;
mod totals;

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::*;

/// A folder to run in.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A shell command in which `flowtally`, and `$0`, is the binary under test.
    pub fn shell(&self, script: &str) -> Command {
        let (mut shell, binary) = (Command::new("bash"), flowtally());
        binary.get_envs().for_each(|(name, _)| _ = shell.env_remove(name));
        shell.args(["-o", "pipefail", "-c", &format!("flowtally() {{ \"$0\" \"$@\"; }}; {script}")]);
        shell.arg(binary.get_program()).current_dir(self.0.path()).stdin(Stdio::null());
        shell
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        run(&mut self.shell(script))
    }
}

/// `sum` on one file, `in`.
#[track_caller]
fn sum(content: impl AsRef<[u8]>, flags: &str) -> Finished {
    Desk::new().with("in", content).sh(&format!("flowtally sum in {flags}"))
}

/// Rows, written with spaces between cells.
fn tsv(rows: &[&str]) -> String {
    rows.iter().map(|row| row.replace(' ', "\t") + "\n").collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
