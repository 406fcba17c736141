"""What a running service costs, and how quickly it alerts, restores and hands over."""

import itertools
import json
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from service.instance import QUIET, Instance, Job, wait_until

NewJob = Callable[[str], Job]
MONTH = "window = [{ size = 'month' }]"


def idle(new_job: NewJob) -> Iterator[str]:
    with new_job("") as job:
        service = job.start()
        wait_until(service.is_running)
        time.sleep(2)
        before = service.cpu_seconds()
        time.sleep(15)
        yield f"| idle | {(service.cpu_seconds() - before) / 15:.2%} of a core, {service.megabytes():.0f} MB |"


def takeover(new_job: NewJob) -> Iterator[str]:
    def resumes(service: Instance) -> float:
        return wait_until(lambda: service.status()["last_commit"] and service.is_running())

    def standby() -> Instance:
        service = job.start()
        wait_until(lambda: service.status()["phase"] == "standby")
        return service

    with new_job(MONTH) as job:
        job.generate("--records 8000000 --subscribers 1000000 --spread even")
        first = job.start()
        wait_until(lambda: first.counted() == 8_000_000)
        job.keep_generating("--rate 20000 --subscribers 1000000 --spread even")
        first.end(signal.SIGKILL)
        second = job.start()
        yield f"| commits resume after `kill -9` and a restart, 1 million subscribers | {resumes(second):.1f} s |"
        third = standby()
        second.process.send_signal(signal.SIGSTOP)
        yield f"| the same after a freeze, with a standby | {resumes(third):.1f} s |"
        fourth = standby()
        third.process.terminate()
        yield f"| the same after SIGTERM, with a standby | {resumes(fourth):.1f} s |"


def latency(new_job: NewJob) -> Iterator[str]:
    """Each probe is a new subscriber with one record above the threshold."""
    for every in ("1s", "100ms"):
        rules = "window = [{ size = 'month' }]\nalert = [{ name = 'probe', window = 'month', above = '1 PB' }]"
        with new_job(f"{rules}\ncheckpoint.every = '{every}'") as job:
            wait_until(job.start().is_running)
            job.keep_generating("--rate 500000 --subscribers 1000000")
            delays = probe(job, count=1000, seconds=15)
        median, worst = statistics.median(delays), statistics.quantiles(delays, n=100)[-1]
        yield f"| alert at 500,000 records a second, `every = {every}` | median {median:.0f} ms, p99 {worst:.0f} ms |"


def probe(job: Job, count: int, seconds: float) -> list[float]:
    producer = Producer({"bootstrap.servers": job.brokers, "linger.ms": 0})
    consumer = Consumer({"bootstrap.servers": job.brokers, "group.id": job.name, "enable.auto.commit": False})
    consumer.assign([TopicPartition(job.results, 0, 0)])
    time.sleep(3)

    def send() -> None:
        for _ in range(count):
            record = {"phone": f"probe {time.time()}", "up_bytes": 10**15, "down_bytes": 0}
            producer.produce(job.name, json.dumps(record).encode())
            time.sleep(seconds / count)

    threading.Thread(target=send).start()
    delays: list[float] = []
    while len(delays) < count:
        message = consumer.poll(30)
        if message is None:
            raise TimeoutError("an alert did not come")
        row = json.loads(message.value() or b"")
        if row["type"] == "alert":
            delays.append(1000 * (time.time() - float(row["subscriber"].split()[1])))
    producer.flush()
    consumer.close()
    return delays


def age(new_job: NewJob) -> Iterator[str]:
    """The same subscribers after ten times the records. The log is as large as a restore finds it."""
    with new_job(MONTH) as job:
        for seed, (more, total) in enumerate([(10, 10), (90, 100)]):
            job.generate(f"--records {more}000000 --subscribers 1000000 --spread even --seed {seed}")
            subprocess.run(job.command("run", "--until-end"), check=True, env=QUIET)
            service = job.start()
            wait_until(service.is_restoring)
            seconds = wait_until(service.is_running)
            service.end()
            consumer = Consumer({"bootstrap.servers": job.brokers, "group.id": "size", "enable.auto.commit": False})
            consumer.assign([TopicPartition(f"{job.name}.state", 0, OFFSET_BEGINNING)])
            size = 0
            while messages := consumer.consume(100, 2):
                size += sum(len(message.value() or b"") for message in messages)
            consumer.close()
            figures = f"{size / 1e6:.0f} MB, restored in {seconds:.1f} s"
            yield f"| state topic of 1 million subscribers after {total} million records | {figures} |"


