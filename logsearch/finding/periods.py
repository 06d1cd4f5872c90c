"""The periods in which a file's records may stand, as far as its stretches tell without any text being read."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from logsearch.columns import ABSENT
from logsearch.runs.reader import IndexReader
from logsearch.runs.stretch import Extent, extents
from logsearch.runs.times import offsets_at
from logsearch.store.catalog import File, Piece

UNDATED = ABSENT
Bounds = tuple[int, int]
"""In microseconds since 1970."""

_MINUTE = 60_000_000
_UNKNOWN = 1 << 26  # minutes, beyond any stamp


def _in_utc(minutes: range, zone: str | None) -> Bounds:
    """Some of those stamps may have stated their zone, and others not."""
    offsets = [0]
    if zone != "UTC":
        known = (max(minutes.start, 1440), min(minutes.stop, _UNKNOWN))
        offsets += (
            offset + summer for minute in known for offset in offsets_at(minute, zone) for summer in (-60, 60)
        )
    return max(minutes.start - max(offsets), 0) * _MINUTE, (minutes.stop + 1 - min(offsets)) * _MINUTE


def bounds(reader: IndexReader, file: File) -> list[tuple[Extent, Bounds]]:
    """For each stretch of a file, bounds of its records' moments. They start at UNDATED if it may have no stamp."""
    spans: list[tuple[Extent, Bounds]] = []
    low, high, dated = 1 << 62, UNDATED, False  # of the last stamp so far
    for extent in extents(reader.segment, file, reader.pieces(file)):
        segment = reader.segment(extent.piece.segment)
        minutes = segment.minutes(extent.blocks.start)
        own = _in_utc(minutes, reader.zone_of(file.id)) if minutes else (low, high)
        low, high = min(low, own[0]), max(high, own[1])
        spans.append((extent, (low, high)))
        # A stretch's stamps are surely this file's only if no other file shares it.
        if minutes and minutes.start and extent.blocks == segment.table_blocks(extent.blocks.start):
            if not dated:
                spans = [(each, (low, high)) for each, _ in spans]
            (low, high), dated = own, True
    return spans if dated else [(each, (UNDATED, high)) for each, _ in spans]


def within(
    reader: IndexReader, pieces: Iterable[tuple[File, Piece]], period: Bounds
) -> Iterator[tuple[File, Piece]]:
    """The parts of these pieces that may have a record whose near time is in the period."""
    for file, group in groupby(pieces, itemgetter(0)):
        own = {piece for _, piece in group}
        for extent, (low, high) in bounds(reader, file):
            if extent.piece in own and (low == UNDATED or (low <= period[1] and high >= period[0])):
                segment = reader.segment(extent.piece.segment)
                yield file, extent.piece.within(segment, extent.blocks)
