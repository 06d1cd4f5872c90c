"""Where an index is, and how to open it."""

import os
from collections.abc import Callable, Sequence

from logsearch.runs.reader import IndexReader
from logsearch.search.names import select_runs
from logsearch.store.catalog import Run, Snapshot
from logsearch.store.losses import Loss, refuse

Names = str | Sequence[str] | None
"""One name or glob, or several."""

DEFAULT_FOLDER = ".logsearch"


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def chosen_runs(snapshot: Snapshot, run: Names) -> list[Run]:
    return select_runs(snapshot, as_list(run))


def _nearest_index() -> str:
    folder = os.getcwd()
    while not os.path.isdir(os.path.join(folder, DEFAULT_FOLDER)):
        if folder == os.path.dirname(folder):
            return DEFAULT_FOLDER
        folder = os.path.dirname(folder)
    return os.path.join(folder, DEFAULT_FOLDER)


class IndexLocation:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        progress: Callable[[int, int], None] | None = None,
        on_loss: Callable[[Sequence[Loss]], None] = refuse,
    ) -> None:
        """A call that meets damaged text raises at its end. With `on_loss` it gives all the rest, and tells that."""
        self._progress, self._on_loss = progress, on_loss
        path = path or os.environ.get("LOGSEARCH_INDEX") or _nearest_index()
        self.path = os.path.abspath(os.path.expanduser(path))  # a shell leaves the ~ of --index=~/logs

    def __repr__(self) -> str:
        return f"Archive({self.path!r})"

    def reader(self) -> IndexReader:
        """Opens the state that was last committed, for one question."""
        return IndexReader(self.path, self._on_loss, self._progress)
