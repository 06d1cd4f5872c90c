"""Where each record stands in time, though most have no stamp of their own.

Its **moment** is its stamp, else the last stamp before it in its file, else the first after it. Its **near time** is
that, else its run's last stamp, else its file's modification time.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from logsearch.columns import ABSENT
from logsearch.runs.stretch import FileStretch, Stretch
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column

_LAST_SECOND = 253_402_300_799  # of Python's calendar


class _Run(Protocol):
    files: list[File]

    def stretches_of(self, file: File) -> list[FileStretch]: ...


def modified(file: File) -> int:
    """In microseconds since 1970."""
    return round(1e6 * min(max(file.mtime, 0), _LAST_SECOND))


class _Edges(dict[FileStretch, tuple[int, int] | None]):
    """The first and the last stamp of each stretch that has been asked for."""

    def __missing__(self, part: FileStretch) -> tuple[int, int] | None:
        edge = None
        if part.whole.segment.minutes(part.extent.blocks.start) and part.has("minute"):
            known = (times := part.field("time"))[times != ABSENT]
            edge = (known.item(0), known.item(-1)) if len(known) else None
        return self.setdefault(part, edge)


class Moments:
    """Those of one run, in microseconds since 1970."""

    def __init__(self, run: _Run) -> None:
        self._run, self._edges = run, _Edges()
        self._openings: dict[FileStretch, int] = {}

    def _opening(self, part: FileStretch) -> int:
        """The moment of what stands above a stretch's first stamp."""
        own, number, found = self._run.stretches_of(part.file), part.extent.number, None
        for each in (own[before] for before in range(number - 1, -1, -1)):
            if found := (edge[1] if (edge := self._edges[each]) else self._openings.get(each)):
                break
        below = (edge[0] for each in own[number:] if (edge := self._edges[each]))
        return self._openings.setdefault(part, found or next(below, ABSENT))

    def of(self, stretch: Stretch) -> Column:
        """ABSENT in a file with no stamp."""
        times = stretch.field("time")
        stamped = np.maximum.accumulate(np.where(times == ABSENT, -1, np.arange(len(times))))
        moments: Column = times[stamped]
        for part in stretch.parts:
            rows = part.rows
            if above := int(stamped[rows].searchsorted(rows.start)):
                moments[rows.start : rows.start + above] = self._opening(part)
        return moments

    @cached_property
    def _last_stamp(self) -> int | None:
        lasts = (
            next(
                (edge[1] for part in reversed(self._run.stretches_of(file)) if (edge := self._edges[part])),
                ABSENT,
            )
            for file in self._run.files
        )
        return last if (last := max(lasts, default=ABSENT)) != ABSENT else None

    def near(self, stretch: Stretch) -> Column:
        if not (undated := (moments := stretch.field("moment")) == ABSENT).any():
            return moments
        return np.where(
            undated,
            stretch.per_row([self._last_stamp or modified(part.file) for part in stretch.parts]),
            moments,
        )
