"""Times the other commands and the API at two sizes, beside peers that sum the same records."""

import os
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import measure
from service.instance import Job, wait_until

PEERS = Path(__file__).parents[1] / "files/peers.py"


def time_all(job: Job, other: Job, records: int) -> dict[str, str]:
    """`other` takes the generator's records, and then the import."""
    times: dict[str, str] = {}
    log, export, out = job.folder / "records", job.folder / f"{job.name}.export", job.folder / "out"

    def run(title: str, command: list[str], to: Path = out) -> None:
        times[title] = str(measure(command, None, to))

    traffic = f"--records={records} --subscribers={records // 20} --start=2026-03-01T12:00:00Z --span=10m".split()
    run("`generate` to a file", [str(job.binary), "generate", *traffic], log)
    os.sync()
    run("`generate` to a topic", other.command("generate", *traffic))
    run("`send`", job.command("send", log))
    run("`run --until-end`", job.command("run", "--until-end"))
    run("`totals`", job.command("totals"))
    subscriber = out.read_text().splitlines()[1000].split()[0]
    run("`totals` of one subscriber", job.command("totals", subscriber))
    run("`totals` of a closed window", job.command("totals", "--window=1m", "--at=2026-03-01T12:03:00Z"))
    run("`audit`", job.command("audit"))
    run("`explain`", job.command("explain", subscriber))
    run("`state export`", job.command("state", "export", export))
    run("`state import`", other.command("state", "import", export, "--start=earliest"))
    times["Flink, summing the topic"] = str(job.peers().flink("FlinkStream", 10, "plain").cost)
    cost = measure([sys.executable, PEERS, "duckdb", log, job.folder / "sums", "--layout=json"], None, out)
    times["DuckDB, summing the file"] = f"{float(out.read_text()):.2f} s, {cost.megabytes} MB"

    service = job.start()
    wait_until(service.is_running)
    for path in ("/metrics", "/api/v1/status", "/api/v1/top", "/api/v1/subscribers/{}"):
        seconds = [wait_until(partial(service.get, path.format(subscriber))) for _ in range(200)]
        times[f"`GET {path.format('…')}`, median"] = f"{1000 * statistics.median(seconds):.1f} ms"
    return times


def commands(new_job: Callable[[str], Job], records: int) -> Iterator[str]:
    columns = []
    for size in (records // 10, records):
        with new_job("") as job, new_job("") as other:
            columns.append(time_all(job, other, size))
    yield f"| | {records // 10:,} records | {records:,} records |"
    yield "|---|---|---|"
    yield from (f"| {title} | {small} | {columns[1][title]} |" for title, small in columns[0].items())
