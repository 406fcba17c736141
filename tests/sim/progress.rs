//! A broker's limits slow the service down, and never stall it. These scenarios use the service's own budget.

use flowtally::engine::{Ending, Offset, Rules};
use flowtally::record::Subscriber;

use crate::judge::judge;
use crate::model::{Broker, Fate, Message, Stride};
use crate::script::{Script, TEN, bytes};

/// 40,000 records of as many subscribers, in one minute that is over.
fn backlog(shares: u16, broker: Broker) -> Script {
    let mut script = Script::new(shares, 2, Rules::default());
    for number in 0..4000 {
        let subscriber = |line| Subscriber::new(&format!("138{number:07}{line}"));
        let add = |message: Message, line| message.record(&subscriber(line), TEN - 60_000, bytes(1));
        script.inputs[number % 2].append((0..10).fold(Message::at(TEN), add));
    }
    script.broker = broker;
    script.restart();
    script
}

/// Counts and publishes everything under the broker's limits, and has it judged.
fn finish(script: &mut Script) {
    script.settle(Ending::NotYet);
    assert_eq!(script.committed, [2000, 2000]);
    script.broker = Broker::default();
    script.close_all();
    judge(script, &[]);
}

#[test]
fn a_quota_that_times_the_first_transaction_out_times_no_other_out() {
    let [(_, usual), (mut script, written)] = [None, Some(20_000)].map(|bytes_per_second| {
        let mut script = backlog(1, Broker { bytes_per_second, ..Broker::default() });
        script.settle(Ending::NotYet);
        let written: usize = script.history.iter().map(|commit| commit.bytes).sum();
        (script, written)
    });
    assert_eq!(script.refusals, 1);
    assert!(written < 2 * usual, "small transactions wrote {written} bytes, and large ones {usual}");
    finish(&mut script);
}

#[test]
fn shares_that_are_throttled_from_their_start_deliver_all_their_mail() {
    finish(&mut backlog(3, Broker { bytes_per_second: Some(20_000), ..Broker::default() }));
}

#[test]
fn a_limit_on_the_size_of_transactions_is_found_and_kept_to() {
    let mut script = backlog(1, Broker { largest_transaction: 400_000, ..Broker::default() });
    finish(&mut script);
    assert!(script.refusals > 0 && script.history.len() < 200, "{} commits", script.history.len());
}

#[test]
fn a_messages_rejects_are_split_over_transactions_and_sent_once_through_a_crash_at_each() {
    for shares in [1, 3] {
        let mut script = Script::new(shares, 1, Rules::default());
        // Forty rejects or so fit into a transaction.
        script.knobs.rows_per_commit = 100;
        let good = |message: Message| message.record(&Subscriber::new("A"), TEN, bytes(1));
        script.inputs[0].append(good((0..1000).fold(good(Message::at(TEN)), |message, _| message.reject())));
        script.put(0, "B", TEN, 1);
        let reader = script.reader_of(0);
        for fate in [Fate::Unconfirmed, Fate::Aborted, Fate::Confirmed].into_iter().cycle().take(30) {
            script.start(reader);
            script.round(reader);
            script.fetch(0, Offset::MAX, 0);
            assert_eq!(script.advance(reader, Offset::MAX, 0), Stride::Committing);
            script.end_commit(reader, fate);
        }
        let sent = || script.history.iter().map(|commit| commit.rejects.len());
        assert!((20..1000).contains(&sent().sum::<usize>()) && script.committed == [1]);
        script.close_all();
        assert!(script.history.iter().all(|commit| commit.rejects.len() < 100));
        judge(&script, &[]);
    }
}

#[test]
fn a_message_that_expires_before_all_its_rejects_are_sent_holds_nothing_up() {
    let mut script = Script::new(1, 1, Rules::default());
    script.knobs.rows_per_commit = 100;
    script.restart();
    let message = Message::at(TEN).record(&Subscriber::new("A"), TEN, bytes(1));
    script.inputs[0].append((0..1000).fold(message, |message, _| message.reject()));
    script.wait(1000);
    assert_eq!(script.share(0).state.bookmarks.len(), 1);
    script.inputs[0].oldest = 1;
    script.restart();
    script.close_all();
    let state = &script.share(0).state;
    assert_eq!((state.counts.counted, state.counts.rejected(), state.bookmarks.len()), (1, 1000, 0));
}
