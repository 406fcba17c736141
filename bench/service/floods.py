"""Measures what the worst messages of up to 1 MB cost: memory, the size of commits, and other records' wait."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from confluent_kafka import Producer

from service.instance import Instance, Job, wait_until

DAY = 86_400
WATCHED_SECONDS = 8


def line(subscriber: object, seconds: int) -> str:
    return json.dumps({"phone": str(subscriber), "ts": seconds, "up_bytes": 1, "down_bytes": 1}, separators=(",", ":"))


def hopping(every: str) -> str:
    return f"window = [{{ size = '24h', every = '{every}' }}]"


@dataclass
class Case:
    settings: str
    lines: int
    # From the line's number and the time now.
    line: Callable[[int, int], str]
    # How far the messages' Kafka timestamps are ahead, in seconds.
    ahead: int = 0


CASES = {
    "15,000 late lines, 24 h by 30 s": Case(hopping("30s"), 15_000, lambda n, now: line(n, now - 3 * DAY)),
    "10,000 times over decades, 24 h by 1 m": Case(hopping("1m"), 10_000, lambda n, now: line(n, scattered(n, now))),
    "the same by 10 s": Case(hopping("10s"), 10_000, lambda n, now: line(n, scattered(n, now))),
    "15,000 minutes, years ahead": Case("", 15_000, lambda n, now: line(1, now + 999 * DAY + 120 * n), 4000 * DAY),
    "490,000 bad lines": Case("", 490_000, lambda n, now: "x"),
}


def scattered(number: int, now: int) -> int:
    return now - 2 * DAY - number * 130_003 % (50 * 365 * DAY)


def floods(new_job: Callable[[str, int], Job]) -> Iterator[str]:
    yield "| message | messages | peak MB | state written, MB a commit | longest wait of another record, s |"
    yield "|---|--:|--:|--:|--:|"
    for name, case in CASES.items():
        for messages in (1, 10):
            with new_job(case.settings, 2) as job:
                yield f"| {name} | {messages} | {flood(job, case, messages)} |"


def flood(job: Job, case: Case, messages: int) -> str:
    producer, now = Producer({"bootstrap.servers": job.brokers, "linger.ms": 0}), int(time.time())
    # These close the windows for which the late lines come.
    for seconds in (now - 3 * DAY, *[now] * 40):
        for partition in (0, 1):
            producer.produce(job.name, line("first", seconds), partition=partition)
    producer.flush()
    instance = job.start()
    wait_until(lambda: instance.counted() == 82)
    time.sleep(3)

    commits, written = instance.metric("commits_total"), instance.metric("state_written_bytes_total")
    for message in range(messages):
        lines = (case.line(message * case.lines + number, now) for number in range(case.lines))
        producer.produce(job.name, "\n".join(lines), partition=0, timestamp=(now + case.ahead) * 1000)
    producer.flush()
    waits: list[float] = []
    end = time.perf_counter() + WATCHED_SECONDS
    while time.perf_counter() < end:
        subscriber = f"other{len(waits)}"
        producer.produce(job.name, line(subscriber, int(time.time())), partition=1)
        producer.flush()
        waits.append(wait_until(partial(knows, instance, subscriber)))
    # A message that the broker refused would cost nothing.
    wait_until(lambda: instance.metric("input_bytes_total") > messages * case.lines * len(case.line(0, now)))
    commits = instance.metric("commits_total") - commits
    written = instance.metric("state_written_bytes_total") - written
    return f"{instance.megabytes(peak=True):.0f} | {written / commits / 1e6:.2f} | {max(waits):.1f}"


def knows(instance: Instance, subscriber: str) -> bool:
    try:
        return bool(instance.get(f"/api/v1/subscribers/{subscriber}"))
    except OSError:
        return False
