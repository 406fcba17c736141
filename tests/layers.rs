//! Keeps the shape of `src/`: imports run one way, the core has no I/O or clock, and each file says what it is for.

use std::path::PathBuf;

/// A folder of `src/` may use only those in earlier rows.
const LAYERS: [&[&str]; 9] = [
    &["record"],
    &["format"],
    &["engine"],
    &["config", "checkpoint", "report", "traffic"],
    &["kafka"],
    &["service", "files"],
    &["http", "proof", "check"],
    &["cli"],
    &["lib", "main"],
];

const PURE: [&str; 4] = ["record", "format", "engine", "checkpoint"];

/// Names that lead to files, sockets, threads, clocks, the environment or a terminal.
const IMPURE: &str = "fs File env process thread stdin stdout stderr print println eprint eprintln dbg Instant \
    SystemTime TcpStream TcpListener UdpSocket rdkafka tokio tracing crossbeam_channel";

/// Each Rust file's path below `src/`, and its text.
fn files() -> Vec<(PathBuf, String)> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    sources.map(|path| (path.strip_prefix(&root).unwrap().into(), std::fs::read_to_string(&path).unwrap())).collect()
}

/// Each line of code outside tests: its folder, where it stands, and its text without strings or comments.
fn code() -> Vec<(String, String, String)> {
    let mut lines = Vec::new();
    for (path, text) in files() {
        let parts: Vec<String> = path.with_extension("").iter().map(|part| part.to_string_lossy().into()).collect();
        if parts.iter().any(|part| part == "tests") {
            continue;
        }
        for (number, line) in (1..).zip(text.lines()).take_while(|(_, line)| *line != "mod tests {") {
            let unquoted: String = line.replace("'\"'", "").split('"').step_by(2).collect();
            let code = unquoted.split("//").next().unwrap().into();
            lines.push((parts[0].clone(), format!("src/{}:{number}", path.display()), code));
        }
    }
    assert!(lines.len() > 1000);
    lines
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[test]
fn imports_run_one_way() {
    let layer = |name: &str| LAYERS.iter().position(|row| row.contains(&name));
    for (folder, place, line) in code() {
        let own = layer(&folder).unwrap_or_else(|| panic!("give {folder} its place in LAYERS"));
        for used in line.split("crate::").skip(1).filter_map(|path| words(path).next()) {
            assert!(!used.is_empty(), "{place}: write one `use crate::` for each folder");
            assert!(used == folder || layer(used) < Some(own), "{place}: {folder} must not use {used}");
        }
    }
}

#[test]
fn the_core_has_no_io_and_no_clock() {
    for (_, place, line) in code().into_iter().filter(|(folder, ..)| PURE.contains(&&**folder)) {
        let found = words(&line).find(|word| IMPURE.split_whitespace().any(|impure| impure == *word));
        let found = found.or(["::now(", "TimeZone::system"].into_iter().find(|call| line.contains(call)));
        assert_eq!(found, None, "{place}: pass what it gives in as an argument");
    }
}

#[test]
fn each_file_starts_by_saying_its_job() {
    let bare: Vec<_> =
        files().into_iter().filter(|(_, text)| !text.starts_with("//! ")).map(|(path, _)| path).collect();
    assert!(bare.is_empty(), "give these a `//!` header: {bare:?}");
}
