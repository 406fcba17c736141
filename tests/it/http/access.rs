//! Who gets an answer, and what a badly behaved client can do to others.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::{LONG_WINDOW, counting, wait_counted};
use crate::support::*;

const GUARDED: [&str; 7] = [
    "/",
    "/metrics",
    "/api/v1/status",
    "/api/v1/throughput",
    "/api/v1/top",
    "/api/v1/alerts",
    "/api/v1/subscribers/ann",
];
const PROBES: [&str; 2] = ["/-/healthy", "/-/ready"];

fn connect(service: &Service, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", service.port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The server may hang up before it has read everything.
    let _ = stream.write_all(text.as_bytes());
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

fn get(service: &Service, path: &str, headers: &str) -> String {
    answer(connect(service, &format!("GET {path} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n")))
}

#[track_caller]
fn assert_answers(service: &Service, paths: &[&str], headers: &str, status: u16) {
    for path in paths {
        let answer = get(service, path, headers);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{path} with {headers:?}: {answer}");
        assert!(status == 200 || !answer.contains("\"ann\""), "{answer}");
    }
}

fn start(job: &Job) -> Service {
    job.produce(&[Record::new("ann", now(), 1)]);
    let service = job.start(&[]);
    service.wait_ready();
    job.wait_committed(&service);
    service
}

#[test]
fn by_default_only_requests_addressed_to_this_machine_are_answered() {
    let job = Job::new(1);
    let service = start(&job);
    assert_answers(&service, &GUARDED, "Host: localhost:9712", 200);
    assert_answers(&service, &GUARDED, "Host: rebound.example", 403);
    assert_answers(&service, &GUARDED, "Accept: */*", 403);
    assert_answers(&service, &PROBES, "Host: rebound.example", 200);
    assert!(get(&service, "/", "Host: localhost").contains("content-security-policy: default-src 'none';"));
}

#[test]
fn a_token_guards_all_but_the_probes() {
    let job = Job::new(1).with("http.token = 'open-sesame'");
    let service = start(&job);
    for wrong in ["", "Bearer", "Bearer open-sesam", "Bearer open-sesame2", "Basic open-sesame", "open-sesame"] {
        assert_answers(&service, &GUARDED, &format!("Host: localhost\r\nAuthorization: {wrong}"), 401);
    }
    assert_answers(&service, &GUARDED, "Host: flowtally.example\r\nAuthorization: bearer open-sesame", 200);
    assert_answers(&service, &PROBES, "Host: flowtally.example", 200);
    assert!(!service.stop().stderr.contains("open-sesame"));
}

#[test]
fn public_is_open_under_any_name() {
    let job = Job::new(1).with("http.public = true");
    assert_answers(&start(&job), &GUARDED, "Host: flowtally.example", 200);
}

#[test]
fn pseudonyms_replace_subscribers_in_metrics_and_the_api_says_whose_they_are() {
    let alert = "[[alert]]\nname = 'heavy'\nwindow = 'long'\nabove = '1 B'";
    let job =
        Job::new(1).with(&format!("metrics = {{ subscribers = 'pseudonym', key = 'k' }}\n{LONG_WINDOW}\n{alert}"));
    let service = counting(&job, &[Record::new("13700000001", now(), 7)]);
    let label = format!("subscriber={}", service.json("/api/v1/alerts")["alerts"][0]["pseudonym"]);
    assert_eq!(service.metric("flowtally_top_bytes", &[&label]), 7.0);
    assert_eq!(service.metric("flowtally_alert_value", &[&label]), 7.0);
    assert!(!service.get("/metrics").1.contains("13700000001"));
    service.stop();

    job.configure(&format!("metrics.subscribers = 'off'\n{LONG_WINDOW}\n{alert}"));
    let service = job.start(&[]);
    service.wait_ready();
    assert_eq!(service.metric("flowtally_alert_unnamed_subscribers", &[]), 1.0);
    assert!(!service.get("/metrics").1.contains("subscriber="));
}

#[test]
fn slow_and_oversized_requests_hold_up_neither_counting_nor_other_requests() {
    let job = Job::new(1);
    let service = counting(&job, &[Record::new("ann", now(), 1)]);
    let mut unfinished: Vec<_> = (0..300).map(|_| connect(&service, "GET /metrics HTTP/1.1\r\nHost: loc")).collect();
    let _never_reads = connect(&service, &"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(1000));
    let long_header = format!("Host: localhost\r\nCookie: {}", "x".repeat(40_000));
    assert_answers(&service, &["/metrics"], &long_header, 431);
    let upload = "POST /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000\r\n\r\n";
    assert!(answer(connect(&service, upload)).starts_with("HTTP/1.1 405 "));

    job.produce(&[Record::new("ann", now(), 1)]);
    wait_counted(&service, 2);
    // The server hangs up on even the newest of them by itself.
    assert_eq!(unfinished.pop().unwrap().read(&mut [0]).unwrap(), 0);
}
