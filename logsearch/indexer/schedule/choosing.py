"""Chooses where tasks run: on this machine, or on a Dask cluster."""

from typing import TYPE_CHECKING

from logsearch.errors import LogsearchError
from logsearch.indexer.schedule.protocol import NO_PRELOAD, Announce, Preload, Progress, Runner
from logsearch.indexer.schedule.runner import LocalRunner

if TYPE_CHECKING:
    from distributed import Client


def new_runner(
    root: str,
    scheduler: "str | Client | None",
    engine: str,
    jobs: int | None,
    announce: Announce,
    progress: Progress | None,
    preload: Preload = NO_PRELOAD,
) -> Runner:
    if engine not in ("auto", "cpu", "gpu"):
        raise LogsearchError(f"the engine must be auto, cpu or gpu, not {engine!r}")
    if jobs is not None and jobs < 1:
        raise LogsearchError(f"jobs must be at least 1, not {jobs}")
    if scheduler is None:
        return LocalRunner(root, engine, jobs, announce, progress, preload)
    from logsearch.indexer.schedule.cluster import ClusterRunner

    return ClusterRunner(root, scheduler, engine, jobs, announce, progress)
