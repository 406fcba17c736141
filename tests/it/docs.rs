//! Takes the commands, configs and links out of the pages and help texts, and tries them.
//!
//! The tutorial, the feeds' recipes and the worked examples of `sum` show their results, and have tests of their own.

use std::fs;
use std::path::Path;

use clap::error::ErrorKind;
use rayon::prelude::*;

use crate::sum::{Desk, gzip};
use crate::support::*;

/// The fenced blocks of one language.
pub fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Each page's path in the project, and its text.
fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path().to_str().unwrap().to_owned());
    let paths = docs.filter(|path| path.ends_with(".md")).chain(["README.md".into(), "CHANGELOG.md".into()]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect::<String>().replace('\n', " ")
}

/// The words that call each command, from the top down.
fn commands(command: &clap::Command) -> Vec<String> {
    let below = command.get_subcommands().flat_map(commands).map(|words| format!("{} {words}", command.get_name()));
    [command.get_name().to_owned()].into_iter().chain(below).collect()
}

#[test]
fn every_config_loads() {
    let mut count = 0;
    for (_, page) in pages() {
        for config in blocks(&page, "toml") {
            let desk = Desk::new()
                .with("flowtally.toml", config)
                .with("subscribers.csv", blocks(&page, "csv").collect::<String>());
            desk.sh("flowtally check --offline -c flowtally.toml").succeeds();
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn every_call_and_flag_in_the_prose_exists() {
    let helps = commands(&flowtally::cli::command()).into_iter().map(|words| help(&words));
    let helps: String = helps.collect();
    // These describe other programs too.
    let ours = |(path, _): &(String, _)| !["docs/testing.md", "docs/benchmarks.md"].contains(&&**path);
    for (path, page) in pages().into_iter().filter(ours) {
        for code in prose(&page).split('`').skip(1).step_by(2) {
            if code.starts_with("flowtally ") {
                // Prose may leave out the argument that it is not about.
                let error = flowtally::cli::command().try_get_matches_from(code.split_whitespace()).err();
                assert!(error.is_none_or(|it| it.kind() == ErrorKind::MissingRequiredArgument), "{path}: {code}");
            } else if code.starts_with("--") {
                let flag = code.split(' ').next().unwrap();
                assert!(helps.split_whitespace().any(|word| word == flag), "{path}: {flag}");
            }
        }
    }
}

#[test]
fn every_link_leads_to_its_file_and_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let prose = prose(&page);
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone().into() } else { Path::new(&path).with_file_name(file) };
            assert!(target.exists(), "{path}: {link}");
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading), "{path}: {link}");
        }
    }
}

#[test]
fn every_command_in_the_pages_runs() {
    let pages = pages();
    let scripts = pages.iter().filter(|(path, _)| path != "docs/tutorial.md").flat_map(|(_, page)| blocks(page, "sh"));
    let ran: usize = Vec::from_iter(scripts).into_par_iter().map(follow).sum();
    assert!(ran > 20, "{ran}");
}

#[test]
fn every_help_has_examples_that_run() {
    commands(&flowtally::cli::command()).into_par_iter().for_each(|words| {
        let help = help(&words);
        let examples = help.split_once("\nExample").and_then(|(_, rest)| rest.split_once('\n')).unwrap_or_default().1;
        assert!(examples.contains(&words), "{words} has no example");
        assert_eq!(follow(examples), examples.lines().count());
    });
}

fn help(words: &str) -> String {
    run(flowtally().args(words.split(' ').skip(1)).arg("--help").env("COLUMNS", "200")).succeeds().stdout
}

/// Runs the lines that call flowtally or its API, and says how many there were. Only addresses and names are changed.
fn follow(script: &str) -> usize {
    let script = script.replace("\\\n", "").replace("cargo run --release --", "flowtally");
    let lines = script.lines().map(|line| line.split(" #").next().unwrap().trim());
    let lines: Vec<_> = lines.filter(|line| line.contains("flowtally ") || line.starts_with("curl ")).collect();
    if lines.is_empty() {
        return 0;
    }
    let site = Site::new(&script);
    lines.iter().for_each(|line| site.try_line(line));
    lines.len()
}

/// What the examples take for granted: a pipeline that has counted some records, its configs, and some logs.
struct Site {
    job: Job,
    desk: Desk,
}

impl Site {
    fn new(script: &str) -> Self {
        let windows = "window = [{ size = '1m' }, { size = 'month' }]\n";
        let job = Job::new(1).with(windows);
        job.produce(&[Record::new("13700000001", at("2026-03-15T10:00:00Z"), 7)]);
        let config = fs::read_to_string(job.config_path()).unwrap();
        let renamed = |name: &str| config.replace(&format!("\"{}\"", job.name), &format!("\"{}\"", unique(name)));
        let log = "1772323200000\t13700000001\t02-00-00-00-00-01\t192.0.2.1\t\t\t1\t2\t3\t4\t200\n";
        let desk = Desk::new()
            .with("flowtally.toml", &config)
            .with("old.toml", &config)
            .with("new.toml", renamed("new"))
            .with("other-cluster.toml", renamed("other"))
            .with("access.log", log)
            .with("access.log.gz", gzip(log))
            .with("logs/1", log)
            .with("phone_data.txt", "1\t13700000001\t192.0.2.1\t\t\t3\t4\t200\n");
        if ["totals", "audit", "explain", "state"].iter().any(|command| script.contains(command)) {
            job.catch_up();
        }
        if script.contains("state import") && !script.contains("state export") {
            desk.sh("flowtally state export state.bin -c old.toml").succeeds();
        }
        Self { job, desk }
    }

    fn try_line(&self, line: &str) {
        let Self { job, desk } = self;
        if let Some((_, path)) = line.split_once("localhost:9712") {
            let service = job.start(&[]);
            job.wait_committed(&service);
            return service.wait_until(line, || service.get(path.trim_end_matches('\'')).0 == 200);
        }
        let line =
            line.replace("localhost:9092", &job.kafka.brokers).replace("-t traffic", &format!("-t {}", job.input));
        let line = line.replace("tail -f", "cat") + if line.contains("example.com") { " --offline" } else { "" };
        let port = free_port();
        let start = |line: &str| {
            let mut shell = desk.shell(line);
            shell.env("HOME", desk.path("")).env("FLOWTALLY_CONFIG", "flowtally.toml");
            shell.env("FLOWTALLY_LISTEN", format!("127.0.0.1:{port}"));
            shell.envs(line.contains("sasl").then_some(("FLOWTALLY_X_SASL_PASSWORD", "typed")));
            Service::spawn(&mut shell, port)
        };
        // Without the shell in between, so that a signal reaches it.
        let start_endless = |flags: &str| start(&(line.replacen("flowtally", "exec \"$0\"", 1) + flags));
        if line == "flowtally demo" || (line.starts_with("flowtally run") && !line.contains("--until-end")) {
            let service = start_endless(&format!(" --listen 127.0.0.1:{port}"));
            service.wait_ready();
            service.stop();
        } else if line.starts_with("flowtally generate") && !line.contains("--records") {
            let generator = start_endless("");
            generator.wait_until("records", || job.kafka.offsets(&job.input)[0].1 > 10);
        } else {
            let finished = start(&line).wait();
            assert_eq!(finished.code, Some(0), "{line}: {}{}", finished.stdout, finished.stderr);
        }
    }
}
