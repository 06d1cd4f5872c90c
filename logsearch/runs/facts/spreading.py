"""Spreads runs over the cores. The rules are Python, so it takes processes.

They are started only once the first runs show that they will repay their start. What one fails to do is left to the
caller, who then meets the error itself.
"""

import contextlib
import time
from collections import deque
from collections.abc import Generator
from queue import SimpleQueue
from typing import TYPE_CHECKING

from logsearch.cores import usable_cores
from logsearch.runs.facts.batches import Batch, Kept, Work

if TYPE_CHECKING:
    from concurrent.futures import Future

    from logsearch.pool import Worker

BATCH = 4 << 20  # bytes of text
WORTH_A_PROCESS = 3.0  # seconds of work; loading the rules and warming their memories takes each about one
_MOST_PROCESSES = 16  # by default. More would only wait for the caller, who writes their results.

Done = tuple[Batch, dict[str, Kept]]


def _start_helper(work: Work, waiting: deque[Batch], done: SimpleQueue[Done]) -> "Worker | None":
    """A worker that takes batch after batch from the far end of the queue. None if no process can be started."""
    from logsearch.pool import CannotStart, Worker

    def ask(batch: Batch | None) -> None:
        names = [run.name for run in batch.runs] if batch else []
        worker.submit(work, names).add_done_callback(lambda reply: answered(batch, reply))

    def answered(batch: Batch | None, reply: "Future[dict[str, Kept]]") -> None:
        if batch:
            done.put((batch, {} if reply.exception() else reply.result()))
        if not reply.exception():
            with contextlib.suppress(IndexError):
                ask(waiting.pop())

    try:
        worker = Worker()
    except CannotStart:
        return None
    ask(None)  # so that no batch waits while it starts
    return worker


def over_cores(work: Work, batches: list[Batch], jobs: int | None = None) -> Generator[Done, None, None]:
    """The caller is one of the `jobs`: it works out the batches that come with nothing."""
    waiting, done, helpers = deque(batches), SimpleQueue[Done](), list["Worker | None"]()
    left, own = sum(batch.size for batch in batches), 0
    most = (jobs or min(usable_cores(), _MOST_PROCESSES)) - 1
    began: float | None = None  # after the first batch, which pays for the imports
    try:
        for _ in batches:
            try:
                result = (waiting.popleft(), {}) if done.empty() else done.get()
            except IndexError:
                result = done.get()
            yield result
            left -= result[0].size
            if began is None:
                began = time.process_time()
                continue
            own += result[0].size * (not result[1])
            seconds = (time.process_time() - began) * left / max(own, 1)
            while len(helpers) < min(most, len(waiting) - 1, int(seconds / WORTH_A_PROCESS) - 1):
                helpers.append(_start_helper(work, waiting, done))
    finally:
        waiting.clear()
        for helper in filter(None, helpers):
            helper.stop()
