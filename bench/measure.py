"""Runs one whole process and reports what it cost."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(order=True)
class Result:
    seconds: float
    megabytes: int
    cpu_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes} MB"


def measure(command: Iterable[object], stdin: int | None, out: Path) -> Result:
    """Standard output goes to `out`. A failure ends the benchmark."""
    words = [str(word) for word in command]
    with out.open("wb") as stdout:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdin=stdin, stdout=stdout, env=os.environ | {"FLOWTALLY_LOG": "warn"})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"failed: {' '.join(words)}")
    return Result(seconds, usage.ru_maxrss // 1024, usage.ru_utime + usage.ru_stime)
