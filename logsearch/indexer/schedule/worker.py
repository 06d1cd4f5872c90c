"""What runs in a Dask worker's process: the same tasks as in a local run, on one builder.

Orders and replies cross the cluster as bytes, so a scheduler needs no logsearch, and a worker with
another version says so before it reads any of them.
"""

import os
import pickle
import shutil
import threading
import time
import weakref
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from xxhash import xxh3_64

from logsearch.errors import LogsearchError
from logsearch.indexer.schedule.results import jobs_end
from logsearch.indexer.schedule.tasks import Task
from logsearch.indexer.sources.listing import look_at
from logsearch.indexer.summary import Problem
from logsearch.kernels.runtime import cache
from logsearch.store.segment import segment_path

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Builder, Built, Sizes

_LEASE_CHECK = 0.5  # seconds between a running task's looks at the lease
_starting = threading.Lock()


def _release() -> str:
    """Installs from git share a version number, so a version is known by the code that builds segments."""
    package, state = Path(__file__).parents[2], xxh3_64()
    for pattern in (
        "*.py",
        "*.toml",
        "indexer/**/*.py",
        "kernels/**/*.py",
        "store/*.py",
        "formats/*.py",
        "formats/*.toml",
    ):
        for path in sorted(package.glob(pattern)):
            state.update(path.read_bytes())
    return state.hexdigest()[:8]


RELEASE = _release()


class Session(NamedTuple):
    """One call of `index` or `reindex`.

    The lease is an empty folder among the segments. A worker that finds it sees the client's index, not
    another at the same path. Any writer clears it as a leftover, which stops a dead client's tasks.
    """

    root: str
    lease: str
    engine: str
    jobs: int | None
    size: int  # of all the text, for choosing the engine
    sizes: "Sizes"


class Reply(NamedTuple):
    worker: str
    engine: str
    notices: list[str]
    compiling: float  # seconds of its start that went to compiles
    built: "list[Built[Any]]"
    unseen: dict[str, int | None]  # sources that were not as listed, with the inode found in their place


def require_lease(session: Session) -> None:
    if not os.path.isdir(session.lease):
        raise LogsearchError(
            f"it cannot see the index at {session.root}; "
            "keep the index on a file system that all workers mount at the same path"
        )
    if not os.access(os.path.dirname(session.lease), os.W_OK):
        raise LogsearchError(f"it cannot write to the index at {session.root}")


@lru_cache(2)  # a builder's threads end when it is dropped
def _builder(session: Session, threads: int) -> "tuple[Builder, list[str], float]":
    from logsearch.indexer.build.builder import Builder
    from logsearch.kernels.runtime.choosing import choose_engine, unserialise_streams

    unserialise_streams()
    notices, before = list[str](), cache.compiling.seconds
    engine = choose_engine(session.engine, session.size, notices.append)
    builder = Builder(session.root, engine, session.jobs or threads, session.sizes)
    # Not in `finish`, since another client's task may still be using this builder then.
    weakref.finalize(builder, engine.close).atexit = False
    return builder, notices, cache.compiling.seconds - before


def finish() -> None:
    """Gives back the builder's threads and memory."""
    _builder.cache_clear()


def _build(session: Session, task: Task, builder: "Builder") -> "list[Built[Any]]":
    due = 0.0

    def tick(size: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LEASE_CHECK
            require_lease(session)

    results = []
    try:
        for built in task.run(builder, tick):
            results.append(built)
        require_lease(session)
    except BaseException:
        for built in results:
            if built.segment:
                shutil.rmtree(segment_path(session.root, built.segment.name), ignore_errors=True)
        raise
    return results


def run(session: Session, task: Task | None) -> Reply:
    """Without a task, it only starts the engine."""
    from distributed import get_worker

    worker = get_worker()
    require_lease(session)
    with _starting:
        builder, notices, compiling = _builder(session, worker.state.nthreads)
    results, unseen = _build(session, task, builder) if task else [], {}
    end = jobs_end(results[-1]) if results else None
    for source, findings in end.findings.items() if end else ():
        if findings.moved:
            found = look_at(source)
            unseen[source] = found.inode if found else None
        elif findings.passing:  # such as a permission or a credential that only this worker lacks
            findings.problems = [
                Problem(path, f"{reason}, on the worker at {worker.address}")
                for path, reason in findings.problems
            ]
    return Reply(worker.address, builder.engine.name, notices, compiling, results, unseen)


def serve(release: str, order: bytes) -> bytes | str:
    """Returns the pickled result, or what went wrong. Every version must keep this signature."""
    try:
        if release != RELEASE:
            raise LogsearchError(
                f"it has another version of logsearch (code {RELEASE}, not {release}); "
                "install this one there and restart it"
            )
        function, *arguments = pickle.loads(order)
        return pickle.dumps(function(*arguments))
    except (LogsearchError, OSError) as error:
        from distributed import get_worker

        try:
            return f"the worker at {get_worker().address}: {error}"
        except ValueError:  # outside a task, where the client knows whom it asked
            return str(error)
