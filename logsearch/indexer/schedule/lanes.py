"""Runs tasks in this process. A few threads, the *lanes*, read and decompress, and share one builder's threads."""

import importlib
import queue
import threading
import time
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from logsearch.indexer.schedule.tasks import Task

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Builder, Built
    from logsearch.pool import Worker

_MOST_LANES = 8
_PATIENCE = 2.0  # seconds to wait for a lane that is stopping, which may be stuck on a pipe

Numbered = tuple[int, Task]


class Report(NamedTuple):
    """What has happened since the last report. Tasks are known by their numbers."""

    results: "list[tuple[int, Built[Any] | None]]"  # in order, with None at a task's end
    progress: dict[int, int]  # of the tasks that are running, in the units of their `size`


class _Stopped(Exception):
    pass


def lane_count(threads: int) -> int:
    """For a builder with so many threads."""
    return min(2 + threads // 4, _MOST_LANES)


def worker_lane_count(threads: int) -> int:
    """The tasks that a worker process runs at once. On one core, two would end together and be committed late."""
    return min(lane_count(threads), threads)


def import_all(modules: Iterable[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def import_until(modules: Iterable[str], is_over: Callable[[], bool]) -> None:
    """For modules that may never be needed, and so get only the time that is spare."""
    import_all(takewhile(lambda _: not is_over(), modules))


class Lanes:
    def __init__(self, builder: "Builder", count: int) -> None:
        self.builder, self._count = builder, count
        self._tasks: queue.SimpleQueue[Numbered | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[tuple[int, Built[Any] | None] | BaseException] = queue.SimpleQueue()
        self._progress: dict[int, int] = {}
        self._threads: list[threading.Thread] = []
        self._stopping = self._piped = False

    def _run(self, number: int, task: Task) -> None:
        def tick(size: int) -> None:
            self._progress[number] += size
            if self._stopping:
                raise _Stopped

        self._progress[number] = 0
        tick(0)
        for built in task.run(self.builder, tick):
            self._results.put((number, built))
        del self._progress[number]
        self._results.put((number, None))

    def _work(self) -> None:
        try:
            while numbered := self._tasks.get():
                self._run(*numbered)
        except BaseException as error:
            self._results.put(error)

    def exchange(self, tasks: list[Numbered], patience: float) -> Report:
        """Takes more tasks, and waits so many seconds at most for a result. It raises what a task has raised."""
        for numbered in tasks:
            self._piped |= numbered[1].local
            self._tasks.put(numbered)
            if len(self._threads) < self._count:
                self._threads.append(threading.Thread(target=self._work, name="logsearch-lane", daemon=True))
                self._threads[-1].start()
        results: list[tuple[int, Built[Any] | None]] = []
        try:
            while not isinstance(result := self._results.get(not results, patience), BaseException):
                results.append(result)
            if not results:
                raise result
            self._results.put(result)  # for the next call, so that what was built before it is kept
        except queue.Empty:
            pass
        return Report(results, self._progress.copy())

    def release_workers(self) -> "list[Worker]":
        return []

    def close(self) -> None:
        self._stopping = True
        deadline = time.monotonic() + _PATIENCE
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0) if self._piped else None)
