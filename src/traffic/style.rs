//! Writes an event as each layout's producer would.

use std::collections::HashMap;

use super::model::{Event, Keys};
use super::parts::{Address, Date, Key, Mac, Part, put};
use crate::record::{Layout, Millis};

/// Flows take their subscribers from 100.64.0.0/10.
pub fn max_subscribers(layout: Layout) -> u32 {
    if matches!(layout, Layout::Goflow2 | Layout::Pmacct) { 1 << 22 } else { u32::MAX }
}

const SITES: [(&str, &str); 8] = [
    ("video.cdn.example.com", "video"),
    ("www.shop.example.com", "shopping"),
    ("api.chat.example.net", "messaging"),
    ("images.news.example.org", "news"),
    ("dl.store.example.com", "downloads"),
    ("eu.play.example.net", "games"),
    ("imap.mail.example.org", "mail"),
    ("tiles.maps.example.com", "maps"),
];

/// A RADIUS session's start and its cumulative counters.
#[derive(Default)]
struct Session {
    start: Millis,
    up_bytes: u64,
    down_bytes: u64,
    up_packets: u64,
    down_packets: u64,
}

pub(super) struct Writer {
    layout: Layout,
    keys: Keys,
    written: u64,
    sessions: HashMap<u32, Session, foldhash::fast::RandomState>,
}

impl Writer {
    pub fn new(layout: Layout, keys: Keys) -> Self {
        Self { layout, keys, written: 0, sessions: HashMap::default() }
    }

    #[rustfmt::skip] // One line of code for each few fields reads like the record.
    pub fn write(&mut self, event: &Event, out: &mut Vec<u8>) {
        let &Event { time, subscriber, up_packets, down_packets, up_bytes, down_bytes, noise, .. } = event;
        let (key, address) = (Key(self.keys, subscriber), Address(subscriber));
        let (host, kind) = SITES[noise as usize % SITES.len()];
        let status = if (noise >> 8) % 50 == 0 { "404" } else { "200" };
        self.written += 1;
        match self.layout {
            Layout::Json => put!(out,
                r#"{"ts":"#, time, r#","phone":""#, key, r#"","host":""#, host,
                r#"","up_packets":"#, up_packets, r#","down_packets":"#, down_packets,
                r#","up_bytes":"#, up_bytes, r#","down_bytes":"#, down_bytes, r#","status":"#, status, "}"),
            Layout::AccessLog => put!(out,
                time, "\t", key, "\t", Mac(subscriber), ":WLAN\t", address, "\t", host, "\t", kind, "\t",
                up_packets, "\t", down_packets, "\t", up_bytes, "\t", down_bytes, "\t", status),
            Layout::PhoneData => put!(out,
                self.written, "\t", key, "\t", address, "\t", if (noise >> 16) % 3 == 0 { "\t" } else { host }, "\t",
                up_bytes, "\t", down_bytes, "\t", status),
            Layout::Counters => put!(out, key, "\t", up_packets, "\t", down_packets, "\t", up_bytes, "\t", down_bytes),
            Layout::Simple => put!(out, key, "\t", up_bytes, "\t", down_bytes),
            Layout::Freeradius => self.radius(event, out),
            Layout::Goflow2 | Layout::Pmacct => self.flow(event, out),
            Layout::Radacct | Layout::Zeek | Layout::Nfdump => unreachable!("a generator takes no such layout"),
        }
    }

    /// Each subscriber has one session. Its reports are in order, as a NAS's counters never run backwards in time.
    #[rustfmt::skip]
    fn radius(&mut self, event: &Event, out: &mut Vec<u8>) {
        let mut status = "Start";
        let session = self.sessions.entry(event.subscriber).and_modify(|session| {
            status = "Interim-Update";
            session.up_bytes += event.up_bytes;
            session.down_bytes += event.down_bytes;
            session.up_packets += event.up_packets;
            session.down_packets += event.down_packets;
        });
        let session = session.or_insert(Session { start: event.arrival, ..Session::default() });
        put!(out,
            r#"{"User-Name":""#, Key(self.keys, event.subscriber), r#"","NAS-IP-Address":"192.0.2.1""#,
            r#","Acct-Session-Id":""#, session.start, "-", u64::from(event.subscriber),
            r#"","Framed-IP-Address":""#, Address(event.subscriber), r#"","Acct-Status-Type":""#, status,
            r#"","Acct-Input-Octets":"#, session.up_bytes % (1 << 32),
            r#","Acct-Input-Gigawords":"#, session.up_bytes >> 32,
            r#","Acct-Output-Octets":"#, session.down_bytes % (1 << 32),
            r#","Acct-Output-Gigawords":"#, session.down_bytes >> 32,
            r#","Acct-Input-Packets":"#, session.up_packets, r#","Acct-Output-Packets":"#, session.down_packets,
            r#","Acct-Session-Time":"#, event.arrival / 1000 - session.start / 1000,
            r#","Event-Timestamp":""#, Date(event.arrival, "%b %e %Y %H:%M:%S UTC"), r#"","Acct-Delay-Time":0}"#);
    }

    /// A flow has one direction, so it carries half of the event.
    #[rustfmt::skip]
    fn flow(&self, event: &Event, out: &mut Vec<u8>) {
        let &Event { arrival, time, noise, .. } = event;
        let up = noise >> 63 == 0;
        let (packets, bytes) =
            if up { (event.up_packets, event.up_bytes) } else { (event.down_packets, event.down_bytes) };
        let end = |out: &mut Vec<u8>, name: &str, ours: bool| match ours {
            true => put!(out, name, Address(event.subscriber), "\""),
            false => put!(out, name, "198.51.100.", noise % 256, "\""),
        };
        if self.layout == Layout::Goflow2 {
            put!(out,
                r#"{"type":"IPFIX","time_received_ns":"#, arrival, r#"000000,"sequence_num":"#, self.written,
                r#","sampling_rate":1,"sampler_address":"192.0.2.1","time_flow_start_ns":"#, time - 1000,
                r#"000000,"time_flow_end_ns":"#, time, r#"000000,"bytes":"#, bytes, r#","packets":"#, packets);
            end(out, r#","src_addr":""#, up);
            end(out, r#","dst_addr":""#, !up);
            put!(out, r#","etype":"IPv4","proto":"TCP","in_if":1,"out_if":2}"#);
        } else {
            put!(out, r#"{"event_type": "purge""#);
            end(out, r#", "ip_src": ""#, up);
            end(out, r#", "ip_dst": ""#, !up);
            put!(out,
                r#", "stamp_inserted": ""#, Date(time, "%F %H:%M:00"), r#"", "stamp_updated": ""#, Date(arrival, "%F %T"),
                r#"", "packets": "#, packets, r#", "bytes": "#, bytes, r#", "writer_id": "default_kafka/1"}"#);
        }
    }
}
