"""Progress bars, on a terminal."""

import sys
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress


def _new_bar(label: str) -> "Progress":
    from rich import progress as parts
    from rich.console import Console

    return parts.Progress(
        label,
        parts.BarColumn(),
        parts.DownloadColumn(),
        parts.TransferSpeedColumn(),
        parts.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,  # drawing holds the GIL
    )


class Bar:
    """Hears bytes done and in all. It appears at a report, and is gone at the end of a `with`."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._bar: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None:
            self._bar = _new_bar(self._label)
            self._bar.add_task(self._label, total=total or None)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total or None)

    def __enter__(self) -> Self | None:
        return self if sys.stderr.isatty() else None

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = None


class FactsBar(Bar):
    """For the facts that a first question works out. It is gone before their rows are printed."""

    WORTHWHILE = 8 << 20  # bytes of text

    def __init__(self) -> None:
        super().__init__("Reading runs")

    def __call__(self, done: int, total: int) -> None:
        if done == total:
            self.__exit__()
        elif total >= self.WORTHWHILE and sys.stderr.isatty():
            super().__call__(done, total)
