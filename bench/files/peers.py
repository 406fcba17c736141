"""The per-phone sum, sorted by total, on another engine with two threads. Prints seconds, imports left out."""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

COLUMNS = ["ts", "phone", "mac", "ip", "host", "kind", "up_packets", "down_packets", "up_bytes", "down_bytes", "status"]
COUNTERS = COLUMNS[6:10]


@dataclass
class Job:
    engine: str
    source: str
    out: str
    layout: str
    format: str
    text_keys: bool

    def columns(self) -> dict[str, bool]:
        """Each column's name, and whether it is text. Phones are read as numbers where they can be: that is faster."""
        text = {"mac", "ip", "host", "kind"} | ({"phone"} if self.text_keys or self.layout == "json" else set())
        return {name: name in text for name in (["phone", *COUNTERS] if self.layout == "json" else COLUMNS)}


def query(table: str) -> str:
    sums = ", ".join(f"sum({name}) AS sum_{name}" for name in COUNTERS)
    named = ", ".join(f"sum_{name} AS {name}" for name in COUNTERS)
    return (
        f"SELECT phone AS subscriber, {named}, sum_up_bytes + sum_down_bytes AS total_bytes "
        f"FROM (SELECT phone, {sums} FROM {table} GROUP BY phone) ORDER BY total_bytes DESC, subscriber"
    )


def duckdb(job: Job) -> Callable[[], object]:
    import duckdb

    columns = {name: "VARCHAR" if text else "BIGINT" for name, text in job.columns().items()}
    source = f"{job.source}/*" if Path(job.source).is_dir() else job.source
    table = {
        "json": f"read_json('{source}', format='newline_delimited', columns={columns})",
        "tsv": f"read_csv('{source}', delim='\t', header=false, quote='', auto_detect=false, columns={columns})",
        "csv": f"read_csv('{source}', delim=',', header=true, quote='\"', auto_detect=false, columns={columns})",
    }[job.layout]
    options = {"tsv": "FORMAT csv, DELIMITER '\t', HEADER false", "csv": "FORMAT csv", "json": "FORMAT json"}
    duckdb.execute("SET threads=2; SET enable_progress_bar=false")
    return lambda: duckdb.execute(f"COPY ({query(table)}) TO '{job.out}' ({options[job.format]})")


def clickhouse(job: Job) -> Callable[[], object]:
    import chdb

    columns = ", ".join(f"{name} {'String' if text else 'UInt64'}" for name, text in job.columns().items())
    table = f"file('{job.source}', {'JSONEachRow' if job.layout == 'json' else 'TSV'}, '{columns}')"
    chdb.query("SELECT 1")
    return lambda: Path(job.out).write_bytes(chdb.query(f"{query(table)} SETTINGS max_threads=2", "TSV").bytes())


def polars(job: Job) -> Callable[[], object]:
    os.environ["POLARS_MAX_THREADS"] = "2"
    import polars as pl

    schema = {name: pl.String if text else pl.Int64 for name, text in job.columns().items()}
    if job.layout == "json":
        table = pl.scan_ndjson(job.source, schema=schema)
    else:
        table = pl.scan_csv(job.source, separator="\t", has_header=False, quote_char=None, schema=schema)
    sums = table.group_by("phone").agg(pl.col(COUNTERS).sum())
    rows = sums.with_columns(total=pl.col("up_bytes") + pl.col("down_bytes"))
    ranked = rows.sort(["total", "phone"], descending=[True, False])
    return lambda: ranked.sink_csv(job.out, separator="\t", include_header=False)


def main() -> None:
    engines = {"duckdb": duckdb, "clickhouse": clickhouse, "polars": polars}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=engines)
    parser.add_argument("source")
    parser.add_argument("out")
    parser.add_argument("--layout", choices=["tsv", "json", "csv"], default="tsv", help="csv is for duckdb only")
    parser.add_argument("--format", choices=["tsv", "json", "csv"], default="tsv", help="for duckdb only")
    parser.add_argument("--text-keys", action="store_true")
    job = Job(**vars(parser.parse_args()))
    run = engines[job.engine](job)
    start = time.perf_counter()
    run()
    print(f"{time.perf_counter() - start:.3f}")


if __name__ == "__main__":
    main()
