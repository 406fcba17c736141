"""clickhouse.py BROKERS TOPIC RECORDS: one-minute sums through ClickHouse's Kafka engine, on two consumers.

At least once, and nothing is published. Embedded ClickHouse runs no materialized view in the background, so a loop
does its inserts. Prints the seconds until every record is summed, imports left out, and the digest (see digest.rs).
"""

import sys
import tempfile
import time
import uuid

from chdb import session

SUMS = ["up_bytes", "down_bytes", "up_packets", "down_packets"]


def main(brokers: str, topic: str, records: str) -> None:
    columns = ", ".join(f"{name} UInt64" for name in SUMS)
    with tempfile.TemporaryDirectory() as folder:
        db = session.Session(folder)
        start = time.perf_counter()
        db.query("SET stream_like_engine_allow_direct_select = 1, max_threads = 2")
        db.query(f"""
            CREATE TABLE traffic (ts UInt64, phone String, {columns})
            ENGINE = Kafka('{brokers}', '{topic}', '{uuid.uuid4()}', 'JSONEachRow')
            SETTINGS kafka_num_consumers = 2, kafka_commit_on_select = 1, kafka_max_block_size = 1000000,
                     kafka_flush_interval_ms = 1000""")
        db.query(f"""
            CREATE TABLE usage (minute UInt32, phone String, {columns}, records UInt64)
            ENGINE = SummingMergeTree ORDER BY (minute, phone)""")
        sums = ", ".join(f"sum({name})" for name in SUMS)
        while int(str(db.query("SELECT sum(records) FROM usage"))) < int(records):
            db.query(f"""
                INSERT INTO usage
                SELECT intDiv(ts, 60000) AS minute, phone, {sums}, count() FROM traffic GROUP BY minute, phone""")
        seconds = time.perf_counter() - start

        weight = "toUInt64(CRC32(concat(toString(toUInt64(minute) * 60000), '/', phone)))"
        digest = ", '-', ".join(f"toString(sum({weight} * {name}))" for name in [*SUMS, "records"])
        print(f"{seconds:.2f}", str(db.query(f"SELECT concat({digest}) FROM usage", "TSV")).strip(), flush=True)
        db.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
