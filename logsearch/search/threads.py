"""A few threads for a search. `concurrent.futures` would take a tenth of a quick search's time to import."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, Generic, Self, TypeVar

from logsearch.cores import usable_cores

Result = TypeVar("Result")

_MOST_THREADS = 16  # more would only wait for the one that takes their results
_ALONE = 4  # tasks that are done without threads, so that a short search starts none


def usable_threads() -> int:
    return min(usable_cores(), _MOST_THREADS)


class Task(Generic[Result]):
    """Whichever thread comes to it first does it: one of the pool's, or the one that wants its result."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work: Callable[[], Result] | None = work
        self._lock = threading.Lock()
        self._error: Exception | None = None

    def run(self, waiting: bool = False) -> bool:
        """Returns False if another thread is at it."""
        if not self._lock.acquire(waiting):
            return False
        try:
            if self._work:
                self._result, self._work = self._work(), None
        except Exception as error:  # raised in its turn
            self._error, self._work = error, None
        finally:
            self._lock.release()
        return True

    def result(self) -> Result:
        self.run(waiting=True)
        if self._error:
            raise self._error
        return self._result


class Pool:
    """One thread fewer than the cores, since the caller works too while it waits."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or usable_threads()
        self._tasks: SimpleQueue[Task[Any] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._count, self._closed = 0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for _thread in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            if thread is not threading.current_thread():  # which may be collecting an abandoned search
                thread.join()

    def _serve(self) -> None:
        while (task := self._tasks.get()) and not self._closed:
            task.run()

    def start(self, work: Callable[[], Result]) -> Task[Result]:
        task = Task(work)
        self._count += 1
        if self._count > _ALONE and len(self._threads) < self.size - 1:
            self._threads.append(threading.Thread(target=self._serve, name="logsearch-search", daemon=True))
            self._threads[-1].start()
        if self.size > 1:
            self._tasks.put(task)
        return task

    def result(self, task: Task[Result]) -> Result:
        while not task.run():
            try:
                other = self._tasks.get_nowait()
            except Empty:
                break
            if other:
                other.run()
        return task.result()


NO_THREADS = Pool(1)
"""Each of its tasks is done by whoever wants the result."""