def scale(new_job: NewJob, subscribers: int) -> Iterator[str]:
    """One month's window takes them all, and a record from the next month closes it while more keep coming."""
    with new_job(MONTH + "\ntime.idle = '1s'\nlimits.entries = 1000000000") as job:
        # Drawing n times from m leaves m(1 - e^(-n/m)) distinct: here a little more than was asked for.
        draws, service = subscribers * 3 // 2, job.start()
        job.generate(f"--records {draws} --subscribers {draws} --spread even --start 2026-03-01 --span 1d")
        job.generate(
            f"--records {draws // 8} --subscribers {draws} --spread even --start 2026-03-02 --span 1d --seed 2"
        )
        wait_until(lambda: service.counted() == draws + draws // 8)
        time.sleep(5)
        count = service.status()["subscribers"]
        each, peak = (1e6 * service.megabytes(peak) / count for peak in (False, True))
        yield f"| memory, {count:,} subscribers in one open window | {each:.0f} bytes each; {peak:.0f} at the peak |"
        scrapes = [wait_until(lambda: service.get("/metrics")) for _ in range(50)]
        yield f"| slowest of 50 scrapes | {1000 * max(scrapes):.1f} ms |"
        service.end()
        service = job.start()
        wait_until(service.is_restoring)
        seconds = wait_until(service.is_running)
        yield f"| restore | {seconds:.1f} s; {1e6 * service.megabytes(peak=True) / count:.0f} bytes each at the peak |"

        job.keep_generating("--rate 20000")
        wait_until(service.counted)
        changes, counted = [time.perf_counter()], service.counted()
        while service.metric("open_windows") > 1:
            time.sleep(0.05)
            if counted != (counted := service.counted()):
                changes.append(time.perf_counter())
        # The last change comes with the first ordinary commit after the window is out.
        longest = max(after - before for before, after in itertools.pairwise(changes[:-1]))
        yield f"| closing that window | {changes[-1] - changes[0]:.1f} s, counting new records every {longest:.2f} s |"


def shares(new_job: NewJob, records: int) -> Iterator[str]:
    """One instance for each share. They are started first, and the input comes at a steady million records a second."""
    yield "| traffic | shares | CPU ns a record | exchange bytes a record | largest instance | its subscribers |"
    yield "|---|---|---|---|---|---|"
    for spread in ("skewed", "even"):
        for count in (1, 2, 4, 16):
            with new_job(f"shares = {count}\n{MONTH}") as job:
                yield f"| {spread} | {count} | {spread_over(job, count, records, spread)} |"


def spread_over(job: Job, count: int, records: int, spread: str) -> str:
    services = [job.start()]
    wait_until(services[0].is_running)
    services += [job.start() for _ in range(count - 1)]
    wait_until(
        lambda: all(service.is_running() and len(service.status()["shares"]["held"]) == 1 for service in services)
    )
    before = sum(service.cpu_seconds() for service in services)
    job.generate(f"--records {records} --rate 1000000 --subscribers 4000000 --spread {spread}")
    while sum(service.counted() for service in services) < records:
        time.sleep(0.5)
    time.sleep(2)
    cpu = (sum(service.cpu_seconds() for service in services) - before) / records
    exchanged = sum(service.metric("exchange_written_bytes_total") for service in services) / records
    held = [service.status()["subscribers"] for service in services]
    megabytes = max(service.megabytes() for service in services)
    return f"{1e9 * cpu:.0f} | {exchanged:.1f} | {megabytes:.0f} MB | {max(held):,} of {sum(held):,}"
