"""Runs tasks on this machine: a small job in this process, and a large one in worker processes."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any

from logsearch.cores import usable_cores
from logsearch.errors import LogsearchError
from logsearch.forking import ready_to_fork
from logsearch.indexer.schedule import seating
from logsearch.indexer.schedule.lanes import Lanes, import_all, import_until, lane_count, worker_lane_count
from logsearch.indexer.schedule.protocol import NO_PRELOAD, Announce, Preload, Progress
from logsearch.indexer.schedule.tasks import IndexTask, Task, largest_first
from logsearch.indexer.sources.urls import is_url

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Builder, Built
    from logsearch.indexer.schedule.processes import Processes
    from logsearch.kernels.runtime.choosing import Choice
    from logsearch.pool import Worker

_MOST_DEATHS = 2
_FEW_BATCHES = 12  # for each core. With fewer, fresh memory costs more than smaller batches do.
_FOR_BUILDING = "logsearch.indexer.schedule.processes", "logsearch.indexer.build.unwrapping"
"""These import all that a worker needs, NumPy and the kernels included."""
_TICK = 0.1  # seconds between reports of progress


class LocalRunner:
    remote_compiles = 0.0

    def __init__(
        self,
        root: str,
        engine: str,
        jobs: int | None,
        announce: Announce,
        progress: Progress | None,
        preload: Preload = NO_PRELOAD,
    ) -> None:
        self._preload = preload
        self._root, self._requested, self._jobs = root, engine, jobs or usable_cores()
        self._announce, self._progress = announce, progress
        self._choice: Choice | None = None
        self._builder: Builder | None = None
        self._idle: list[Worker] = []  # those that ran the last tasks
        self._engines: set[str] = set()
        self._told: set[str] = set()
        self._size = self._files = self._deaths = 0
        if engine == "gpu":  # its absence is an error even when there is nothing to do
            self.prepare(0)

    @property
    def engine(self) -> str | None:
        chosen = self._choice and ("gpu" if self._choice.devices else "cpu")
        return "+".join(sorted(self._engines)) or chosen

    def release_workers(self) -> "list[Worker]":
        workers, self._idle = self._idle, []
        return workers

    def stop_workers(self) -> None:
        if self._idle:
            from logsearch.pool import stop_all

            stop_all(self.release_workers())

    def close(self) -> None:
        self.stop_workers()
        if self._builder:
            self._builder.__exit__()
            self._builder.engine.close()

    def prepare(self, size: int, files: int = 0) -> None:
        self._size, self._files = size, files
        if self._choice is None:
            from logsearch.kernels.runtime.choosing import choose, compile_for

            self._choice = compile_for(choose(self._requested, size), self._announce)
            if self._requested == "auto":
                self._announce(f"using the {self.engine} engine: {self._choice.reason}")

    def _seats(self, weights: Sequence[int], forked: bool = False) -> list[seating.Seat]:
        gpus = {}
        if self._choice and self._choice.devices:
            from logsearch.kernels.runtime.gpu import takes_one_process

            gpus = {n: 1 if takes_one_process(n) else seating.WORKERS_PER_GPU for n in self._choice.devices}
        return seating.seats(self._jobs, weights, gpus, self._requested == "gpu", self._files, forked)

    def lanes(self) -> int:
        seats = self._seats([self._size // self._jobs + 1] * self._jobs)
        return sum(worker_lane_count(seat.threads) for seat in seats) if seats[1:] else lane_count(self._jobs)

    def started(self, choice: "Choice", engine: str, reason: str) -> None:
        self._engines.add(engine)
        if choice.devices and engine != "gpu" and reason not in self._told:
            self._told.add(reason)
            self._announce(f"using the cpu engine in place of GPU {choice.devices[0]}: {reason}")

    def died(self) -> None:
        self._deaths += 1
        if self._deaths > _MOST_DEATHS:
            raise LogsearchError(
                "worker processes keep being killed, perhaps for lack of memory; "
                "run the command again with fewer --jobs to go on"
            )
        self._announce("a worker process was killed; another goes on with its work")

    def _forks(self, tasks: Sequence[Task], weights: Sequence[int]) -> bool:
        """Whether these tasks go to forked workers. A fork breaks the clients of GPUs and of object stores."""
        assert self._choice
        if self._choice.devices or len(self._seats(weights, forked=True)) == 1:
            return False
        jobs = (job for task in tasks if isinstance(task, IndexTask) for job in task.jobs)
        return not any(is_url(job.source.path) for job in jobs) and ready_to_fork(_FOR_BUILDING)

    def _load_while_flushing(self, is_flushed: Callable[[], bool]) -> None:
        import_all(self._preload.first_process)
        import_until(self._preload.workers, is_flushed)

    def _start(self, tasks: Sequence[Task], weights: Sequence[int]) -> "Lanes | Processes":
        from logsearch.indexer.build import builder
        from logsearch.kernels.runtime.choosing import start_engine

        assert self._choice
        sizes, is_piped = builder.SIZES, any(task.local for task in tasks)
        if sum(weights) < _FEW_BATCHES * self._jobs * sizes.batch and not is_piped:
            smaller = min(sizes.batch // 2, sum(weights))
            sizes = sizes._replace(batch=max(smaller, min(sizes.stretch, sizes.batch)))
        forked = not is_piped and self._forks(tasks, weights)
        if len(seats := self._seats(weights, forked)) > 1 and not is_piped:
            from logsearch.indexer.schedule.processes import Processes
            from logsearch.pool import CannotStart

            try:
                return Processes(self._root, self._choice, seats, sizes, self, self._preload.workers, forked)
            except CannotStart as error:
                self._announce(f"working in one process, since no other can be started ({error})")
        if self._builder is None:
            engine = start_engine(self._choice, self._announce)
            self.started(self._choice, engine.name, engine.reason)
            self._builder = builder.Builder(self._root, engine, self._jobs, sizes)
        self._builder.when_idle = self._load_while_flushing
        return Lanes(self._builder, lane_count(self._jobs))

    def run(self, tasks: Sequence[Task], quiet: bool = False) -> "Generator[Built[Any] | None, None, None]":
        if not tasks:
            return
        from logsearch.indexer.build.builder import SIZES

        self.stop_workers()
        tasks, weights = largest_first(tasks, SIZES.segment)
        self.prepare(sum(weights), sum(len(task.jobs) for task in tasks if isinstance(task, IndexTask)))
        sizes = [task.size for task in tasks]
        left, done, total = len(tasks), 0, sum(sizes)
        with contextlib.closing(self._start(tasks, weights)) as place:
            report = place.exchange(list(enumerate(tasks)), 0)
            yield None
            if not isinstance(place, Lanes):
                import_all(self._preload.first_process)
            while True:
                ended = [sizes[number] for number, built in report.results if built is None]
                left, done = left - len(ended), done + sum(ended)
                if self._progress and not quiet:  # a pipe has no size
                    running = sum(min(n, sizes[number] or n) for number, n in report.progress.items())
                    self._progress(min(done + running, total or running), total)
                yield from [built for _, built in report.results] or [None]
                if not left:
                    self._idle = place.release_workers()
                    return
                report = place.exchange([], _TICK)
