"""Spreads runs over the cores. The rules are Python, so it takes processes.

They are started only once the first runs show that they will repay their start. None is forked, since the caller may
hold threads or a CUDA context. What one fails to do is left to the caller, who then meets the error itself.
"""

import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from queue import SimpleQueue

from logsearch.runs.facts.batches import Batch, Kept
from logsearch.runs.facts.keys import PACKAGE
from logsearch.runs.facts.kinds import Fact
from logsearch.search.threads import usable_threads
from logsearch.store.catalog import Snapshot

BATCH = 4 << 20  # bytes of text
WORTH_A_PROCESS = 3.0  # seconds of work; loading the rules and warming their memories takes each about one

_SERVE = "import gc; gc.set_threshold(100_000); from logsearch.runs.facts.worker import serve; serve()"

Done = tuple[Batch, dict[str, Kept]]


class _Helper:
    """A process, and the thread that hands it batches from the far end of the queue."""

    def __init__(
        self, root: str, facts: Sequence[Fact], waiting: deque[Batch], done: SimpleQueue[Done]
    ) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        path = os.pathsep.join([os.path.dirname(PACKAGE), *filter(None, sys.path)])
        environment = {**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
        self._process = Popen(
            [sys.executable, "-P", "-c", _SERVE], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
        )
        self._thread = threading.Thread(
            target=self._feed, args=(root, facts, waiting, done), name="logsearch-facts", daemon=True
        )
        self._thread.start()

    def _ask(self, order: object) -> dict[str, Kept]:
        import pickle

        assert self._process.stdin and self._process.stdout
        pickle.dump(order, self._process.stdin)
        self._process.stdin.flush()
        reply: dict[str, Kept] = pickle.load(self._process.stdout)
        return reply

    def _feed(self, root: str, facts: Sequence[Fact], waiting: deque[Batch], done: SimpleQueue[Done]) -> None:
        with contextlib.suppress(Exception):  # the queue is empty, or the process has gone
            self._ask((root, facts))
            while True:
                batch, reply = waiting.pop(), {}
                try:
                    reply = self._ask([run.name for run in batch.runs])
                finally:
                    done.put((batch, reply))

    def close(self) -> None:
        self._process.kill()
        self._thread.join()
        with contextlib.suppress(OSError):
            self._process.__exit__(None, None, None)
        self._process.wait()


def over_cores(
    snapshot: Snapshot, facts: Sequence[Fact], batches: list[Batch], jobs: int | None = None
) -> Generator[Done, None, None]:
    """The caller is one of the `jobs`: it works out the batches that come with nothing."""
    waiting, done, helpers = deque(batches), SimpleQueue[Done](), list[_Helper]()
    left, own, most = sum(batch.size for batch in batches), 0, (jobs or usable_threads()) - 1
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
            with contextlib.suppress(OSError):  # no process can be started
                while len(helpers) < min(most, len(waiting) - 1, int(seconds / WORTH_A_PROCESS) - 1):
                    helpers.append(_Helper(snapshot.root, facts, waiting, done))
    finally:
        waiting.clear()
        for helper in helpers:
            helper.close()
