"""Where tasks run. On this machine, a few lanes read and decompress, and share one builder's threads."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from logsearch.indexer.schedule.tasks import Task

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Builder, Built

Announce = Callable[[str], None]
Progress = Callable[[int, int], None]
"""Hears how many bytes of input are done, and of how many."""

_MOST_LANES = 8
_PATIENCE = 2.0  # seconds to wait for a lane that is stopping, which may be stuck on a pipe


class Runner(Protocol):
    """Where tasks run. `engine` is None until some have."""

    engine: str | None

    def lanes(self) -> int:
        """How many tasks run at once."""

    def prepare(self, size: int) -> None:
        """Chooses the engine for about `size` bytes of text, unless it has been chosen."""

    def run(self, tasks: Sequence[Task], quiet: bool = False) -> "Generator[Built[Any] | None, None, None]":
        """Yields each task's results in order, and None while waiting. Closing it stops the tasks."""

    def close(self) -> None: ...


class _Stopped(Exception):
    pass


class LocalRunner:
    def __init__(
        self, root: str, engine: str, jobs: int | None, announce: Announce, progress: Progress | None
    ) -> None:
        self._root, self._requested, self._jobs = root, engine, jobs
        self._announce, self._progress = announce, progress
        self._builder: Builder | None = None
        self.engine: str | None = None
        if engine == "gpu":  # its absence is an error even when there is nothing to do
            self.prepare(0)

    def close(self) -> None:
        if self._builder:
            self._builder.__exit__()
            self._builder.engine.close()

    def lanes(self) -> int:
        from logsearch.indexer.build.builder import usable_cores

        return min(2 + (self._jobs or usable_cores()) // 3, _MOST_LANES)

    def prepare(self, size: int) -> None:
        if self._builder is None:
            from logsearch.indexer.build import builder
            from logsearch.kernels.runtime.choosing import choose_engine

            engine = choose_engine(self._requested, size, self._announce)
            if self._requested == "auto":
                self._announce(f"using the {engine.name} engine: {engine.reason}")
            jobs = self._jobs or builder.usable_cores()
            self._builder = builder.Builder(self._root, engine, jobs, builder.SIZES)
            self.engine = engine.name

    def run(self, tasks: Sequence[Task], quiet: bool = False) -> "Generator[Built[Any] | None, None, None]":
        if not tasks:
            return
        sizes = [task.size for task in tasks]
        self.prepare(sum(sizes))
        lanes = _Lanes(self._builder, tasks, sizes, self.lanes())  # type: ignore[arg-type]
        with contextlib.closing(lanes):
            yield None
            for result in lanes.results():
                if self._progress and not quiet:
                    self._progress(sum(map(min, lanes.done, sizes)) or sum(lanes.done), sum(sizes))
                yield result


class _Lanes:
    def __init__(self, builder: "Builder", tasks: Sequence[Task], sizes: Sequence[int], count: int) -> None:
        self._builder, self._tasks, self._sizes = builder, tasks, sizes
        self._numbers = iter(range(len(tasks)))
        self._results: queue.SimpleQueue[Built[Any] | BaseException | None] = queue.SimpleQueue()
        self._stopping = False
        self.done = [0] * len(tasks)
        self._threads = [
            threading.Thread(target=self._work, name="logsearch-lane", daemon=True)
            for _ in range(min(count, len(tasks)))
        ]
        for thread in self._threads:
            thread.start()

    def _run(self, number: int) -> None:
        def tick(size: int) -> None:
            self.done[number] += size
            if self._stopping:
                raise _Stopped

        tick(0)
        for built in self._tasks[number].run(self._builder, tick):
            self._results.put(built)
        self.done[number] = max(self.done[number], self._sizes[number])

    def _work(self) -> None:
        try:
            for number in self._numbers:
                self._run(number)
            self._results.put(None)
        except BaseException as error:
            self._results.put(error)

    def results(self) -> "Iterator[Built[Any] | None]":
        running = len(self._threads)
        while running:
            try:
                result = self._results.get(timeout=0.1)
            except queue.Empty:
                yield None
                continue
            if isinstance(result, BaseException):
                raise result
            running -= result is None
            yield result

    def close(self) -> None:
        self._stopping = True
        piped = any(getattr(task, "local", False) for task in self._tasks)
        deadline = time.monotonic() + _PATIENCE
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0) if piped else None)
