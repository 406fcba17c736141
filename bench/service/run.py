"""Measures the running service: idle cost, take-over, alert latency, large state, shares, odd inputs, commands."""

import argparse
import tempfile
from pathlib import Path

from service import commands, floods, operate, wide
from service.instance import Job

PARTS = ["idle", "takeover", "latency", "age", "scale", "shares", "wide", "floods", "commands"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"some of {PARTS}")
    parser.add_argument("--brokers", required=True, help="bench/run sets this")
    parser.add_argument("--subscribers", type=int, default=10_000_000, help="for scale")
    parser.add_argument("--records", type=int, default=10_000_000, help="for shares, wide and commands")
    parser.add_argument("--only", default="", help="the cases of wide with this in their name")
    parser.add_argument("--binary", type=Path, default=Path("target/release/flowtally"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def new_job(settings: str, partitions: int = 8) -> Job:
            return Job(args.binary, args.brokers, Path(folder), settings, partitions)

        parts = {
            "idle": operate.idle(new_job),
            "takeover": operate.takeover(new_job),
            "latency": operate.latency(new_job),
            "age": operate.age(new_job),
            "scale": operate.scale(new_job, args.subscribers),
            "shares": operate.shares(lambda settings: new_job(settings, 16), args.records),
            "wide": wide.wide(new_job, args.records, args.only),
            "floods": floods.floods(new_job),
            "commands": commands.commands(new_job, args.records),
        }
        for part in args.parts:
            for line in parts[part]:
                print(line, flush=True)


if __name__ == "__main__":
    main()
