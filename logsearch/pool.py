"""Worker processes, for indexing, for facts and for the web page.

Each is a `ProcessPoolExecutor` of one process, since an executor cannot stop one of several, and gives them all up
when one dies. For another program, which may hold threads or a CUDA context, loky starts them without importing its
`__main__`, so a script needs no guard and a notebook works. A command spares itself loky's imports and its second
resource tracker, and forks them where `forking` allows that.
"""

import contextlib
import copy
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib.machinery import ModuleSpec
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from logsearch import forking
from logsearch.tuning import is_tuned, tune_interpreter

Result = TypeVar("Result")

WorkerDied = BrokenProcessPool
"""What a call's future raises when the process has ended."""

_starting = threading.Lock()


class CannotStart(Exception):
    """This process can have no workers: it is a daemon, or the system has no semaphores or processes to give."""


@contextlib.contextmanager
def _inherited_environment() -> Iterator[None]:
    """For a worker, and for the processes that `multiprocessing` starts beside it, which take no other."""
    own = {
        "PYTHONSAFEPATH": "1",  # anyone's files may lie in the working directory
        "PYTHONPATH": os.pathsep.join([os.path.dirname(os.path.dirname(__file__)), *filter(None, sys.path)]),
        "PYTHONWARNINGS": "ignore:resource_tracker",  # which tells of cleaning up after a kill
        "OPENBLAS_NUM_THREADS": "1",  # NumPy would start idle threads that spin
    }
    before = {name: os.environ[name] for name in own if name in os.environ}
    os.environ.update(own)
    try:
        yield
    finally:
        for name in own:
            del os.environ[name]
        os.environ.update(before)


def _end_with_parent(lifeline: Connection) -> None:
    lifeline.poll(None)
    os._exit(1)


def _begin(lifeline: Connection, inherited: Sequence[int] | None) -> None:
    """`inherited` are the parent's descriptors, if this process was forked from it."""
    if inherited is not None:
        forking.let_go_of(inherited)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends its workers
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    tune_interpreter()


def _context(preload: Sequence[str], forked: bool) -> Any:
    """A copy of its own, whose processes and queues the caller may watch."""
    if forked:
        # The only other threads are the heartbeat and those of the executors, whose locks no worker uses.
        warnings.filterwarnings("ignore", ".*is multi-threaded, use of fork", DeprecationWarning)
        return copy.copy(multiprocessing.get_context("fork"))
    if preload:
        multiprocessing.set_forkserver_preload(list(preload))
        return copy.copy(multiprocessing.get_context("forkserver"))
    if is_tuned() and not sys.flags.ignore_environment:  # a command, whose workers get the environment above
        # A spawned process runs the main module again, unless its spec has this name.
        sys.modules["__main__"].__spec__ = ModuleSpec("__main__", None)
        return copy.copy(multiprocessing.get_context("spawn"))
    from loky.backend import get_context

    return copy.copy(get_context("loky"))


class Worker:
    """A process that runs one call at a time. It ends when it is stopped, or when this process ends in any way.

    With modules to `preload`, it is forked from a server that has imported them, and starts in milliseconds. That
    server imports `__main__`, so this is for commands alone. One that is `forked` is a copy of the caller, who must
    have asked `forking.ready_to_fork` before starting the first such worker.
    """

    def __init__(self, preload: Sequence[str] = (), forked: bool = False) -> None:
        try:
            with _starting, _inherited_environment():
                self._start(_context(preload, forked), forked)
        except Exception as error:  # the libraries have several kinds, and loky hides an OSError in another
            raise CannotStart(str(error.__context__ or error)) from None

    def _start(self, context: Any, forked: bool) -> None:
        inherited = forking.open_descriptors() if forked else None
        theirs, self._lifeline = multiprocessing.Pipe(duplex=False)
        if inherited is not None:
            inherited.append(self._lifeline.fileno())
        new_process = context.Process

        def process(**options: Any) -> Any:
            self._process = new_process(**options)
            return self._process

        # Processes inherit the mask. So the one that removes semaphores outlives a hang-up, and an early Ctrl-C
        # cannot make a worker print a traceback.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        try:
            results = context.SimpleQueue()
            context.Process, context.SimpleQueue = process, lambda: results
            self._executor = ProcessPoolExecutor(1, context, _begin, (theirs, inherited))
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            self._executor.submit(int)  # which starts it
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        results._writer.close()  # or the executor would wait for ever for a result that a kill cut short

    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def submit(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        """The function must be importable. If the process has ended, the future raises `WorkerDied`."""
        try:
            return self._executor.submit(function, *arguments)
        except RuntimeError:  # the executor is broken, or shut down
            (failed := Future[Result]()).set_exception(WorkerDied())
            return failed

    def kill(self) -> None:
        """Kills the process whatever it is doing, and does not wait for it to end."""
        if self.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)

    def stop(self) -> None:
        """Kills it, and waits until it has gone."""
        self.kill()
        self._executor.shutdown()
        self._lifeline.close()


def stop_all(workers: Sequence[Worker]) -> None:
    """Stops them. All are killed before any is waited for, since each takes milliseconds to free its memory."""
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.stop()
