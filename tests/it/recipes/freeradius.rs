//! FreeRADIUS, from radclient's requests through the recipe's module and script to the topic.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::nas::{self, Report, traffic};
use super::{Recipe, replace};
use crate::support::naive::{assert_same, totals};
use crate::support::*;

pub const MODULE: &str = include_str!("../../../config/freeradius/flowtally");
const UNIT: &str = include_str!("../../../config/freeradius/flowtally-ship.service");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/freeradius/flowtally-ship");
pub const ZONE: &str = "Europe/Berlin";

/// A server's config and logs. Debian's own config is for root's eyes only, so this has just what accounting needs.
pub struct Site {
    folder: TempDir,
    port: u16,
}

impl Site {
    pub fn new(module: &str) -> Self {
        let site = Self { folder: TempDir::new().unwrap(), port: free_port() };
        let (folder, port) = (site.folder.path().display(), site.port);
        let sections = Recipe::named("FreeRADIUS").block("unlang");
        let config = format!(
            "logdir = {folder}
            run_dir = {folder}
            client nas {{
                ipaddr = 127.0.0.1
                secret = testing
            }}
            modules {{
                preprocess {{
                }}
                {module}
            }}
            server default {{
                listen {{
                    type = acct
                    ipaddr = 127.0.0.1
                    port = {port}
                }}
                {sections}
            }}\n"
        );
        fs::write(site.folder.path().join("radiusd.conf"), config).unwrap();
        site
    }

    fn spool(&self) -> PathBuf {
        self.folder.path().join("flowtally")
    }

    pub fn start(&self) -> Service {
        let mut command = Command::new("freeradius");
        command.args(["-f", "-l", "stdout", "-n", "radiusd", "-d"]).arg(self.folder.path()).env("TZ", ZONE);
        let server = Service::spawn(&mut command, self.port);
        server.wait_until("FreeRADIUS", || server.output().contains("Ready to process requests"));
        server
    }

    /// Sends the reports as a NAS does, and waits until each is answered.
    pub fn send(&self, reports: &[Report]) {
        let path = self.folder.path().join("requests");
        fs::write(&path, reports.iter().map(Report::request).collect::<Vec<_>>().join("\n")).unwrap();
        let mut command = Command::new("radclient");
        command.args(["-q", "-p", "8", "-t", "20", "-d"]).arg(self.folder.path()).arg("-f").arg(path);
        run(command.args([&format!("127.0.0.1:{}", self.port), "acct", "testing"])).succeeds();
    }

    /// What has been written since the last rotation.
    pub fn lines(&self) -> Vec<Vec<u8>> {
        let text = fs::read(self.spool().join("current")).unwrap();
        text.strip_suffix(b"\n").unwrap().split(|&byte| byte == b'\n').map(Vec::from).collect()
    }

    /// Starts the script as the unit does.
    pub fn ship(&self, brokers: &str, topic: &str) -> Service {
        let line = UNIT.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/flowtally-ship ")).unwrap();
        let line = replace(line, "/var/log/freeradius", self.folder.path().to_str().unwrap());
        let line = replace(&line, "localhost:9092 -t traffic", &format!("{brokers} -t {topic}"));
        Service::spawn(Command::new(SCRIPT).args(line.split(' ')).env("SHIP_SECONDS", "0.2"), 0)
    }

    /// Waits until the script has sent and deleted every file.
    pub fn wait_shipped(&self, script: &Service) {
        script.wait_until("an empty folder", || fs::read_dir(self.spool()).unwrap().next().is_none());
    }
}

fn days(count: i64) -> Vec<Report> {
    let users = [r"CORP\anna", "jörg@isp.example", "host/pc-7", "o\"neill"].map(String::from);
    nas::accounting(&users, at("00:00:00")..at("00:00:00") + count * DAY)
}

/// The reports of a broadband gateway, which says much more than flowtally needs.
fn talkative(mut reports: Vec<Report>) -> Vec<Report> {
    for report in &mut reports {
        report.attributes.extend((0..35).map(|n| ("Cisco-AVPair", json!(format!("{n:02}={}", "ge-0/ü".repeat(8))))));
    }
    reports
}

#[test]
fn no_report_is_lost_to_rotation_restarts_or_an_absent_broker() {
    let (job, site, reports) = (Recipe::named("FreeRADIUS").job(1), Site::new(MODULE), talkative(days(10)));
    let mut parts = reports.chunks(reports.len().div_ceil(12));
    let mut send = |count| parts.by_ref().take(count).for_each(|part| site.send(part));

    let server = site.start();
    let script = site.ship(&format!("127.0.0.1:{}", free_port()), &job.input);
    send(2);
    script.wait_for_log("brokers are down");
    script.kill();
    send(2);
    server.kill();

    let script = site.ship(&job.kafka.brokers, &job.input);
    let _server = site.start();
    send(4);
    script.kill();
    let script = site.ship(&job.kafka.brokers, &job.input);
    send(4);
    site.wait_shipped(&script);

    let lines: BTreeSet<_> = job.kafka.read(&job.input).iter().map(Message::text).collect();
    assert_eq!(lines.len(), reports.len());
    let written: Vec<Value> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    for attribute in ["NAS-IP-Address", "NAS-IPv6-Address", "NAS-Identifier", "Framed-IP-Address"] {
        assert!(written.iter().any(|line| line[attribute].is_string()), "{attribute}");
    }
    job.finish().says(&[" 0 rejected"]);
    assert_same("running sums", &traffic(job.totals()), &traffic(totals(&nas::carried(&reports))));
}

#[test]
fn the_scripts_unit_is_valid() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("flowtally-ship.service");
    fs::write(&path, replace(UNIT, "/usr/local/bin/flowtally-ship", SCRIPT)).unwrap();
    let said = run(Command::new("systemd-analyze").args(["verify", "--man=no"]).arg(path)).succeeds();
    assert!(!said.stderr.contains("flowtally-ship.service"), "{said:?}");
}

#[test]
fn a_line_that_linelog_has_cut_is_rejected_with_that_cause() {
    let (named, _) = MODULE.split_once("&User-Name").unwrap();
    let (job, site) = (Recipe::named("FreeRADIUS").job(1), Site::new(&format!("{named}&request:[*]}}\"\n}}")));
    let (_server, reports) = (site.start(), talkative(days(1)));
    site.send(&reports);
    let lines = site.lines();
    assert_eq!(lines.len(), reports.len());
    job.kafka.produce(&job.input, &lines);
    job.finish();
    let rejects = job.rejects();
    assert_eq!(rejects.len(), reports.len());
    for reject in rejects {
        let message = &reject.headers["flowtally.message"];
        assert!(message.contains("2,047 bytes") && message.contains("name the attributes"), "{message}");
    }
    job.call(&["sum", site.spool().join("current").to_str().unwrap()]).says(&["2,047 bytes"]);
}

#[test]
fn a_detail_file_gives_the_same_sums() {
    let site = Site::new("detail flowtally {\nfilename = ${logdir}/detail\n}");
    let (job, _server, reports) = (Recipe::named("FreeRADIUS").job(3), site.start(), talkative(days(10)));
    site.send(&reports);
    job.call(&["send", site.folder.path().join("detail").to_str().unwrap()]).succeeds();
    job.finish().says(&[" 0 rejected"]);
    assert_same("running sums", &traffic(job.totals()), &traffic(totals(&nas::carried(&reports))));
}
