"""Real servers for the tests, each in a process of its own and bound to 127.0.0.1."""

import http.client
import importlib.util
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest

import logsearch
from logsearch.indexer.build import builder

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


class Bucket:
    _numbers = itertools.count()

    def __init__(self, server):
        self._server, self.name = server, f"bucket{next(self._numbers)}"
        self.url = f"s3://{self.name}"
        self._request("PUT", f"/{self.name}")

    def _request(self, method, path, body=b"", **more):
        connection = http.client.HTTPConnection(self._server)
        headers = {"Authorization": "AWS dummy:dummy", "Content-Type": "application/octet-stream"}
        connection.request(method, quote(path), body, headers | more)
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        assert response.status < 300, answer
        return answer

    def put(self, key, content, storage="STANDARD"):
        self._request("PUT", f"/{self.name}/{key}", content, **{"x-amz-storage-class": storage})

    def delete(self, key):
        self._request("DELETE", f"/{self.name}/{key}")

    def spoil(self, faults):
        return json.loads(self._request("POST", "/_faults", json.dumps(faults)))

    def requests(self):
        """(kind, path, bytes sent) since the last call, which also ends all faults."""
        return self.spoil({})


@pytest.fixture(scope="module")
def s3_socket():
    """The socket for the S3 server. No process that starts from now on can find another, or a real key."""
    with socket.socket() as held, pytest.MonkeyPatch.context() as patch:
        held.bind(("127.0.0.1", 0))
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "FSSPEC_", "BOTO_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "FSSPEC_CONFIG_DIR"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{held.getsockname()[1]}")
        patch.setenv("AWS_ACCESS_KEY_ID", "DUMMYKEYID")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy/secret+key")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        yield held


@pytest.fixture(scope="module")
def s3_server(s3_socket):
    if not all(map(importlib.util.find_spec, ("s3fs", "moto", "flask"))):
        pytest.skip("needs the s3 and test extras")
    descriptor = s3_socket.fileno()
    s3_socket.listen(128)
    with (
        subprocess.Popen(
            [sys.executable, Path(__file__).with_name("s3_server.py"), str(descriptor)],
            env={**os.environ, "MOTO_S3_DEFAULT_MAX_KEYS": "20"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[descriptor],
        ) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setitem(importlib.import_module("fsspec.config").conf, "s3", {})  # it may have read the user's
        assert server.stdout.readline()
        yield f"127.0.0.1:{s3_socket.getsockname()[1]}"


@pytest.fixture
def bucket(s3_server):
    made = Bucket(s3_server)
    made.requests()
    return made


@pytest.fixture(scope="module")
def new_cluster(tmp_path_factory, s3_socket):
    pytest.importorskip("distributed")
    clusters = []

    def start():
        clusters.append(Cluster(tmp_path_factory.mktemp("dask")))
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.close()


@pytest.fixture(scope="module")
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
