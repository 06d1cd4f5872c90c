"""Spreads a long scan over the cores. Matching holds the GIL, so it takes processes, not threads.

Each batch gets a fork of its own, which has the query and the open files already, and sends back only its
results. A batch whose fork cannot start or fails is done here instead, so an error is raised in its turn.
"""

import contextlib
import marshal
import os
import signal
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH = 16 << 20
"""Bytes of text: about 50 ms of work, against 4 ms for a fork."""

_MOST_JOBS = 16  # more would only wait for the one process that prints


def usable_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_JOBS)


class _Fork(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result], items: list[Item]) -> None:
        self._work, self._items, self._pid = work, items, 0
        reading, writing = os.pipe()
        self._pipe = open(reading, "rb")
        # Python warns of forking beside other threads. They are tantivy's and Arrow's, which `work` leaves alone.
        with (
            open(writing, "wb") as pipe,
            contextlib.suppress(OSError),
            warnings.catch_warnings(action="ignore"),
        ):
            self._pid = os.fork()
            if not self._pid:
                try:
                    self._pipe.close()
                    pipe.write(marshal.dumps(list(map(work, items)), 2))
                    pipe.flush()
                finally:
                    os._exit(0)

    def results(self) -> Iterator[tuple[Item, Result]]:
        try:
            results = marshal.loads(self._pipe.read())
        except EOFError:
            results = map(self._work, self._items)
        return zip(self._items, results, strict=True)

    def end(self) -> None:
        self._pipe.close()
        if self._pid:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


def _batch(items: Iterator[Item], size: Callable[[Item], int], room: int) -> Iterator[Item]:
    for item in items:
        yield item
        room -= size(item)
        if room <= 0:
            return


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], size: Callable[[Item], int], jobs: int
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, which must be of types that `marshal` takes.

    A little is done here first, so that the first results come at once. A short scan never forks.
    """
    items = iter(items)
    yield from ((item, work(item)) for item in (_batch(items, size, BATCH // 16) if jobs > 1 else items))
    ahead = list(_batch(items, size, BATCH))
    if sum(map(size, ahead)) < BATCH:
        yield from ((item, work(item)) for item in ahead)
        return
    items = chain(ahead, items)
    forks: deque[_Fork[Item, Result]] = deque()
    try:
        while True:
            # One more than the cores, since a fork that is done waits for its turn.
            while len(forks) <= jobs and (batch := list(_batch(items, size, BATCH))):
                forks.append(_Fork(work, batch))
            if not forks:
                return
            yield from forks[0].results()
            forks.popleft().end()
    finally:
        for fork in forks:
            fork.end()
