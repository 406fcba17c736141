//! Takes a tidy line straight to its record, in two thirds of the time of the careful way.
//!
//! Each value's place depends on the one before, which leaves the processor waiting. So numbers are read on the way.
//! It hands on whatever it is unsure of and never rejects a line. A seeded test holds the two ways equal.

use super::{Paths, Reader};
use crate::record::fields::{Fields, Kind, Slot, UNMAPPED, Value};
use crate::record::meaning::{Dating, LastTime, Line};
use crate::record::role::Role;
use crate::record::{MAX_LINE, Mapping, Record, Usage, number};

/// More than a plain mapping has.
const SLOTS: usize = 8;

/// Marks an absent number. Those that are read have at most 16 digits.
const NONE: u64 = u64::MAX;

/// After a miss this many lines go the careful way, so that an untidy feed is not read twice.
const REST: u8 = 16;

#[derive(Default)]
pub(in crate::record) struct Quick {
    resting: u8,
    last_time: LastTime,
}

impl Quick {
    /// `None` unless the mapping is plain, and no field has two roles.
    pub fn new(mapping: &Mapping, paths: &Paths) -> Option<Self> {
        let slots: Vec<Slot> = mapping.slots.into_iter().filter(|&slot| slot != UNMAPPED).collect();
        let is_own = |(at, slot): (usize, &Slot)| !slots[..at].contains(slot);
        (mapping.is_plain() && paths.slots() <= SLOTS && slots.iter().enumerate().all(is_own)).then(Self::default)
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        reader: &Reader,
        line: &[u8],
        mapping: &Mapping,
        fields: &mut Fields,
        dating: Dating,
    ) -> Option<Record> {
        if self.resting > 0 || line.len() > MAX_LINE {
            self.resting = self.resting.saturating_sub(1);
            return None;
        }
        // Until it has succeeded.
        self.resting = REST;
        let slot_of = |role: Role| mapping.slots[role as usize];
        let (mut numbers, mut subscriber, mut time) = ([NONE; SLOTS], Value::default(), Value::default());
        fields.load(line);
        reader.shapes.first()?.walk(
            &fields.bytes,
            fields.len,
            #[inline(always)]
            |slot, value, number| {
                if slot == slot_of(Role::Subscriber) {
                    subscriber = value;
                    return Some(());
                }
                let number = number.or_else(|| number::digits(fields, value));
                numbers[slot % SLOTS] = number.unwrap_or(NONE);
                if slot == slot_of(Role::Time) {
                    time = value;
                    return (value.kind != Kind::Escaped).then_some(());
                }
                (number.is_some() || value.is_absent()).then_some(())
            },
        )?;
        let number = |role| Some(numbers[slot_of(role) % SLOTS]).filter(|&number| number != NONE);
        let usage = Usage {
            up_bytes: number(Role::UpBytes)?,
            down_bytes: number(Role::DownBytes)?,
            up_packets: number(Role::UpPackets).unwrap_or(0),
            down_packets: number(Role::DownPackets).unwrap_or(0),
            records: 1,
        };
        fields.values[slot_of(Role::Time)] = time;
        let line = Line { mapping, fields };
        let (time, future_dated) = line.time_of(number(Role::Time), dating, &mut self.last_time).ok()?;
        let subscriber = line.tidy_subscriber(subscriber)?;
        self.resting = 0;
        Some(Record { time, subscriber, usage, future_dated })
    }
}

#[test]
fn whatever_it_reads_is_what_the_careful_way_finds() {
    use crate::record::mapping::Format;
    use crate::record::{Collected, Parser, tests};

    const OTHERS: &str = r#"0 00 -1 1.0 1e2 null true "" "7" "07" "\u0037" "1.37E+10" " a" "é" "a\tb" [1] {} 1772323200
        1772323200000 1872323200000 "2026-03-01T00:00:00Z" "2026-03-01T00:00:00\u005a" "one.of.more.than.16.bytes""#;
    let (mut random, others) = (fastrand::Rng::with_seed(1), Vec::from_iter(OTHERS.split_whitespace()));
    let mapping = tests::mapping("");
    let Format::Json(paths) = &mapping.format else { unreachable!() };
    let (mut reader, mut fields, mut quickly) = (Reader::new(paths), Fields::new(paths.slots()), 0);
    for _ in 0..60_000 {
        let (gap, absent) = (random.choice(["", "", "", " ", "\n"]).unwrap(), random.usize(..30));
        let keys = ["ts", "phone", "note", "up_bytes", "down_bytes", "up_packets", "down_packets"];
        let members = keys.iter().enumerate().filter(|(at, _)| *at != absent).map(|(_, key)| match random.u8(..10) {
            0 => format!("\"{key}\":{gap}{}", random.choice(&others).unwrap()),
            _ if *key == "ts" => format!("\"ts\":{gap}{}", tests::MARCH + random.i64(0..4_000_000)),
            _ => format!("\"{key}\":{gap}{}", random.u64(..) >> random.u32(7..64)),
        });
        let mut line = format!("{{{}}}", members.collect::<Vec<_>>().join(",")).into_bytes();
        fields.load(&line);
        _ = reader.read(&mut fields);
        if random.bool() {
            let at = random.usize(..line.len());
            line.splice(at..at + random.usize(..2), random.choice(*b"\"\\{},:09.e \n\0\xff"));
        }
        let stamp = random.choice([-1, tests::MARCH]).unwrap();
        let dating = if stamp < 0 { Dating::Own } else { Dating::Kafka(stamp) };
        if let Some(record) = Quick::default().read(&reader, &line, &mapping, &mut fields, dating) {
            quickly += 1;
            // A new parser knows no shape, and so reads nothing quickly.
            let mut careful = Collected::default();
            Parser::new(&mapping).message(Some(&line), stamp, &mut careful);
            assert_eq!(careful, Collected { records: vec![record], ..Collected::default() }, "{}", line.escape_ascii());
        }
    }
    assert!(quickly > 5_000, "{quickly}");
}

#[test]
fn a_field_with_two_roles_is_left_to_the_careful_way() {
    let mapping = crate::record::tests::mapping("fields.up_packets = 'phone'");
    assert!(Quick::new(&mapping, &Paths::new(None)).is_none());
}
