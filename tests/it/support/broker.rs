//! Brokers of a test's own, to configure or to kill. `scripts/kafka` does the work.

use std::process::Command;

use super::{Kafka, free_ports};

/// One broker or a cluster of three, removed on drop.
pub struct Broker {
    ports: Vec<u16>,
}

impl Broker {
    /// Starts one broker with extra `key=value` properties.
    pub fn start(properties: &[&str]) -> Self {
        Self::start_at(free_ports(2), properties)
    }

    /// For properties that name listeners: the plain one takes `port` and the controller `port + 1`.
    pub fn start_at(port: u16, properties: &[&str]) -> Self {
        Self { ports: vec![port] }.created("start", properties)
    }

    /// Starts one broker of an older release.
    pub fn of_release(version: &str) -> Self {
        let broker = Self { ports: vec![free_ports(2)] };
        broker.as_release(version, "start");
        broker
    }

    /// Stops a lone broker, and starts a newer release on its data.
    pub fn upgrade(&self, version: &str) {
        script(&["stop", &self.port(1).to_string()]);
        self.as_release(version, "resume");
    }

    fn as_release(&self, version: &str, how: &str) {
        for args in [&["fetch"][..], &[how, &self.port(1).to_string()]] {
            output(Command::new(SCRIPT).args(args).env("KAFKA_VERSION", version));
        }
        self.kafka().wait_for_brokers(1);
    }

    /// Starts nodes 1, 2 and 3, which keep three copies of every topic.
    pub fn cluster(properties: &[&str]) -> Self {
        let port = free_ports(6);
        Self { ports: vec![port, port + 2, port + 4] }.created("cluster", properties)
    }

    fn created(self, how: &str, properties: &[&str]) -> Self {
        script(&[&[how, &self.ports[0].to_string()], properties].concat());
        self.kafka().wait_for_brokers(self.ports.len());
        self
    }

    pub fn kafka(&self) -> Kafka {
        Kafka::at(&self.ports.iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(","))
    }

    /// A lone broker is node 1.
    pub fn port(&self, node: i32) -> u16 {
        self.ports[node as usize - 1]
    }

    /// Sends SIGKILL.
    pub fn kill(&self, node: i32) {
        script(&["kill", &self.port(node).to_string()]);
    }

    /// Starts a killed node again, with its data.
    pub fn resume(&self, node: i32) {
        script(&["resume", &self.port(node).to_string()]);
        self.kafka().wait_for_brokers(self.ports.len());
    }

    /// Runs one of Kafka's own tools, such as `AclCommand`, and gives its output.
    pub fn tool(&self, class: &str, args: &[&str]) -> String {
        script(&[&["tool", class, "--bootstrap-server", &self.kafka().brokers], args].concat())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let _ = Command::new(SCRIPT).arg("remove").args(self.ports.iter().map(u16::to_string)).status();
    }
}

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka");

fn script(args: &[&str]) -> String {
    output(Command::new(SCRIPT).args(args))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command:?} failed: {stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.into_owned()
}
