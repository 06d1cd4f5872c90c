"""Runs tasks on a Dask cluster whose workers share the index's file system.

A task's descriptors come back in one piece and are taken once. So however often Dask runs it, the catalog
names one attempt's segments, and the others are leftovers.
"""

import contextlib
import itertools
import os
import pickle
import queue
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from logsearch.errors import LogsearchError
from logsearch.indexer.build import builder
from logsearch.indexer.schedule import worker
from logsearch.indexer.schedule.connection import connected
from logsearch.indexer.schedule.protocol import Announce, Progress
from logsearch.indexer.schedule.tasks import IndexTask, Task, largest_first
from logsearch.indexer.sources.listing import look_at
from logsearch.store.segment import segment_path

if TYPE_CHECKING:
    from distributed import Client, Future

    from logsearch.pool import Worker

_SUBMITTED = 1024  # tasks that the scheduler knows of at once, beyond those that run
_SILENCE = 3.0  # seconds without a result, after which we ask whether there are any workers


class _Call:
    """Unpickling this calls a function of `worker`, so all that Dask runs is `pickle.loads`."""

    def __init__(self, *order: object) -> None:
        self._order = order

    def __reduce__(self) -> tuple[Callable[..., object], tuple[str, bytes]]:
        return worker.serve, (worker.RELEASE, pickle.dumps(self._order))


def order_of(function: Callable[..., object], *arguments: object) -> bytes:
    return pickle.dumps(_Call(function, *arguments))


def _lacking(who: str, error: BaseException) -> LogsearchError:
    return LogsearchError(f"{who} cannot load logsearch ({error}); install it there and restart it")


class ClusterRunner:
    def __init__(
        self,
        root: str,
        scheduler: "str | Client",
        engine: str,
        jobs: int | None,
        announce: Announce,
        progress: Progress | None,
    ) -> None:
        self._announce, self._progress = announce, progress
        lease = segment_path(root, os.urandom(12).hex())
        self._session = worker.Session(root, lease, engine, jobs, 0, builder.SIZES)
        self._numbers = itertools.count()
        self._engines: set[str] = set()
        self._told: set[str] = set()
        self._threads: dict[str, int] = {}
        self.engine: str | None = None
        self.remote_compiles = 0.0
        self._stack = contextlib.ExitStack()
        self._client = self._stack.enter_context(connected(scheduler))
        self._address = getattr(self._client.scheduler, "address", scheduler)

    def release_workers(self) -> "list[Worker]":
        return []

    def stop_workers(self) -> None:
        pass

    def close(self) -> None:
        with self._stack, contextlib.suppress(LogsearchError), self._talking():
            if self._threads and self._client.status == "running":
                self._client.run(pickle.loads, order_of(worker.finish), on_error="ignore")

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has many for this, some of them bare
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise LogsearchError(
                    f"lost the Dask scheduler at {self._address}; run the command again to go on"
                ) from None
            raise

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._announce(message)

    def lanes(self) -> int:
        return max(sum(self._threads.values()), 1)

    def prepare(self, size: int, files: int = 0) -> None:
        if self.engine is not None:
            return
        self._session = self._session._replace(size=size)
        os.makedirs(self._session.lease)
        with self._talking():
            order = order_of(worker.require_lease, self._session)
            answers = self._client.run(pickle.loads, order, on_error="return")
        for address, answer in sorted(answers.items()):
            if isinstance(answer, str):
                raise LogsearchError(f"the worker at {address}: {answer}")
            if isinstance(answer, ImportError):
                raise _lacking(f"the worker at {address}", answer)
        # A task, unlike the check above, makes an adaptive cluster start a worker.
        for _ in self._replies([None]):
            pass
        with self._talking():
            self._threads = self._client.nthreads()
        count = len(self._threads)
        self._tell(f"using {count:,} worker{'s' * (count != 1)} of the scheduler at {self._address}")

    def _submit(self, task: Task | None) -> "Future[Any]":
        number = next(self._numbers)
        key = (f"logsearch-{os.path.basename(self._session.lease)}", number)
        order = order_of(worker.run, self._session, task)
        return self._client.submit(pickle.loads, order, key=key, priority=-number, fifo_timeout="1h")

    def _result(self, future: "Future[Any]") -> worker.Reply:
        from distributed import KilledWorker

        try:
            with self._talking():
                answer = future.result()
        except ImportError as error:
            raise _lacking("a worker", error) from None
        except KilledWorker as error:
            raise LogsearchError(
                f"one task killed several workers, last the one at {error.last_worker.address}; "
                "see their logs, and give them more memory or fewer threads"
            ) from None
        if isinstance(answer, str):
            raise LogsearchError(answer)
        reply: worker.Reply = pickle.loads(answer)
        for notice in reply.notices:
            self._tell(f"the worker at {reply.worker}: {notice}")
        self.remote_compiles = max(self.remote_compiles, reply.compiling)
        self._engines.add(reply.engine)
        self.engine = "+".join(sorted(self._engines))
        return reply

    def _replies(
        self, tasks: Sequence[Task | None]
    ) -> Generator[tuple[int, worker.Reply] | None, None, None]:
        """Yields each task's number and reply as it comes, and None while waiting."""
        waiting, running = enumerate(tasks), dict["Future[Any]", int]()
        done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        heard = time.monotonic()
        try:
            while True:
                with self._talking():
                    for number, task in itertools.islice(waiting, self.lanes() + _SUBMITTED - len(running)):
                        running[future := self._submit(task)] = number
                        future.add_done_callback(done.put)
                if not running:
                    return
                try:
                    future = done.get(timeout=0.1)
                except queue.Empty:
                    if time.monotonic() > heard + _SILENCE:
                        heard = time.monotonic()
                        self._explain_wait()
                    yield None
                    continue
                reply, heard = self._result(future), time.monotonic()
                future.release()
                yield running.pop(future), reply
        finally:
            if running:  # Dask cannot stop a task that has started, but the loss of the lease does
                with contextlib.suppress(OSError):
                    os.rmdir(self._session.lease)
                for future in running:
                    future.release()

    def _explain_wait(self) -> None:
        with self._talking():
            workers = self._client.nthreads()
        if not workers:
            self._tell(f"waiting for workers to join the scheduler at {self._address}")
        elif self.engine is None:
            self._tell("waiting for a worker that is busy, or is compiling the kernels")

    def _check_sources(self, task: Task, reply: worker.Reply) -> None:
        """Tells a source that a worker cannot see from one that has really gone."""
        for source in (job.source for job in task.jobs) if isinstance(task, IndexTask) else ():
            if reply.unseen.get(source.path, source.inode) != source.inode:
                if (here := look_at(source.path)) and here.inode == source.inode:
                    raise LogsearchError(
                        f"the worker at {reply.worker}: it cannot see {source.path}; "
                        "all workers must find the same sources at the same paths"
                    )

    def run(
        self, tasks: Sequence[Task], quiet: bool = False
    ) -> Generator[builder.Built[Any] | None, None, None]:
        if not tasks:
            return
        done, total = 0, sum(task.size for task in tasks)
        self.prepare(total)
        tasks, _ = largest_first(tasks, self._session.sizes.segment)
        with contextlib.closing(self._replies(tasks)) as replies:
            for result in replies:
                if result:
                    task, reply = tasks[result[0]], result[1]
                    self._check_sources(task, reply)
                    done += task.size
                    yield from reply.built
                if self._progress and not quiet:
                    self._progress(done, total)
                yield None
