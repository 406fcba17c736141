//! Keeps imports running one way, and the core free of I/O and clocks, so that it can be simulated.

use std::path::Path;

/// A folder of `src/` may use only those in earlier rows.
const LAYERS: [&[&str]; 8] = [
    &["record"],
    &["engine"],
    &["config", "checkpoint", "report", "traffic"],
    &["kafka"],
    &["service", "files"],
    &["http", "proof", "check"],
    &["cli"],
    &["lib", "main"],
];

const PURE: [&str; 3] = ["record", "engine", "checkpoint"];

/// Names that lead to files, sockets, threads, clocks, the environment or a terminal.
const IMPURE: &str = "fs File env process thread stdin stdout stderr print println eprint eprintln dbg Instant \
    SystemTime TcpStream TcpListener UdpSocket rdkafka tokio tracing crossbeam_channel";

/// Each line of code outside tests: its folder, where it stands, and its text.
fn code() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut lines = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let parts: Vec<_> = path.strip_prefix(&root).unwrap().with_extension("").iter().map(|p| p.to_owned()).collect();
        if path.extension().is_none_or(|extension| extension != "rs") || parts.iter().any(|part| part == "tests") {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        for (number, line) in (1..).zip(text.lines()).take_while(|(_, line)| *line != "mod tests {") {
            let code = line.split("//").next().unwrap().split('"').step_by(2).collect();
            lines.push((parts[0].to_string_lossy().into(), format!("{}:{number}", path.display()), code));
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
