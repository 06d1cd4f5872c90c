"""Where each record stands in time: at its own stamp, else at the last stamp before it in its file.

Records above a file's first stamp stand at that. Those of a file with no stamp are UNDATED.
"""

import numpy as np

from logsearch.columns import ABSENT
from logsearch.runs.arrow_columns import Column
from logsearch.runs.run_data import RunData
from logsearch.runs.stretch import Extent, extents
from logsearch.search.text import Place
from logsearch.store.catalog import File, Snapshot

UNDATED = ABSENT
Bounds = tuple[int, int]

_MINUTE = 60_000_000


def bounds(snapshot: Snapshot, file: File) -> list[tuple[Extent, Bounds]]:
    """For each stretch of a file, moments that none of its records is before or after. It reads no text."""
    spans: list[tuple[Extent, Bounds]] = []
    low, high, dated = 1 << 62, UNDATED, False  # of the last stamp so far
    for extent in extents(snapshot, file):
        segment = snapshot.segment(extent.piece.segment)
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


def _edge(data: RunData, extent: Extent) -> tuple[int, int] | None:
    """A stretch's first and last stamps."""
    if (key := ("edge", extent)) not in data.cache:
        times = data.field(data.stretch(extent), "time")
        times = times[times != ABSENT]
        data.cache[key] = (int(times[0]), int(times[-1])) if len(times) else None
    edge: tuple[int, int] | None = data.cache[key]
    return edge


def _opening(data: RunData, extent: Extent) -> int:
    """The moment of what stands above a stretch's first stamp."""
    own = data.extents(extent.file)
    above = (edge[1] for each in reversed(own[: extent.number]) if (edge := _edge(data, each)))
    below = (edge[0] for each in own[extent.number :] if (edge := _edge(data, each)))
    return next(above, None) or next(below, UNDATED)


def moments(data: RunData, place: Place, slots: list[int]) -> Column:
    """In microseconds since 1970, for some of a block's records."""
    stretch = data.stretch_at(place)
    times, rows = data.field(stretch, "time"), stretch.rows_of(place.block, slots)
    if "last_stamped" not in stretch.resolved:
        numbers = np.where(times == ABSENT, -1, np.arange(len(times)))
        stretch.resolved["last_stamped"] = np.maximum.accumulate(numbers)
    stamped = stretch.resolved["last_stamped"][rows]
    found: Column = times[stamped]
    if len(stamped) and stamped.min() < 0:
        found[stamped < 0] = _opening(data, stretch.extent)
    return found
