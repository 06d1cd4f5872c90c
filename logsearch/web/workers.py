"""Answers questions in processes of their own, since only a process can be stopped whatever it is doing."""

import asyncio
import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from logsearch.api import Archive
from logsearch.web.questions import Reply, reply, warn_of_losses
from logsearch.web.questions.asked import Asked

MOST_WORKERS = 8
MOST_SLOW = (
    3  # of them for questions that may read a whole archive, so that quick ones need not wait for those
)
_READY = 4  # started ahead of time, as many as one view keeps busy
_GRACE = (
    0.25  # seconds for an abandoned question to end by itself, which spares the worker and what it has cached
)
# Workers are forked from a process that has loaded these, and so start in milliseconds.
_LOADED = ["logsearch.web.preloading"]


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os.killpg(0, signal.SIGKILL)


def _work(path: str, pipe: Connection) -> None:
    os.setsid()  # so that its helpers can be stopped with it
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.0005)
    archive = Archive(path, on_loss=warn_of_losses)
    with contextlib.suppress(EOFError, OSError):  # the server has gone
        while True:
            pipe.send(reply(archive, *pipe.recv()))


class _Worker:
    def __init__(self, path: str) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("forkserver").Process(target=_work, args=(path, theirs))
        with theirs:
            self._process.start()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def send(self, question: str, asked: Asked) -> None:
        self._pipe.send((question, asked))

    async def receive(self) -> Reply:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor := self._pipe.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)
        answer: Reply = self._pipe.recv()
        return answer

    def stop(self) -> None:
        if self._process.pid and self.is_alive():
            with contextlib.suppress(ProcessLookupError):  # it has no group of its own yet
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
        self._pipe.close()


class Workers:
    def __init__(self, path: str) -> None:
        # The fork server would otherwise import from the working directory, where anyone's files may lie.
        os.environ.update(PYTHONSAFEPATH="1", PYTHONPATH=os.pathsep.join(filter(None, sys.path)))
        multiprocessing.set_forkserver_preload(_LOADED)
        self._path = path
        self._idle = [_Worker(path) for _ in range(_READY)]
        self._all = set(self._idle)
        self._turns, self._slow_turns = asyncio.Semaphore(MOST_WORKERS), asyncio.Semaphore(MOST_SLOW)

    def _take(self) -> _Worker:
        """The one that was used last, whose caches are the likeliest to help."""
        while self._idle:
            if (worker := self._idle.pop()).is_alive():
                return worker
            self._retire(worker)
        self._all.add(worker := _Worker(self._path))
        return worker

    def _retire(self, worker: _Worker) -> None:
        self._all.discard(worker)
        worker.stop()

    async def ask(self, question: str, asked: Asked, slow: bool) -> Reply:
        """Cancelling this stops the work."""
        async with self._slow_turns if slow else contextlib.nullcontext(), self._turns:
            worker, answer = self._take(), None
            try:
                worker.send(question, asked)
                answer = await worker.receive()
                return answer
            except (EOFError, OSError):
                return Reply.error(
                    500, "the process that was answering has ended, perhaps for lack of memory"
                )
            except asyncio.CancelledError:
                with contextlib.suppress(EOFError, OSError):  # which includes a timeout
                    answer = await asyncio.wait_for(worker.receive(), _GRACE)
                raise
            finally:
                if answer is None:
                    self._retire(worker)
                else:
                    self._idle.append(worker)

    def close(self) -> None:
        for worker in list(self._all):
            self._retire(worker)
