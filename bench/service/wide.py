"""Times `run` on inputs and settings that nobody tuned it to, at two sizes, to find slow corners.

Flink reads the larger input too, always for one-minute sums alone, which is the same work or less.
"""

import random
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from confluent_kafka import Producer

from measure import Result, measure
from service.instance import QUIET, Job

REPLAY = "--start 2026-03-01T12:00:00Z --span 10m --subscribers 1000000"
SIZES = "window = [" + ", ".join(f"{{ size = '{size}' }}" for size in ("1m", "5m", "1h", "day", "month")) + "]"


def shuffled(line: bytes) -> bytes:
    members = line[1:-1].split(b",")
    random.shuffle(members)
    return b"{" + b",".join(members) + b"}"


def half_for_one(line: bytes) -> bytes:
    return re.sub(rb'"phone":"\d+"', b'"phone":"13700000000"', line) if random.random() < 0.5 else line


@dataclass
class Case:
    flags: str = ""
    settings: str = ""
    partitions: int = 8
    output_partitions: int = 1
    # Changes each of a pool of generated lines, which is then sent again and again.
    rewrite: Callable[[bytes], bytes] | None = None
    # Lines to a message, which needs a producer of our own.
    lines: int = 1
    # A few records have closed every window before.
    is_late: bool = False
    # Only this part of the records is used, because each is so much more work.
    part: int = 1
    # Flink has to split messages or drop bad records, which costs it time.
    is_untidy: bool = False


CASES = {
    "plain": Case(),
    "even traffic": Case("--spread even"),
    "one subscriber with half the records": Case(rewrite=half_for_one),
    "long text keys": Case("--keys name"),
    "IPv6 keys": Case(rewrite=lambda line: line.replace(b'"phone":"', b'"phone":"2001:db8:0:700:aaaa:')),
    "changing key order": Case(rewrite=shuffled),
    "spaces": Case(rewrite=lambda line: line.replace(b'":', b'" : ').replace(b',"', b', "')),
    "escapes": Case(rewrite=lambda line: line.replace(b'"phone":"1', b'"phone":"\\u0031')),
    "2 KB of unread fields": Case(
        rewrite=lambda line: b'{"note":"' + random.randbytes(1000).hex().encode() + b'",' + line[1:], part=10
    ),
    "100 lines a message": Case(rewrite=lambda line: line, lines=100, is_untidy=True),
    "1 partition": Case(partitions=1),
    "256 partitions": Case(partitions=256),
    "64 output partitions": Case(output_partitions=64),
    **{f"compression {codec}": Case(f"-X compression.type={codec}") for codec in ("none", "gzip", "snappy", "zstd")},
    "five windows": Case(settings=SIZES),
    "an hour every 10 s, no `usage` rows": Case(
        settings="window = [{ size = '1h', every = '10s', usage_rows = false }]"
    ),
    "`top = 10000`": Case(settings="window = [{ size = '1m', top = 10000 }]"),
    "all records late": Case(is_late=True),
    "99% rejected": Case(rewrite=lambda line: line if random.random() < 0.01 else line[:-1], part=10, is_untidy=True),
}


def fill(job: Job, case: Case, records: int) -> None:
    if case.rewrite is None:
        return job.generate(f"--records {records} {REPLAY} {case.flags}")
    pool = min(records, 200_000)
    made = subprocess.run(
        [job.binary, "generate", f"--records={pool}", *REPLAY.split()], check=True, capture_output=True
    )
    lines = [case.rewrite(line) for line in made.stdout.splitlines()]
    # Each stretch of the pool is repeated in place, so that time still runs forwards.
    stretches = [b"\n".join(lines[start : start + 100]) for start in range(0, pool, 100)]
    if case.lines > 1:
        producer = Producer(
            {"bootstrap.servers": job.brokers, "compression.type": "lz4", "queue.buffering.max.kbytes": 2**31 - 1}
        )
        for stretch in stretches:
            for _ in range(records // pool):
                producer.produce(job.name, stretch)
            producer.poll(0)
        producer.flush()
        return None
    with subprocess.Popen(job.command("send"), stdin=subprocess.PIPE, env=QUIET) as send:
        assert send.stdin
        for stretch in stretches:
            send.stdin.write((stretch + b"\n") * (records // pool))
    return None


def time_case(job: Job, case: Case, records: int) -> Result:
    run = job.command("run", "--until-end", "--close-windows")
    if case.output_partitions > 1:
        job.peers().create_topic(job.results, case.output_partitions)
    if case.is_late:
        fill(job, case, 1000)
        subprocess.run(run, check=True, env=QUIET)
    fill(job, case, records)
    return measure(run, None, job.folder / "out")


def time_flink(job: Job, case: Case) -> Result:
    bench = job.peers()
    flink = bench.flink("FlinkStream", 10, "lines" if case.is_untidy else "plain")
    if not case.settings and not case.is_late and flink.digests["usage"] != bench.digests(job.results)["usage"]:
        sys.exit(f"Flink's rows differ in {case}")
    return flink.cost


def wide(new_job: Callable[[str, int], Job], records: int, only: str) -> Iterator[str]:
    yield f"| case | {records // 10:,} records | {records:,} records | Flink, {records:,} records |"
    yield "|---|---|---|---|"
    for name, case in CASES.items():
        if only in name:
            with new_job(case.settings, case.partitions) as job:
                costs = [time_case(job, case, records // 10 // case.part)]
            with new_job(case.settings, case.partitions) as job:
                costs += [time_case(job, case, records // case.part), time_flink(job, case)]
            cells = " | ".join(f"{cost.seconds:.1f} s" for cost in costs)
            yield f"| {name}{f', 1/{case.part} as many' if case.part > 1 else ''} | {cells} |"
