"""Times `flowtally sum` beside Polars, DuckDB and ClickHouse, checks that all write the same bytes, prints a table.

`bench/run files` starts it. Each figure is the best of several runs, from the page cache.
flowtally is timed from start to exit; the peers time themselves, without Python's start and their imports.
"""

import argparse
import filecmp
import gzip
import os
import shutil
import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, islice, takewhile
from pathlib import Path

from peers import COLUMNS

from measure import Result, measure

PEERS = ("polars", "duckdb", "clickhouse")
GENERATED = {
    "skewed.log": ["--layout=access-log", "--subscribers=1000000"],
    "even.log": ["--layout=access-log", "--subscribers=5000000", "--spread=even"],
    "skewed.json": ["--layout=json", "--subscribers=1000000"],
    "names.log": ["--layout=access-log", "--subscribers=1000000", "--keys=name"],
}


@dataclass(frozen=True)
class Case:
    title: str
    source: str
    peers: tuple[str, ...] = ("duckdb",)
    format: str = "tsv"
    piped: bool = False
    peer_flags: tuple[str, ...] = ()


CASES = {
    "skewed": Case("access log, 1 million skewed", "skewed.log", PEERS),
    "even": Case("access log, 5 million even", "even.log", PEERS),
    "json": Case("JSON, 1 million skewed", "skewed.json", PEERS, peer_flags=("--layout=json",)),
    "stdin": Case("through a pipe", "skewed.log", piped=True),
    "gzip": Case("gzip", "skewed.log.gz"),
    "quoted": Case("CSV, every cell quoted", "quoted.csv", peer_flags=("--layout=csv",)),
    "files": Case("files of 2,000 lines", "parts"),
    "names": Case("34-byte subscribers", "names.log", peer_flags=("--text-keys",)),
    "csv-out": Case("CSV output", "skewed.log", format="csv"),
    "json-out": Case("JSON output", "skewed.log", format="json", peer_flags=("--text-keys",)),
    "table-out": Case("table output", "skewed.log", peers=(), format="table"),
}


@dataclass
class Bench:
    flowtally: Path
    data: Path
    records: int
    runs: int
    peers: list[str]

    def source(self, name: str) -> Path:
        """Makes an input, unless an earlier run has."""
        path = self.data / name
        if not path.exists():
            draft = self.data / f"draft-{name}"
            self.make(name, draft)
            draft.rename(path)
            os.sync()
        return path

    def make(self, name: str, path: Path) -> None:
        if name in GENERATED:
            with path.open("wb") as out:
                span = [f"--records={self.records}", "--start=2026-03-01T12:00:00Z", "--span=10m"]
                subprocess.run([self.flowtally, "generate", *span, *GENERATED[name]], stdout=out, check=True)
            return
        with self.source("skewed.log").open("rb") as log:
            if name == "parts":
                path.mkdir(exist_ok=True)
                for number, lines in enumerate(takewhile(bool, (list(islice(log, 2000)) for _ in count()))):
                    (path / f"part-{number:05}").write_bytes(b"".join(lines))
            elif name == "quoted.csv":
                with path.open("wb") as out:
                    out.write(",".join(COLUMNS).encode() + b"\n")
                    out.writelines(b'"' + line[:-1].replace(b"\t", b'","') + b'"\n' for line in log)
            else:
                with gzip.open(path, "wb", compresslevel=1) as archive:
                    shutil.copyfileobj(log, archive)

    def once(self, engine: str, case: Case) -> Result:
        source, out = self.source(case.source), self.data / f"{engine}.out"
        out.unlink(missing_ok=True)
        named = "/dev/stdin" if case.piped else source
        with ExitStack() as stack:
            cat = stack.enter_context(subprocess.Popen(["cat", source], stdout=subprocess.PIPE)) if case.piped else None
            stdin = cat.stdout if cat else None
            if engine == "flowtally":
                command = [self.flowtally, "sum", "--threads=2", f"--format={case.format}", named]
                return measure(command, stdin.fileno() if stdin else None, out)
            peer = [sys.executable, Path(__file__).with_name("peers.py"), engine, named, out, f"--format={case.format}"]
            report = self.data / "seconds.out"
            result = measure([*peer, *case.peer_flags], stdin.fileno() if stdin else None, report)
            return Result(float(report.read_text()), result.megabytes)

    def row(self, case: Case) -> str:
        peers = [peer for peer in case.peers if peer in self.peers]
        engines = ["flowtally", *peers]
        rounds = [[self.once(engine, case) for engine in engines] for _ in range(self.runs)]
        best = {engine: min(results[index] for results in rounds) for index, engine in enumerate(engines)}
        for peer in peers:
            if not filecmp.cmp(self.data / "flowtally.out", self.data / f"{peer}.out", shallow=False):
                sys.exit(f"{case.title}: flowtally.out and {peer}.out in {self.data} differ")
        ratio = f"{min(best[peer] for peer in peers).seconds / best['flowtally'].seconds:.1f}x" if peers else ""
        return " | ".join(["", case.title, *(str(best.get(name, "")) for name in ["flowtally", *PEERS]), ratio, ""])

    def tiny_milliseconds(self) -> float:
        tiny = self.data / "tiny.log"
        with self.source("skewed.log").open("rb") as log:
            tiny.write_bytes(b"".join(islice(log, 20)))
        runs = [measure([self.flowtally, "sum", tiny], None, Path(os.devnull)).seconds for _ in range(101)]
        return 1000 * statistics.median(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; default all")
    parser.add_argument("--binary", type=Path, default=Path("target/release/flowtally"))
    parser.add_argument("--data", type=Path, default=Path("target/bench"), help="keeps the inputs: 750 bytes a record")
    parser.add_argument("--records", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", type=lambda names: names.split(","), default=list(PEERS), metavar="A,B")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    bench = Bench(args.binary.resolve(), args.data / f"files-{args.records}", args.records, args.runs, args.peers)
    bench.data.mkdir(parents=True, exist_ok=True)
    print(f"| {args.records:,} records | flowtally | Polars | DuckDB | ClickHouse | against the fastest |")
    print("|---|---|---|---|---|---|")
    for name in args.cases or CASES:
        print(bench.row(CASES[name]).strip(), flush=True)
    print(f"\nA file of 20 lines: {bench.tiny_milliseconds():.1f} ms (median of 101 runs).")


if __name__ == "__main__":
    main()
