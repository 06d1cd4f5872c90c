"""Where each record stands in time: at its own stamp, else at the last stamp before it in its file.

Records above a file's first stamp stand at that. Those of a file with no stamp are UNDATED.
"""

import numpy as np

from logsearch.columns import ABSENT
from logsearch.runs.reader import IndexReader
from logsearch.runs.run import RunData
from logsearch.runs.stretch import Extent, FileStretch, Stretch, extents
from logsearch.search.text import Place
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column

UNDATED = ABSENT
Bounds = tuple[int, int]

_MINUTE = 60_000_000


def bounds(reader: IndexReader, file: File) -> list[tuple[Extent, Bounds]]:
    """For each stretch of a file, moments that none of its records is before or after. It reads no text."""
    spans: list[tuple[Extent, Bounds]] = []
    low, high, dated = 1 << 62, UNDATED, False  # of the last stamp so far
    for extent in extents(reader.segment, file, reader.pieces(file)):
        segment = reader.segment(extent.piece.segment)
        minutes = segment.minutes(extent.blocks.start)
        own = (minutes.start * _MINUTE, (minutes.stop + 1) * _MINUTE) if minutes else (low, high)
        low, high = min(low, own[0]), max(high, own[1])
        spans.append((extent, (low, high)))
        # A stretch's stamps are surely this file's only if no other file shares it.
        if minutes and minutes.start and extent.blocks == segment.table_blocks(extent.blocks.start):
            if not dated:
                spans = [(each, (low, high)) for each, _ in spans]
            (low, high), dated = own, True
    return spans if dated else [(each, (UNDATED, high)) for each, _ in spans]


def _edge(stretch: FileStretch) -> tuple[int, int] | None:
    """A stretch's first and last stamps."""
    if not stretch.has("minute") or not len(times := (times := stretch.field("time"))[times != ABSENT]):
        return None
    return times.item(0), times.item(-1)


class _Edges(dict[FileStretch, tuple[int, int] | None]):
    """Those of a run's stretches that have been asked for."""

    def __init__(self, data: RunData) -> None:
        self._data = data

    def __missing__(self, stretch: FileStretch) -> tuple[int, int] | None:
        return self.setdefault(stretch, _edge(stretch))

    def opening(self, stretch: FileStretch) -> int:
        """The moment of what stands above a stretch's first stamp."""
        own, number = self._data.stretches_of(stretch.file), stretch.extent.number
        above = (edge[1] for each in reversed(own[:number]) if (edge := self[each]))
        below = (edge[0] for each in own[number:] if (edge := self[each]))
        return next(above, None) or next(below, UNDATED)


def _last_stamped(stretch: Stretch) -> Column:
    """For each row, the last at or above it that has a stamp, or -1."""
    return np.maximum.accumulate(np.where(stretch.field("time") == ABSENT, -1, np.arange(len(stretch))))


def moments(data: RunData, place: Place, slots: list[int]) -> Column:
    """In microseconds since 1970, for some of a block's records."""
    stretch = data.stretch_at(place)
    stamped = stretch.whole.derived(_last_stamped)[stretch.rows.start + stretch.rows_of(place.block, slots)]
    found: Column = stretch.whole.field("time")[stamped]
    if (above := stamped < stretch.rows.start).any():
        found[above] = data.derived(_Edges).opening(stretch)
    return found
