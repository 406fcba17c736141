"""Starts instances of the service, and reads their cost from /proc and their state from the API."""

import itertools
import json
import os
import signal
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from stream.compare import Bench

QUIET = os.environ | {"FLOWTALLY_LOG": "warn"}
# Below the ports that the system gives to outgoing connections.
PORTS = itertools.count(29_712)


def wait_until(condition: Callable[[], object], patience: float = 90) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    while not condition():
        if time.perf_counter() - start > patience:
            raise TimeoutError(f"waited {patience} s")
        time.sleep(0.02)
    return time.perf_counter() - start


class Instance:
    def __init__(self, command: list[str]) -> None:
        self.address = f"127.0.0.1:{next(PORTS)}"
        self.process = subprocess.Popen([*command, "--listen", self.address], env=QUIET)

    def get(self, path: str) -> str:
        with urllib.request.urlopen(f"http://{self.address}{path}", timeout=10) as response:
            return str(response.read().decode())

    def status(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.get("/api/v1/status")))
        except OSError:
            return {"phase": "starting", "records": {"counted": 0}, "last_commit": None, "subscribers": None}

    def is_running(self) -> bool:
        return bool(self.status()["phase"] == "running")

    def is_restoring(self) -> bool:
        return bool(self.status()["phase"] == "restoring")

    def counted(self) -> int:
        return int(self.status()["records"]["counted"])

    def metric(self, name: str) -> float:
        lines = self.get("/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"flowtally_{name}"))

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def _proc(self, key: str) -> int:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(key))

    def megabytes(self, peak: bool = False) -> float:
        return self._proc("VmHWM" if peak else "VmRSS") * 1024 / 1e6

    def threads(self) -> int:
        return self._proc("Threads")

    def end(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait()


@dataclass
class Job(ExitStack):
    """One name with its input topic. Leaving it kills its processes and deletes its topics."""

    binary: Path
    brokers: str
    folder: Path
    settings: str = ""
    partitions: int = 8
    name: str = field(default_factory=lambda: f"job-{uuid.uuid4().hex[:8]}")

    def __post_init__(self) -> None:
        ExitStack.__init__(self)
        self.config = self.folder / f"{self.name}.toml"
        self.config.write_text(f"name = '{self.name}'\n{self.settings}")
        self.results = f"{self.name}.results"
        admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 4})
        any_time = {"message.timestamp.after.max.ms": str(2**62)}
        admin.create_topics([NewTopic(self.name, self.partitions, config=any_time)])[self.name].result()
        topics = [self.name + end for end in ("", ".results", ".rejects", ".state", ".exchange")]
        self.callback(lambda: [deleted.exception() for deleted in admin.delete_topics(topics).values()])

    def command(self, *words: object) -> list[str]:
        return [str(word) for word in (self.binary, *words, "-c", self.config, "-b", self.brokers, "-t", self.name)]

    def peers(self) -> Bench:
        """For other engines on the same input topic."""
        return Bench(self.brokers, self.binary.parent, self.folder, records=0, config="", topic=self.name)

    def start(self) -> Instance:
        instance = Instance(self.command("run"))
        self.callback(instance.end, signal.SIGKILL)
        return instance

    def generate(self, flags: str) -> None:
        subprocess.run(self.command("generate", *flags.split()), check=True, env=QUIET)

    def keep_generating(self, flags: str) -> None:
        generator = subprocess.Popen(self.command("generate", *flags.split()), env=QUIET)
        self.callback(generator.wait)
        self.callback(generator.kill)
