"""Runs tasks in worker processes on this machine. Each has `Lanes` of its own, and is asked for their reports."""

import queue
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple, Protocol

from logsearch import pool, tuning
from logsearch.errors import LogsearchError
from logsearch.indexer.build.builder import MOST_WIDENED, Builder, Built, Sizes
from logsearch.indexer.schedule.lanes import (
    Lanes,
    Numbered,
    Report,
    import_all,
    import_until,
    worker_lane_count,
)
from logsearch.indexer.schedule.results import jobs_end
from logsearch.indexer.schedule.seating import Seat
from logsearch.indexer.schedule.tasks import IndexTask, Task
from logsearch.kernels.runtime.choosing import Choice, start_engine, unserialise_streams

_REPORTS_A_SECOND = 20
"""Reports of progress, from all workers together. A worker can be given more cores only when it has reported."""
_PATIENCE = 1.0  # seconds after which a worker reports its progress, however many there are
_WORTH_A_CORE = 32 << 20  # bytes left for each of its cores, below which a worker gets no further one

Results = list[tuple[int, Built[Any] | None]]


class Watcher(Protocol):
    def started(self, choice: Choice, engine: str, reason: str) -> None:
        """Hears a worker's choice, and the engine and the reason that it led to."""

    def died(self) -> None:
        """Hears that a worker was killed. Unless it raises, another takes its place."""


class Setup(NamedTuple):
    root: str
    choice: Choice  # with one device at most
    threads: int
    sizes: Sizes
    modules: Sequence[str]  # to import in its spare time


_lanes: list[Lanes] = []  # in a worker, once it has started


def _start(setup: Setup) -> tuple[str, str]:
    """Runs in a worker. Returns its engine's name and the reason for it."""
    unserialise_streams()
    tuning.reuse_memory(setup.threads)
    engine = start_engine(setup.choice, lambda message: None)
    builder = Builder(setup.root, engine, setup.threads, setup.sizes)
    builder.when_idle = partial(import_until, setup.modules)
    _lanes.append(Lanes(builder, worker_lane_count(setup.threads)))
    return engine.name, engine.reason


def _exchange(tasks: list[Numbered], cores: int, patience: float) -> Report:
    """Runs in a worker."""
    _lanes[0].builder.widen(cores)
    return _lanes[0].exchange(tasks, patience)


class _Worker:
    def __init__(self, setup: Setup, forked: bool = False) -> None:
        self.setup, self.process = setup, pool.Worker(forked=forked)
        self.started: Future[tuple[str, str]] | None = self.process.submit(_start, setup)
        self.lanes = worker_lane_count(setup.threads)
        self.cores = setup.threads  # and then those that others have left to it
        self.tasks: dict[int, Task] = {}
        self.given: list[Numbered] = []  # those of its tasks that it has not been sent
        # By a task that has given results: whether they included its last.
        self.ended: dict[int, bool] = {}
        # By a rewrite, which can run again if none of its results has been taken.
        self.held: dict[int, Results] = {}
        self.progress: dict[int, int] = {}

    @property
    def left_per_core(self) -> float:
        """The bytes of text that it has yet to read, for each of its cores. It is 0 if it can use no more cores."""
        if self.setup.choice.devices or self.cores >= MOST_WIDENED:
            return 0
        left = sum(
            task.weight * (1 - self.progress.get(number, 0) / max(task.size, 1))
            for number, task in self.tasks.items()
        )
        return left / self.cores

    def released(self, number: int, built: Built[Any] | None) -> Results:
        """Notes a result, or a task's end, and returns what may now be committed."""
        if built is None:
            del self.tasks[number]
            self.ended.pop(number, None)
            return [*self.held.pop(number, []), (number, None)]
        if isinstance(self.tasks[number], IndexTask):
            self.ended[number] = jobs_end(built) is not None
            return [(number, built)]
        self.held.setdefault(number, []).append((number, built))
        return []


