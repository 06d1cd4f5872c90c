"""Real servers for the tests, each in a process of its own and bound to 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import logsearch
from logsearch.indexer import builder

ROOT = Path(logsearch.__file__).parent.parent
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Cluster:
    """A scheduler that cannot import logsearch, and workers that can."""

    def __init__(self, folder):
        import distributed

        self.folder, self.workers = folder, {}
        (folder / "absent").mkdir()
        (folder / "absent/logsearch.py").write_text("raise ModuleNotFoundError('no logsearch here')")
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", folder / "absent", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def _start(self, kind, package, *arguments):
        with open(self.folder / f"{kind}.log", "a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *arguments],
                env={**os.environ, "PYTHONPATH": str(package)},
                cwd=self.folder,
                stderr=log,
            )

    def add(self, count=1, package=ROOT):
        """Returns the new workers' addresses."""
        options = ["--no-nanny", "--nthreads", "2", "--memory-limit", "0", "--local-directory", self.folder]
        new = [self._start("worker", package, self.address, *options) for _ in range(count)]
        self.client.wait_for_workers(len(self.workers) + count, timeout=120)
        addresses = {pid: address for address, pid in self.client.run(os.getpid).items()}
        self.workers.update({addresses[process.pid]: process for process in new})
        return [addresses[process.pid] for process in new]

    def kill(self, address):
        process = self.workers.pop(address)
        process.kill()
        process.wait()
        wait_for(lambda: address not in self.client.nthreads())

    def close(self):
        self.client.close()
        for process in [*self.workers.values(), self.scheduler]:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def new_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    clusters = []

    def start():
        clusters.append(Cluster(tmp_path_factory.mktemp("dask")))
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.close()


@pytest.fixture(scope="session")
def _shared_cluster(new_cluster):
    return new_cluster()


@pytest.fixture
def cluster(_shared_cluster):
    """With two workers."""
    _shared_cluster.add(2 - len(_shared_cluster.workers))
    return _shared_cluster


@pytest.fixture
def deaf():
    """An address of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def small(monkeypatch):
    """Segments so small that a few logs make many tasks."""
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=4 << 10, batch=32 << 10, segment=64 << 10))
