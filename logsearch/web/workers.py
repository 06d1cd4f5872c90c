"""Answers questions in processes of their own, since only a process can be stopped whatever it is doing."""

import asyncio
import contextlib
import functools

from logsearch.api.archive import Archive
from logsearch.errors import LogsearchError
from logsearch.pool import CannotStart, Worker, WorkerDied
from logsearch.web.questions import Reply, reply, warn_of_losses
from logsearch.web.questions.asked import Asked

MOST_WORKERS = 8
MOST_SLOW = 3
"""Workers for questions that may read a whole archive, so that quick ones need not wait for those."""

_READY = 4  # started ahead of time, as many as one view keeps busy
_GRACE = 0.25  # seconds for an abandoned question to end by itself, which spares the worker and its caches
_PRELOADED = ["logsearch.web.preloading"]


@functools.cache
def _archive(path: str) -> Archive:
    return Archive(path, on_loss=warn_of_losses)


def _answer(path: str, question: str, asked: Asked) -> Reply:
    """Runs in a worker."""
    return reply(_archive(path), question, asked)


class Workers:
    def __init__(self, path: str) -> None:
        self._path = path
        self._all: set[Worker] = set()
        self._idle = [self._start() for _ in range(_READY)]
        self._turns, self._slow_turns = asyncio.Semaphore(MOST_WORKERS), asyncio.Semaphore(MOST_SLOW)

    def _start(self) -> Worker:
        try:
            self._all.add(worker := Worker(_PRELOADED))
        except CannotStart as error:
            raise LogsearchError(f"cannot start a process to answer questions: {error}") from None
        return worker

    def _take(self) -> Worker:
        """The one that was used last, whose caches are the likeliest to help."""
        while self._idle:
            if (worker := self._idle.pop()).is_alive():
                return worker
            self._retire(worker)
        return self._start()

    def _retire(self, worker: Worker) -> None:
        self._all.discard(worker)
        worker.stop()

    async def ask(self, question: str, asked: Asked, slow: bool) -> Reply:
        """Cancelling this stops the work."""
        async with self._slow_turns if slow else contextlib.nullcontext(), self._turns:
            worker = self._take()
            answer = asyncio.wrap_future(worker.submit(_answer, self._path, question, asked))
            answer.add_done_callback(asyncio.Future.exception)  # or asyncio would log one that nobody awaited
            try:
                return await asyncio.shield(answer)
            except WorkerDied:
                return Reply.error(
                    500, "the process that was answering has ended, perhaps for lack of memory"
                )
            except asyncio.CancelledError:
                await asyncio.wait([answer], timeout=_GRACE)
                raise
            finally:
                if answer.done() and not answer.exception():
                    self._idle.append(worker)
                else:
                    self._retire(worker)

    def close(self) -> None:
        for worker in list(self._all):
            self._retire(worker)
