//! The datagrams of a router that samples: NetFlow 5, and IPFIX (RFC 7011).

use std::net::IpAddr;

pub struct Flow {
    pub src: IpAddr,
    pub dst: IpAddr,
    pub start: i64,
    pub end: i64,
    /// As sampled, like `packets`.
    pub bytes: u32,
    pub packets: u32,
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn longs(longs: &[u32]) -> Vec<u8> {
    longs.iter().flat_map(|long| long.to_be_bytes()).collect()
}

impl Flow {
    /// The flow must be IPv4, and end on a whole second. It is exported at its end.
    pub fn netflow5(&self, sequence: u32, sampling: u16) -> Vec<u8> {
        const UPTIME: u32 = 3_600_000;
        const SAMPLES_PACKETS: u16 = 1 << 14;
        const TCP: u16 = 6;
        let began = UPTIME - (self.end - self.start) as u32;
        [
            words(&[5, 1]),
            longs(&[UPTIME, (self.end / 1000) as u32, 0, sequence]),
            words(&[0, SAMPLES_PACKETS | sampling]),
            octets(self.src),
            octets(self.dst),
            // The next hop and the interfaces come first.
            longs(&[0, 0, self.packets, self.bytes, began, UPTIME]),
            words(&[443, 443, 0, TCP, 0, 0, 0, 0]),
        ]
        .concat()
    }

    /// Each message has its templates and the sampling rate, since a collector's threads may take them in any order.
    pub fn ipfix(&self, sequence: u32, sampling: u16) -> Vec<u8> {
        const DOMAIN: u32 = 1;
        const OPTIONS: u16 = 256;
        let set = |id: u16, body: Vec<u8>| [words(&[id, body.len() as u16 + 4]), body].concat();
        // IANA's numbers of the fields, each with its length.
        let (template, addresses) = if self.src.is_ipv4() { (257, [8, 4, 12, 4]) } else { (258, [27, 16, 28, 16]) };
        let (counters, times) = ([1, 4, 2, 4], [152, 8, 153, 8]);
        let domain_and_sampling = [149, 4, 34, 4];
        let record = [
            octets(self.src),
            octets(self.dst),
            longs(&[self.bytes, self.packets]),
            self.start.to_be_bytes().into(),
            self.end.to_be_bytes().into(),
        ];
        let sets = [
            set(2, words(&[&[template, 6][..], &addresses, &counters, &times].concat())),
            set(3, words(&[&[OPTIONS, 2, 1][..], &domain_and_sampling].concat())),
            set(OPTIONS, longs(&[DOMAIN, sampling.into()])),
            set(template, record.concat()),
        ]
        .concat();
        [words(&[10, sets.len() as u16 + 16]), longs(&[(self.end / 1000) as u32, sequence, DOMAIN]), sets].concat()
    }
}
