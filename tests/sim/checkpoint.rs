//! The state log: each kind of damage is named, and its size follows the state and not its age.

use flowtally::checkpoint::Damage;
use flowtally::engine::{Offset, Partition, Rules, ShareId, bucket_of};
use flowtally::format::Version;
use flowtally::record::Subscriber;

use crate::model::restore;
use crate::script::{SECOND, Script};

type Records = Vec<Vec<u8>>;

/// Each second, `each_second` of the subscribers have a record, in turn.
fn run(script: &mut Script, seconds: i64, subscribers: i64, each_second: i64) {
    script.run(seconds * SECOND, |script, now| {
        for n in 0..each_second {
            script.put(0, &format!("138{:08}", (now / SECOND * each_second + n) % subscribers), now, 1);
        }
    });
}

/// The records that are left after so many commits, each commit in several.
fn log(commits: i64) -> Records {
    let mut script = Script::new(1, 1, Rules::default());
    (script.knobs.record_bytes, script.knobs.least_image_bytes) = (200, Some(16));
    script.restart();
    run(&mut script, commits, 20, 10);
    script.seats[0].state.all().map(|(_, record)| record.clone()).collect()
}

fn damage(records: &[Vec<u8>]) -> Option<Damage> {
    restore((0..).zip(records)).err()
}

/// The position after each commit's last record.
fn ends(records: &Records) -> Vec<usize> {
    (1..=records.len()).filter(|&end| records[end - 1][5] == 2).collect()
}

#[test]
fn a_log_may_end_only_at_a_commits_end() {
    let log = log(4);
    assert!(restore([]).unwrap().is_none());
    for length in 1..=log.len() {
        assert_eq!(damage(&log[..length]), (!ends(&log).contains(&length)).then_some(Damage::Torn), "{length}");
    }
}

#[test]
fn a_record_that_is_missing_repeated_or_out_of_place_breaks_the_sequence() {
    let log = log(4);
    for at in 1..log.len() - 1 {
        let (mut missing, mut repeated, mut swapped) = (log.clone(), log.clone(), log.clone());
        missing.remove(at);
        repeated.insert(at, log[at - 1].clone());
        swapped.swap(at, at + 1);
        for log in [missing, repeated, swapped] {
            assert_eq!(damage(&log), Some(Damage::Sequence(at as Offset)));
        }
    }
}

#[test]
fn a_commit_that_is_missing_or_repeated_breaks_the_sequence() {
    let log = log(4);
    let [first, second, ..] = ends(&log)[..] else { panic!("four commits") };
    assert_eq!(damage(&[&log[..first], &log[second..]].concat()), Some(Damage::Sequence(first as Offset)));
    assert_eq!(damage(&[&log[..second], &log[first..]].concat()), Some(Damage::Sequence(second as Offset)));
}

#[test]
fn no_altered_byte_goes_unnoticed() {
    let mut log = log(2);
    for (record, byte) in Vec::from_iter(log.iter().enumerate().flat_map(|(n, r)| (0..r.len()).map(move |b| (n, b)))) {
        log[record][byte] ^= 1;
        let found = damage(&log);
        assert!(found.is_some() && (byte < 18 || matches!(found, Some(Damage::Checksum(_)))), "{record}, {byte}");
        log[record][byte] ^= 1;
    }
}

#[test]
fn a_foreign_record_and_a_newer_format_are_named() {
    let mut log = log(2);
    log[3][4] = Version::CURRENT.number() + 1;
    assert_eq!(damage(&log), Some(Damage::Newer(Version::CURRENT.number() + 1)));
    for foreign in [&b""[..], b"FTLY", br#"{"phone":"1"}"#] {
        log[2] = foreign.to_vec();
        assert_eq!(damage(&log), Some(Damage::Foreign(2)));
    }
}

#[test]
fn a_sealed_commit_of_nonsense_is_undecodable() {
    let log = log(1);
    let first = ends(&log).into_iter().nth_back(1).unwrap();
    // The last commit's first record is journal, and the last before its seal is manifest.
    for spoiled in [first, log.len() - 2] {
        let mut log = log.clone();
        log[spoiled][18..].fill(0xFF);
        let (seal, records) = log.split_last_mut().unwrap();
        seal[18..].copy_from_slice(&crc32fast::hash(&records[first..].concat()).to_le_bytes());
        assert_eq!(damage(&log), Some(Damage::Undecodable));
    }
}

#[test]
fn a_log_cut_anywhere_restores_exactly_or_names_a_missing_bucket() {
    let log = log(100);
    let totals = |records: &[Vec<u8>]| {
        let buckets = restore((0..).zip(records))?.unwrap().stored.buckets;
        Ok(Vec::from_iter((0..=255).flat_map(|id| buckets.read(id).totals().to_vec())))
    };
    let whole = totals(&log).unwrap();
    assert_eq!(whole.iter().map(|(_, usage)| usage.records).sum::<u64>(), 1000);
    let last_commit = ends(&log).into_iter().nth_back(1).unwrap();
    for cut in 0..=last_commit {
        let left = totals(&log[cut..]);
        assert!(matches!(left, Err(Damage::Trimmed(_))) || left.as_ref() == Ok(&whole), "cut at {cut}");
    }
    assert!(totals(&log[last_commit..]).is_err());
}

#[test]
fn the_logs_size_follows_the_state_and_not_its_age() {
    // The largest that it gets in a stretch of time, with restarts all along.
    let peak = |script: &mut Script, seconds: i64, subscribers| {
        let sizes = (0..seconds / 10).map(|_| {
            script.restart();
            run(script, 10, subscribers, 100);
            script.history.clear();
            script.seats.iter().flat_map(|seat| seat.state.all()).map(|(_, record)| record.len()).sum::<usize>()
        });
        sizes.max().unwrap()
    };
    for shares in [1, 3] {
        let [small, large] = [500, 5000].map(|subscribers| {
            let mut script = Script::new(shares, 1, Rules::default());
            script.knobs.least_image_bytes = Some(16);
            let (young, old) = (peak(&mut script, 150, subscribers), peak(&mut script, 1000, subscribers));
            assert!(old < young * 5 / 4, "{young} bytes grew to {old}");
            old
        });
        assert!(small * 4 < large && large < 5000 * 200, "{small} and {large} bytes");
    }
}

#[test]
fn a_tiny_state_keeps_under_a_megabyte_of_log() {
    let mut script = Script::new(1, 1, Rules::default());
    run(&mut script, 10_000, 3, 1);
    assert!(script.seats[0].state.all().map(|(_, record)| record.len()).sum::<usize>() < 1 << 20);
    assert!(script.seats[0].state.oldest > 0);
}

#[test]
fn who_owns_what_is_as_documented() {
    for (text, hash, bucket) in [
        ("13700000001", 0xE1CD9115B9A163D6, 225),
        ("A", 0x89E678E982652D5C, 137),
        ("someone@broadband.example", 0x3549A47BECF8750C, 53),
    ] {
        let subscriber = Subscriber::new(text);
        assert_eq!((subscriber.fixed_hash(), bucket_of(&subscriber)), (hash, bucket));
    }
    let reader = |number| ShareId::of_partition(&Partition { topic: "traffic".into(), number }, 4);
    assert_eq!(([0, 1, 2, 3].map(reader), ShareId::of_bucket(255, 4)), ([0, 1, 2, 3], 3));
}