class Processes:
    """Has the interface of `Lanes`."""

    def __init__(
        self,
        root: str,
        choice: Choice,
        seats: Sequence[Seat],
        sizes: Sizes,
        watcher: Watcher,
        modules: Sequence[str],
        forked: bool,
    ) -> None:
        """A worker imports the `modules` while it waits for the disk, and once it has finished.

        `forked` is as for `pool.Worker`. A worker that takes a killed one's place never is.
        """
        self._watcher = watcher
        self._waiting: deque[Numbered] = deque()
        self._replies: queue.SimpleQueue[tuple[_Worker, Future[Report]]] = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        try:
            for threads, device in seats:
                own = Choice((), "") if device is None else choice._replace(devices=(device,))
                self._workers.append(_Worker(Setup(root, own, threads, sizes, modules), forked))
        except BaseException:
            self.close()
            raise
        self._idle = list(self._workers)  # those that no report is awaited from, by their last report

    def _has_room(self, worker: _Worker) -> bool:
        """Whether it may be given a task. With one lane it holds one in reserve, except among the job's last tasks."""
        ahead = worker.lanes == 1 and len(self._waiting) > len(self._workers)
        return len(worker.tasks) < worker.lanes + ahead

    def _pass_on_cores(self) -> None:
        """Gives the cores of the workers that have finished to those with the most text left."""
        busy = [each for each in self._workers if each.tasks]
        for _ in range(sum(each.setup.threads for each in self._workers) - sum(each.cores for each in busy)):
            if (slowest := max(busy, key=lambda each: each.left_per_core)).left_per_core < _WORTH_A_CORE:
                return
            slowest.cores += 1

    def _hand_out(self) -> None:
        """One task to each in turn, so that the largest go to the first workers, which have the most threads."""
        while self._waiting and (free := list(filter(self._has_room, self._idle))):
            worker, (number, task) = min(free, key=lambda each: len(each.tasks)), self._waiting.popleft()
            worker.tasks[number] = task
            worker.given.append((number, task))
        if (due := [each for each in self._idle if each.tasks]) and not self._waiting:
            self._pass_on_cores()
        patience = min(len(self._workers) / _REPORTS_A_SECOND, _PATIENCE)
        for worker in due:
            self._idle.remove(worker)
            asked, worker.given = worker.process.submit(_exchange, worker.given, worker.cores, patience), []
            asked.add_done_callback(lambda reply, worker=worker: self._replies.put((worker, reply)))  # type: ignore[misc]

    def _replace(self, dead: _Worker) -> Results:
        """Starts another in its place. Returns the results that end the tasks which cannot simply run again."""
        dead.process.stop()
        self._watcher.died()
        try:
            self._workers[self._workers.index(dead)] = worker = _Worker(dead.setup)
        except pool.CannotStart as error:
            raise LogsearchError(f"a worker process was killed, and no other starts ({error})") from None
        self._idle.append(worker)
        endings: Results = []
        for number, task in dead.tasks.items():
            if isinstance(task, IndexTask) and number in dead.ended:
                if not dead.ended[number]:
                    endings.append((number, task.interrupted()))
                endings.append((number, None))
            else:
                self._waiting.appendleft((number, task))
        return endings

    def _take(self, worker: _Worker, reply: Future[Report]) -> Results:
        try:
            if worker.started:
                self._watcher.started(worker.setup.choice, *worker.started.result())
            results, worker.progress = reply.result()
        except pool.WorkerDied:
            return self._replace(worker)
        worker.started = None
        self._idle.append(worker)
        released = [each for number, built in results for each in worker.released(number, built)]
        if not (worker.tasks or self._waiting):
            worker.process.submit(import_all, worker.setup.modules)
        return released

    def exchange(self, tasks: list[Numbered], patience: float) -> Report:
        self._waiting.extend(tasks)
        self._hand_out()
        try:
            results = self._take(*self._replies.get(timeout=patience))
        except queue.Empty:
            results = []
        self._hand_out()
        return Report(
            results, {number: done for each in self._workers for number, done in each.progress.items()}
        )

    def release_workers(self) -> list[pool.Worker]:
        """Once all tasks have ended. `close` then leaves these processes running.

        Those that finished first come first, since they have had time to preload.
        """
        self._workers = []
        return [worker.process for worker in self._idle]

    def close(self) -> None:
        pool.stop_all([worker.process for worker in self._workers])
