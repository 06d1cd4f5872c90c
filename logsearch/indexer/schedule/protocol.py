"""What indexing asks of any place where tasks run."""

from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from logsearch.indexer.schedule.tasks import Task
from logsearch.kernels.runtime.cache import clock_without_compiles

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Built
    from logsearch.pool import Worker

Announce = Callable[[str], None]
Progress = Callable[[int, int], None]
"""Hears how many bytes of input are done, and of how many."""


class Preload(NamedTuple):
    """Modules for the work that follows the tasks. A process imports them while it would otherwise wait."""

    first_process: Sequence[str] = ()
    workers: Sequence[str] = ()  # or the first process again, if it runs the tasks itself


NO_PRELOAD = Preload()


class Runner(Protocol):
    """Runs tasks on this machine or on a cluster."""

    remote_compiles: float  # seconds for which it waited while another machine compiled the kernels

    @property
    def engine(self) -> str | None:
        """One of cpu, gpu and cpu+gpu; None until it has been chosen."""

    def lanes(self) -> int:
        """How many tasks run at once."""

    def prepare(self, size: int, files: int = 0) -> None:
        """Chooses the engine for about `size` bytes of text in so many `files`, unless it has been chosen."""

    def run(self, tasks: Sequence[Task], quiet: bool = False) -> "Generator[Built[Any] | None, None, None]":
        """Yields each task's results in order, and None while waiting. Closing it stops the tasks."""

    def release_workers(self) -> "list[Worker]":
        """The local processes that ran the last tasks, if any. They are then the caller's to use and to stop."""

    def stop_workers(self) -> None:
        """Ends the local processes that ran the last tasks, unless they have been released."""

    def close(self) -> None: ...


def rate_clock(runner: Runner) -> float:
    """Seconds on a clock that skips every wait for a compile."""
    return clock_without_compiles() - runner.remote_compiles
