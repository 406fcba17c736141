//! One deployment of flowtally: a unique name, an input topic, a config file, and what it has published.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use toml::{Table, Value};

use super::naive::{Window, assert_same, totals};
use super::{Finished, Kafka, Message, Record, Row, Service, Usage, flowtally, run, unique};

pub struct Job {
    pub kafka: Kafka,
    pub name: String,
    /// The input topic.
    pub input: String,
    /// Holds the config file, and is where commands run.
    pub folder: TempDir,
}

impl Job {
    /// A job on the shared broker, whose input has this many partitions.
    pub fn new(partitions: i32) -> Self {
        Self::on(&Kafka::shared(), partitions)
    }

    pub fn on(kafka: &Kafka, partitions: i32) -> Self {
        let name = unique("job");
        let job = Self { kafka: kafka.clone(), input: format!("{name}-in"), name, folder: TempDir::new().unwrap() };
        kafka.create_topic(&job.input, partitions, &[]);
        job.configure("");
        job
    }

    /// Like [`Self::configure`], for chaining.
    pub fn with(self, config: &str) -> Self {
        self.configure(config);
        self
    }

    /// Writes the config file anew: `config` laid over the name, broker and topic.
    ///
    /// The short session lets a restart take over from a killed instance quickly.
    pub fn configure(&self, config: &str) {
        let Self { name, input, kafka: Kafka { brokers }, .. } = self;
        let base = format!(
            r#"name = "{name}"
            input.topics = ["{input}"]
            kafka.brokers = "{brokers}"
            kafka.properties = {{ "session.timeout.ms" = "1500", "heartbeat.interval.ms" = "200" }}"#
        );
        let mut table = base.parse().unwrap();
        overlay(&mut table, config.parse().unwrap());
        std::fs::write(self.config_path(), table.to_string()).unwrap();
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder.path().join("flowtally.toml")
    }

    /// One of the job's own topics: `results`, `rejects`, `state` or `exchange`.
    pub fn topic(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.name)
    }

    /// Writes the records as JSON to the partitions in turn.
    pub fn produce(&self, records: &[Record]) {
        self.kafka.produce(&self.input, records.iter().map(Record::json));
    }

    pub fn produce_to(&self, partition: i32, records: &[Record]) {
        let writer = self.kafka.writer(&[]);
        records.iter().for_each(|record| writer.send(&self.input, partition, record.json()));
        writer.flush();
    }

    /// `flowtally ARGS -c CONFIG`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = flowtally();
        command.args(args).arg("-c").arg(self.config_path()).current_dir(&self.folder);
        command
    }

    /// Runs any command but `run` to its end.
    #[track_caller]
    pub fn call(&self, args: &[&str]) -> Finished {
        run(&mut self.command(args))
    }

    /// Starts `flowtally run FLAGS`.
    pub fn start(&self, flags: &[&str]) -> Service {
        Service::start(self.command(&["run"]).args(flags))
    }

    /// Counts all input. Windows close only as the clocks decide.
    #[track_caller]
    pub fn catch_up(&self) -> Finished {
        self.start(&["--until-end"]).wait().succeeds()
    }

    /// Counts all input and publishes every window.
    #[track_caller]
    pub fn finish(&self) -> Finished {
        self.start(&["--until-end", "--close-windows"]).wait().succeeds()
    }

    /// How many input offsets are committed.
    pub fn committed(&self) -> i64 {
        self.kafka.committed(&self.name, &self.input)
    }

    /// Waits until all input written so far is committed.
    #[track_caller]
    pub fn wait_committed(&self, service: &Service) {
        let end: i64 = self.kafka.offsets(&self.input).iter().map(|(_, end)| end).sum();
        service.wait_until("all input to be committed", || self.committed() >= end);
    }

    /// Waits until more input is committed than now.
    #[track_caller]
    pub fn wait_progress(&self, service: &Service) {
        let before = self.committed();
        service.wait_until("a commit", || self.committed() > before);
    }

    /// Publishes all windows, then asserts that the default window's rows and the running sums are those of `records`.
    #[track_caller]
    pub fn finish_and_check(&self, records: &[Record]) -> Vec<Row> {
        self.finish();
        let rows = self.rows();
        Window::DEFAULT.check(&rows, records);
        assert_same("running sums", &self.totals(), &totals(records));
        rows
    }

    pub fn rows(&self) -> Vec<Row> {
        Row::parse_all(&self.kafka.read(&self.topic("results")))
    }

    pub fn rows_of(&self, kind: &str) -> Vec<Row> {
        self.rows().into_iter().filter(|row| row.kind == kind).collect()
    }

    /// Waits for at least `count` rows of a kind, and gives all of that kind.
    #[track_caller]
    pub fn wait_for_rows(&self, service: &Service, kind: &str, count: usize) -> Vec<Row> {
        service.wait_ready();
        service.wait_for(&format!("{count} {kind} rows"), || Some(self.rows_of(kind)).filter(|r| r.len() >= count))
    }

    pub fn rejects(&self) -> Vec<Message> {
        self.kafka.read(&self.topic("rejects"))
    }

    /// The running sums, as `flowtally totals` gives them.
    #[track_caller]
    pub fn totals(&self) -> BTreeMap<String, Usage> {
        let fields = "subscriber,up_bytes,down_bytes,total_bytes,up_packets,down_packets,records";
        let output = self.call(&["totals", "--format", "json", "--fields", fields]).succeeds().stdout;
        let rows = output.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        rows.map(|row| (row["subscriber"].as_str().unwrap().to_owned(), Usage::from_json(&row))).collect()
    }
}

fn overlay(base: &mut Table, top: Table) {
    for (key, value) in top {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(top)) => overlay(base, top),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
