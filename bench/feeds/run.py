"""Times each feed through `sum` and `run` on the same number of bytes, checks the sums, and prints a table."""

import argparse
import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from feeds.traffic import FEEDS, SUBSCRIBERS, Feed, events, table
from measure import measure

TOTALS = ["--fields", "total_bytes", "--format", "tsv"]


def write(feed: Feed, path: Path, size: int) -> int:
    """Returns the traffic in the file. A file from an earlier run is used again."""
    note = path.with_suffix(".total")
    if not note.exists():
        total = 0
        with path.open("w") as file:
            for event in events(feed.even):
                total += event.up + event.down
                size -= file.write(feed.line(event) + "\n")
                if size <= 0:
                    break
        note.write_text(str(total))
    return int(note.read_text())


def check(out: Path, expected: int) -> None:
    if (found := sum(map(int, out.read_text().split()))) != expected:
        sys.exit(f"wrong sums: {found} bytes in place of {expected}")


def time_feed(args: argparse.Namespace, name: str, folder: Path) -> list[float]:
    """The best seconds of `sum`, and of `run` if there is a broker."""
    file, config, out = folder / f"{name}-{args.megabytes}.ndjson", folder / "flowtally.toml", folder / "out"
    expected = write(FEEDS[name], file, args.megabytes * 1_000_000)
    config.write_text(FEEDS[name].config)
    summing = [args.flowtally, "sum", "-c", config, "--threads=2", *TOTALS, file]
    seconds = [min(measure(summing, None, out) for _ in range(args.repeats)).seconds]
    check(out, expected)
    if args.brokers:
        topic = f"feed-{uuid.uuid4().hex[:8]}"
        kafka = ["-c", config, "-b", args.brokers, "-t", topic]
        measure([args.flowtally, "send", *kafka, "--partitions=8", file], None, out)
        running = [args.flowtally, "run", *kafka, "--until-end", "--close-windows", "--threads=2"]
        running += ["--listen=127.0.0.1:0"]
        runs = [measure([*running, f"--name={topic}-{n}"], None, out) for n in range(args.repeats)]
        measure([args.flowtally, "totals", *kafka, f"--name={topic}-0", *TOTALS], subprocess.DEVNULL, out)
        check(out, expected)
        seconds.append(min(runs).seconds)
    return seconds


def compare(args: argparse.Namespace, folder: Path) -> None:
    (folder / "subscribers.csv").write_text(table(SUBSCRIBERS))
    commands = ["sum", "run"] if args.brokers else ["sum"]
    print("| feed |" + "".join(f" `{command}`, MB/s | against json |" for command in commands))
    print("|---|" + "---:|---:|" * len(commands))
    plain = time_feed(args, "json", folder)
    for name in args.feeds:
        pairs = zip(plain if name == "json" else time_feed(args, name, folder), plain, strict=True)
        print(f"| {name} |" + "".join(f" {args.megabytes / own:.0f} | {json / own:.2f} |" for own, json in pairs))

    (folder / "subscribers.csv").write_text(table(1_000_000))
    (folder / "flowtally.toml").write_text("subscribers.file = 'subscribers.csv'")
    loading = [args.flowtally, "sum", "-c", folder / "flowtally.toml", os.devnull]
    print(f"\nA subscriber table of a million rows loads in {measure(loading, None, folder / 'out')}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", nargs="+", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--megabytes", type=int, default=600, help="of each feed")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--brokers", help="without it, only `sum` is timed")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, for the next run")
    parser.add_argument("--flowtally", default="target/release/flowtally")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        compare(args, args.folder or Path(temporary))


if __name__ == "__main__":
    main()
