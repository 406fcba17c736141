//! pmacct and goflow2, from a router's datagrams to flowtally's rows.

use std::fs;
use std::net::UdpSocket;
use std::process::Command;

use super::netflow::Flow;
use super::{Recipe, replace};
use crate::support::naive::{Window, add_up, assert_same};
use crate::support::*;

const SAMPLING: u16 = 100;
const ADDRESSES: [(&str, &str); 3] =
    [("100.64.0.5", "203.0.113.8"), ("100.64.0.9", "203.0.113.8"), ("2001:db8:0:5aa::1", "2001:db8:ffff::8")];

/// An upload and a download for each of our addresses, which begin in one minute and end in the next.
fn flows() -> Vec<Flow> {
    let (mut rng, mut flows) = (fastrand::Rng::with_seed(1), Vec::new());
    for start in ["23:58:40", "23:59:40"].map(at) {
        for (ours, theirs) in ADDRESSES {
            for (src, dst) in [(ours, theirs), (theirs, ours)] {
                let (src, dst) = (src.parse().unwrap(), dst.parse().unwrap());
                let (bytes, packets) = (rng.u32(1000..90_000_000), rng.u32(1..1000));
                flows.push(Flow { src, dst, start, end: start + 30 * SECOND, bytes, packets });
            }
        }
    }
    flows
}

/// Sends each flow as IPFIX, and the IPv4 ones as NetFlow 5 too. Gives what the router carried, with `subscribers` as
/// the names of [`ADDRESSES`], at the time at which the collector books it.
fn export(collector: &Service, subscribers: [&str; 3], booked: fn(&Flow) -> i64) -> Vec<Record> {
    let listener = format!(":{:04X} ", collector.port);
    collector.wait_until("its socket", || fs::read_to_string("/proc/net/udp").unwrap().contains(&listener));
    let (socket, mut carried) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Vec::new());
    for (sequence, flow) in (0..).zip(flows()) {
        let mut datagrams = vec![flow.ipfix(sequence, SAMPLING)];
        if flow.src.is_ipv4() {
            datagrams.push(flow.netflow5(sequence, SAMPLING));
        }
        let scale = |count| u64::from(count) * u64::from(SAMPLING);
        let (bytes, packets) = (scale(flow.bytes), scale(flow.packets));
        let owner = |address: std::net::IpAddr| ADDRESSES.iter().position(|(ours, _)| *ours == address.to_string());
        let (owner, usage) = match owner(flow.src) {
            Some(owner) => (owner, Usage { up_bytes: bytes, up_packets: packets, ..Usage::default() }),
            None => (owner(flow.dst).unwrap(), Usage { down_bytes: bytes, down_packets: packets, ..Usage::default() }),
        };
        for datagram in datagrams {
            socket.send_to(&datagram, ("127.0.0.1", collector.port)).unwrap();
            carried.push(Record { subscriber: subscribers[owner].into(), time: booked(&flow), usage });
        }
    }
    carried
}

/// A collector may join flows, so the number of records is not compared.
#[track_caller]
fn check(job: &Job, carried: &[Record]) {
    job.finish().says(&[" 0 rejected", " 0 skipped"]);
    let billed = job.rows().into_iter().filter(|row| row.kind == "usage" || row.kind == "correction");
    let billed = add_up(billed.map(|row| ((row.start, row.subscriber), Usage { records: 0, ..row.usage })));
    assert_same("minutes", &billed, &Window::DEFAULT.sums(carried));
}

#[test]
fn pmacct_gives_both_directions_scaled_and_on_time_in_any_zone() {
    let recipe = Recipe::named("pmacct");
    let (job, port) = (recipe.job(2), free_port());
    let (host, broker_port) = job.kafka.brokers.split_once(':').unwrap();
    let config = replace(recipe.block("ini"), "port: 2055", &format!("port: {port}\nnfacctd_ip: 127.0.0.1"));
    let config = replace(&config, "host: localhost", &format!("host: {host}"));
    let config = replace(&config, "port: 9092", &format!("port: {broker_port}"));
    let config = replace(&config, "topic: traffic", &format!("topic: {}", job.input));
    let config = replace(&config, "refresh_time: 60", "refresh_time: 1");
    let path = job.folder.path().join("nfacctd.conf");
    fs::write(&path, config).unwrap();
    let nfacctd = Service::spawn(Command::new("nfacctd").arg("-f").arg(path).env("TZ", "Asia/Shanghai"), port);
    // The plugin misses what the collector passes on before it is up.
    nfacctd.wait_for_log("Purging cache - END");

    let carried = export(&nfacctd, ["100.64.0.5", "100.64.0.9", "2001:db8:0:5aa::/64"], |flow| flow.start);
    let packets: u64 = carried.iter().map(|record| record.usage.up_packets + record.usage.down_packets).sum();
    let packets_of = |message: &Message| {
        serde_json::from_str::<serde_json::Value>(&message.text()).unwrap()["packets"].as_u64().unwrap()
    };
    nfacctd.wait_until("all packets", || job.kafka.read(&job.input).iter().map(packets_of).sum::<u64>() >= packets);
    nfacctd.signal("INT");
    nfacctd.wait();
    check(&job, &carried);
}

#[test]
fn goflow2_gives_both_directions_scaled_and_on_time() {
    let recipe = Recipe::named("goflow2");
    let (job, port) = (recipe.job(2), free_port());
    job.configure(&replace(recipe.block("toml"), "192.0.2.1", "127.0.0.1"));
    let line = replace(recipe.block("sh"), ":2055", &format!("127.0.0.1:{port}"));
    let line = replace(&line, "localhost:9092", &job.kafka.brokers);
    let line = replace(&line, "topic traffic", &format!("topic {}", job.input));
    let metrics = format!("127.0.0.1:{}", free_port());
    let mut command = Command::new("sh");
    let goflow2 = Service::spawn(command.arg("-c").arg(format!("exec {} -addr {metrics}", line.trim())), port);

    let carried = export(&goflow2, ["carol", "100.64.0.9", "carol"], |flow| flow.end);
    goflow2.wait_until("all flows", || job.kafka.read(&job.input).len() >= carried.len());
    goflow2.stop();
    check(&job, &carried);
}
