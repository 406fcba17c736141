"""Times one-minute sums from Kafka to Kafka on flowtally and its peers, checks that they agree, prints a table.

Each engine is one process, timed from start to exit. Peers get two threads, and flowtally its defaults.
Results are compared by the digest that digest.rs defines.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from measure import Result, measure

HERE = Path(__file__).parent


def output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@dataclass
class Run:
    cost: Result
    # What the run can be checked by: "usage" or "summary" rows, or the number of "records".
    digests: dict[str, str]


@dataclass
class Bench:
    brokers: str
    build: Path
    folder: Path
    records: int
    config: str
    topic: str = "traffic"

    def create_topic(self, name: str, partitions: int) -> None:
        flags = ["--bootstrap-server", self.brokers, "--create", "--topic", name, "--partitions", partitions]
        output("scripts/kafka", "tool", "TopicCommand", *flags)

    def new_output(self) -> str:
        name = f"out-{uuid.uuid4().hex[:8]}"
        self.create_topic(name, 1)
        return name

    def measure(self, *command: object) -> tuple[Result, str]:
        out = self.folder / "stdout"
        return measure(command, None, out), out.read_text().strip()

    def digests(self, topic: str) -> dict[str, str]:
        return dict(json.loads(output(self.build / "examples/digest", self.brokers, topic)))

    def flowtally(self, usage_rows: bool) -> Run:
        out, config = self.new_output(), self.folder / "flowtally.toml"
        window = f"window = [{{ size = '1m', usage_rows = {str(usage_rows).lower()} }}]"
        config.write_text(f"name = '{out}'\noutput.topic = '{out}'\n{window}\n{self.config}")
        flags = ["-c", config, "-b", self.brokers, "-t", self.topic, "--listen=127.0.0.1:0"]
        cost, _ = self.measure(self.build / "flowtally", "run", "--until-end", "--close-windows", *flags)
        digests = self.digests(out)
        return Run(cost, digests if usage_rows else {"summary": digests["summary"]})

    def bare(self) -> Run:
        # flowtally's allocator goes without huge pages to save memory. The bare reader is faster with them.
        reader = ["env", "MIMALLOC_ALLOW_THP=2", self.build / "examples/bare_reader"]
        cost, records = self.measure(*reader, self.brokers, self.topic)
        return Run(cost, {"records": records})

    def java(self, main: str, out: str, *args: object) -> tuple[Result, str]:
        options = ["-Xmx10g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
        options += [f"-Djava.io.tmpdir={self.folder}", "-cp", output(HERE / "build-peers")]
        options += [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "util")]
        return self.measure("java", *options, main, self.brokers, self.topic, out, *args)

    def flink(self, main: str, *args: object) -> Run:
        out = self.new_output()
        cost, _ = self.java(main, out, *args)
        return Run(cost, {"usage": self.digests(out)["usage"]})

    def streams(self) -> Run:
        return self_timed(*self.java("Streams", self.new_output(), self.records))

    def clickhouse(self) -> Run:
        return self_timed(*self.measure(sys.executable, HERE / "clickhouse.py", self.brokers, self.topic, self.records))


def self_timed(cost: Result, report: str) -> Run:
    """A peer that publishes nothing stops its own clock, and then works out its digest."""
    seconds, digest = report.split()
    return Run(replace(cost, seconds=float(seconds)), {"usage": digest})


ENGINES: dict[str, tuple[str, Callable[[Bench], Run]]] = {
    "flowtally": ("flowtally", lambda bench: bench.flowtally(usage_rows=True)),
    "no-usage": ("flowtally without `usage` rows", lambda bench: bench.flowtally(usage_rows=False)),
    "bare": ("rdkafka alone, nothing parsed", Bench.bare),
    "flink": ("Flink DataStream", lambda bench: bench.flink("FlinkStream", 10, "plain")),
    "flink-combiner": ("Flink DataStream with a combiner", lambda bench: bench.flink("FlinkStream", 10, "combine")),
    "flink-1s": ("Flink DataStream, checkpoints every 1 s", lambda bench: bench.flink("FlinkStream", 1, "plain")),
    "flink-sql": ("Flink SQL, two-phase", lambda bench: bench.flink("FlinkSql", 10)),
    "streams": ("Kafka Streams", Bench.streams),
    "clickhouse": ("ClickHouse, Kafka engine", Bench.clickhouse),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--brokers", required=True, help="bench/run sets this")
    parser.add_argument("--records", type=int, default=20_000_000, help="over ten minutes of event time")
    parser.add_argument("--subscribers", type=int, default=1_000_000, help="how many to draw from")
    parser.add_argument("--partitions", type=int, default=8, help="of the input")
    parser.add_argument("--peers", default="no-usage,bare,flink,flink-combiner", help=f"all, or of {list(ENGINES)[1:]}")
    parser.add_argument("--runs", type=int, default=3, help="of each engine; the fastest counts")
    parser.add_argument("--generate", default="", help="more flags for `flowtally generate`, such as --spread=even")
    parser.add_argument("--config", default="", help="more TOML for flowtally, such as shares=4")
    parser.add_argument("--build", type=Path, default=Path("target/release"), help="holds the binaries")
    args = parser.parse_args()
    args.peers = list(ENGINES)[1:] if args.peers == "all" else list(filter(None, args.peers.split(",")))
    if unknown := set(args.peers) - set(ENGINES):
        parser.error(f"no such peer: {', '.join(unknown)}")
    return args


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.brokers, args.build, Path(folder), args.records, args.config, f"in-{uuid.uuid4().hex[:8]}")
        bench.create_topic(bench.topic, args.partitions)
        workload = [f"--records={args.records}", f"--subscribers={args.subscribers}", *shlex.split(args.generate)]
        workload += ["--start=2026-03-01T12:00:00Z", "--span=10m", "-b", args.brokers, "-t", bench.topic]
        output(args.build / "flowtally", "generate", *workload)
        # Untimed, so that the first engine does not pay for warming the broker up.
        bench.flowtally(usage_rows=True)

        # The engines take turns, so that a slow spell of the machine falls on no one of them alone.
        agreed, costs = {"records": str(args.records)}, defaultdict(list)
        for name in ["flowtally", *args.peers] * args.runs:
            title, engine = ENGINES[name]
            # Each starts alike: with the input in the page cache, and nothing of the last one's still to be written.
            os.sync()
            bench.bare()
            run = engine(bench)
            print(f"{title}: {run.cost}", file=sys.stderr)
            costs[title].append(run.cost)
            for kind, digest in run.digests.items():
                if agreed.setdefault(kind, digest) != digest:
                    sys.exit(f"{title} disagrees on {kind}: {digest}, not {agreed[kind]}")

        print(f"| {args.records:,} records | seconds | slowest | CPU seconds | peak MB | time ratio | memory ratio |")
        print("|---|---|---|---|---|---|---|")
        ours = min(costs["flowtally"])
        for title, runs in costs.items():
            cost = min(runs)
            figures = f"{cost.seconds:.1f} | {max(runs).seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.megabytes:,}"
            ratios = f"{cost.seconds / ours.seconds:.2f} | {cost.megabytes / ours.megabytes:.2f}"
            print(f"| {title} | {figures} | {ratios} |")
        print("\nAll results agree. Ratios are to the first row.")


if __name__ == "__main__":
    main()
