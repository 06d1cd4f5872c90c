import importlib.util
import itertools
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from bench.timing import environment
from logsearch import Archive

ROOT = Path(__file__).parent.parent
pytest_plugins = ["tests.on_gpu"]

# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

if importlib.util.find_spec("hypothesis"):  # `pytest -m gpu` does without it
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_logs():
    """The folder of other people's logs, which is not part of the project."""
    if not os.environ.get("LOGSEARCH_REAL_LOGS"):
        pytest.skip("LOGSEARCH_REAL_LOGS is not set")
    return Path(os.environ["LOGSEARCH_REAL_LOGS"]).resolve()


@pytest.fixture(scope="session")
def corpus_folder(real_logs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(real_logs / "corpus.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "corpus"


@pytest.fixture(scope="session")
def index_of(tmp_path_factory):
    """Indexes a folder into a new archive."""

    def build(folder, **options):
        archive = Archive(tmp_path_factory.mktemp("index"))
        archive.index(folder, **{"engine": "cpu", **options})
        return archive

    return build


@pytest.fixture(scope="session")
def samples(real_logs, index_of):
    return index_of(real_logs / "samples")


@pytest.fixture(scope="session")
def corpus(corpus_folder, index_of):
    return index_of(corpus_folder)


@pytest.fixture
def archive_of(tmp_path, index_of):
    """Writes {relative path: text or bytes} and indexes it."""
    counter = itertools.count()

    def build(files, **options):
        folder = tmp_path / f"logs{next(counter)}"
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return index_of(folder, **options)

    return build


@pytest.fixture(scope="session")
def cli():
    """Runs the command in a process of its own: cli(archive, "runs", "--json")."""

    def run(archive, *arguments, **options):
        variables = {**environment(ROOT), "LOGSEARCH_INDEX": archive.path}
        command = [sys.executable, "-m", "logsearch", *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, "env": variables, **options})

    return run
