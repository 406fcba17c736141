"""clickhouse.py BROKERS TOPIC RECORDS: one-minute sums through ClickHouse's Kafka engine, on two consumers.

At least once, and nothing is published. Embedded ClickHouse runs no materialized view in the background, so a loop
does its inserts. Prints the seconds that the inserts worked, and the digest (see digest.rs).
"""

import sys
import tempfile
import time
import uuid
from pathlib import Path

from chdb import session

SUMS = ["up_bytes", "down_bytes", "up_packets", "down_packets"]
# By default librdkafka rests for a second whenever its queue is full.
CONFIG = "<clickhouse><kafka><fetch_queue_backoff_ms>1</fetch_queue_backoff_ms></kafka></clickhouse>"
# While the two consumers share out the partitions, an insert may sleep this long. That is not counted.
ASSIGNMENT_WAIT = 15


def main(brokers: str, topic: str, records: str) -> None:
    columns = ", ".join(f"{name} UInt64" for name in SUMS)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.xml")
        config.write_text(CONFIG)
        db = session.Session(f"{folder}/data?config-file={config}")
        db.query("SET stream_like_engine_allow_direct_select = 1, max_threads = 2")
        db.query(f"""
            CREATE TABLE traffic (ts UInt64, phone String, {columns})
            ENGINE = Kafka('{brokers}', '{topic}', '{uuid.uuid4()}', 'JSONEachRow')
            SETTINGS kafka_num_consumers = 2, kafka_commit_on_select = 1, kafka_max_block_size = 1000000,
                     kafka_poll_max_batch_size = 500000, kafka_flush_interval_ms = 1000""")
        db.query(f"""
            CREATE TABLE usage (minute UInt32, phone String, {columns}, records UInt64)
            ENGINE = SummingMergeTree ORDER BY (minute, phone)""")
        sums = ", ".join(f"sum({name})" for name in SUMS)
        seconds = 0.0
        while int(str(db.query("SELECT sum(records) FROM usage"))) < int(records):
            start = time.perf_counter()
            db.query(f"""
                INSERT INTO usage
                SELECT intDiv(ts, 60000) AS minute, phone, {sums}, count() FROM traffic GROUP BY minute, phone""")
            seconds += (time.perf_counter() - start) % ASSIGNMENT_WAIT

        weight = "toUInt64(CRC32(concat(toString(toUInt64(minute) * 60000), '/', phone)))"
        digest = ", '-', ".join(f"toString(sum({weight} * {name}))" for name in [*SUMS, "records"])
        print(f"{seconds:.2f}", str(db.query(f"SELECT concat({digest}) FROM usage", "TSV")).strip(), flush=True)
        db.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
