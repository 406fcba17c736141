//! `bare_reader BROKERS TOPIC`: reads a topic on two threads, parses nothing, and prints the number of records.
//!
//! This is the floor for any program on librdkafka: the batch call, mimalloc, and checksums on.
#![allow(unsafe_code)]

use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList, bindings as c};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const THREADS: usize = 2;
const BATCH: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Reads one thread's part of the partitions.
fn read(brokers: &str, topic: &str, thread: usize) -> Result<i64> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "bare")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("check.crcs", "true")
        .set("fetch.queue.backoff.ms", "1")
        .set("queued.min.messages", "20000")
        .set("max.partition.fetch.bytes", "262144")
        .create()?;
    let (mut partitions, mut records) = (TopicPartitionList::new(), 0);
    let metadata = consumer.fetch_metadata(Some(topic), TIMEOUT)?;
    for partition in metadata.topics()[0].partitions().iter().skip(thread).step_by(THREADS) {
        partitions.add_partition_offset(topic, partition.id(), Offset::Offset(0))?;
        records += consumer.fetch_watermarks(topic, partition.id(), TIMEOUT)?.1;
    }
    consumer.assign(&partitions)?;

    // SAFETY: the consumer is alive and has a group id, so it has a queue. Neither is ever freed.
    let queue = unsafe { c::rd_kafka_queue_get_consumer(consumer.client().native_ptr()) };
    std::mem::forget(consumer);
    let (mut batch, mut read) = ([std::ptr::null_mut(); BATCH], 0);
    while read < records {
        // SAFETY: the array has room for as many messages as are asked for.
        let count = unsafe { c::rd_kafka_consume_batch_queue(queue, 10, batch.as_mut_ptr(), BATCH) };
        for &message in &batch[..usize::try_from(count)?] {
            // SAFETY: each entry is a live message that is ours to destroy, and is not used afterwards.
            let error = unsafe {
                let error = (*message).err;
                c::rd_kafka_message_destroy(message);
                error
            };
            ensure!(error == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR, "cannot read {topic}: {error:?}");
            read += 1;
        }
    }
    Ok(read)
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().collect();
    let [_, brokers, topic] = &args[..] else { anyhow::bail!("usage: bare_reader BROKERS TOPIC") };
    let records = std::thread::scope(|scope| {
        let readers: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || read(brokers, topic, thread))).collect();
        readers.into_iter().map(|reader| reader.join().expect("a reader panicked")).sum::<Result<i64>>()
    })?;
    println!("{records}");
    Ok(())
}
