"""Shares tasks between the caller and worker processes. The rules are Python, so threads would not do.

Workers are started only for work that will repay their start. What one fails to do is left to the caller, who then
meets the error itself.
"""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from queue import SimpleQueue
from threading import Timer
from typing import TYPE_CHECKING, Any, NamedTuple

from logsearch.cores import usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Future

    from logsearch.pool import Worker

WORTH_A_PROCESS = 0.5  # seconds of work, which is about what it takes one to load the rules
_SURELY_WORTH_ONE = 256 << 20  # bytes of text, whatever is derived from them
_MOST_PROCESSES = 64  # by default. More would only wait for the caller, who takes their results.


class Task(NamedTuple):
    order: Any  # what the work is called with
    size: int  # bytes of text


Work = Callable[[Any], Any]
"""It is pickled, and called in another process. Given None, it only loads what it needs."""

Results = Generator[tuple[Task, Any], None, None]
"""Each task once, in any order, with its result. Where that is None, the caller is to do the task."""


class Workers:
    """It takes over any `started` processes, and `close` stops all.

    The caller counts as one of the `jobs`, unless as many processes have been started already.
    """

    def __init__(self, jobs: int | None = None, started: "Iterable[Worker]" = ()) -> None:
        self._jobs = jobs
        self._started: list[Worker | None] = list(started)
        self._takes_part = len(self._started) < self.jobs

    @property
    def jobs(self) -> int:
        return self._jobs or min(usable_cores(), _MOST_PROCESSES)

    @property
    def started(self) -> int:
        """How many processes have been started."""
        return sum(map(bool, self._started))

    def _worker(self, number: int) -> "Worker | None":
        """None if no process can be started."""
        if number == len(self._started):
            from logsearch.pool import CannotStart, Worker

            try:
                self._started.append(Worker())
            except CannotStart:
                self._started.append(None)
        return self._started[number]

    def prepare(self, work: Work, size: int) -> None:
        """Starts the workers that so many bytes of text will surely need, while the caller gets ready."""
        for number in range(len(self._started), min(self.jobs - 1, size // _SURELY_WORTH_ONE)):
            if worker := self._worker(number):
                worker.submit(work, None)

    def share(self, work: Work, tasks: Sequence[Task]) -> Results:
        """The caller takes tasks from the front, and the workers from the back."""
        waiting, done, employed = deque(tasks), SimpleQueue[tuple[Task, Any]](), 0

        def ask(worker: "Worker", task: Task | None) -> None:
            worker.submit(work, task and task.order).add_done_callback(
                lambda reply: answered(worker, task, reply)
            )

        def answered(worker: "Worker", task: Task | None, reply: "Future[Any]") -> None:
            if task:
                done.put((task, None if reply.exception() else reply.result()))
            if not reply.exception():
                with contextlib.suppress(IndexError):
                    ask(worker, waiting.pop())
            elif not self._takes_part:
                self._takes_part = True
                with contextlib.suppress(IndexError):  # since the caller may be waiting
                    done.put((waiting.popleft(), None))

        def employ(wanted: float) -> None:
            nonlocal employed
            while employed < min(self.jobs - self._takes_part, len(waiting), int(wanted)):
                if worker := self._worker(employed):
                    ask(worker, None)  # so that no task waits while it starts
                employed += 1

        left, own = sum(task.size for task in tasks), 0
        began: float | None = None  # after the first task, which pays for the imports
        try:
            employ(max(len(self._started), left / _SURELY_WORTH_ONE))
            for _ in tasks:
                try:
                    task, result = (
                        (waiting.popleft(), None) if self._takes_part and done.empty() else done.get()
                    )
                except IndexError:
                    task, result = done.get()
                # A task that takes very long shows that the others are worth sharing, before it is done.
                (alarm := Timer(3 * WORTH_A_PROCESS, employ, [self.jobs])).daemon = True
                alarm.start()
                try:
                    yield task, result
                finally:
                    alarm.cancel()
                    alarm.join()
                left -= task.size
                if began is None:
                    began = time.process_time()
                elif own := own + task.size * (result is None):
                    if (
                        spent := time.process_time() - began
                    ) > WORTH_A_PROCESS / 2:  # less is mostly warming up
                        employ(spent * left / own / WORTH_A_PROCESS - 1)
        finally:
            waiting.clear()

    def dismiss(self) -> None:
        """Lets the processes end while the caller goes on, so that `close` need not wait. No task may follow."""
        for worker in filter(None, self._started):
            worker.kill()

    def close(self) -> None:
        if started := [worker for worker in self._started if worker]:
            from logsearch.pool import stop_all

            stop_all(started)
        self._started.clear()
