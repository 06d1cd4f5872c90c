"""The records around a place in a file, with the redraws of a progress bar folded into the last."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

from logsearch.finding.matches import as_hits
from logsearch.finding.selection import selected
from logsearch.formats.remembering import ZEROED
from logsearch.reports.patterns.shapes import BAR, shape
from logsearch.runs.metrics.bars import FULL_BAR
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.reading import file_places, read_block
from logsearch.search.text import Found, Place
from logsearch.store.catalog import File
from logsearch.tables.rows import Row

_ALL_BUT_ENDS = bytes(set(range(256)) - set(b"\r\n"))


class Position(NamedTuple):
    """Where a record stands in its file. It stays the same when the file grows or its blocks are cut anew."""

    line: int
    record: int = 0  # the number of carriage returns before it on its line


class Excerpt(NamedTuple):
    """Consecutive records. Each row has its `record`, and the `first` position of those that it stands for."""

    rows: list[Row]
    above: bool  # whether the file has more records before these
    below: bool


class _Record(NamedTuple):
    at: Position
    found: Found
    number: int  # among those found
    first: Position  # of the redraws that it stands for, or its own
    redraws: int = 0


@lru_cache(4096)
def _shape(template: bytes) -> str:
    return shape(template.decode(errors="replace"))


def _is_redrawn(record: _Record, following: _Record) -> bool:
    """Neighbours of one shape are redraws if they share a line, or are bars and the first is not full."""
    text, other = (each.found.texts[each.number][:1001] for each in (record, following))
    if (pattern := _shape(text.translate(ZEROED))) != _shape(other.translate(ZEROED)):
        return False
    return (record.at.line == following.at.line and record.found.place.file.lines > 1) or (
        BAR in pattern and FULL_BAR.encode() not in text
    )


def _folded(
    records: Iterable[_Record], step: int, most: int | None, spared: int
) -> tuple[list[_Record], bool]:
    """Up to `most` rows in the file's order, and whether more follow.

    `step` is -1 if the records come backwards. The `spared` records that come first are not folded.
    """
    kept: list[_Record] = []
    last = None
    for record in records:
        if last and len(kept) > spared and _is_redrawn(*(last, record)[::step]):
            earlier, later = (kept[-1], record)[::step]
            kept[-1] = later._replace(first=earlier.first, redraws=kept[-1].redraws + 1)
        elif len(kept) == most:
            return kept[::step], True
        else:
            kept.append(record)
        last = record
    return kept[::step], False


def _record_ends(place: Place) -> bytes:
    """The CR or LF that ends each slot of a block."""
    return bytes(place.segment.spared_text(place.block)).translate(None, _ALL_BUT_ENDS)


class FileRecords:
    """Reads one stored file by position, in either direction."""

    def __init__(self, reader: IndexReader, file: File, filters: Filters | None = None) -> None:
        self._reader, self._file, self._filters = reader, file, filters
        self._carried: dict[int, int] = {0: 0}

    @cached_property
    def _places(self) -> list[Place]:
        return list(file_places(self._reader, self._file))

    @cached_property
    def _numbers(self) -> dict[tuple[str, int], int]:
        return {(place.segment.path, place.block): number for number, place in enumerate(self._places)}

    def _start_of(self, number: int) -> Position:
        """Where a block starts. A long line spans several, so that may take reading those before it."""
        known = number
        while (
            known not in self._carried
            and self._places[known].first_line == self._places[known - 1].first_line
        ):
            known -= 1
        for each in range(known, number + 1):
            if each not in self._carried:
                _, newline, tail = _record_ends(self._places[each - 1]).rpartition(b"\n")
                self._carried[each] = len(tail) + (0 if newline else self._carried.get(each - 1, 0))
        return Position(self._places[number].first_line, self._carried[number])

    def records_at(self, place: Place, slots: Iterable[int]) -> Iterator[int]:
        """For some slots of a block, the `record` of their positions."""
        ends = _record_ends(place)
        for slot in slots:
            if (newline := ends.rfind(b"\n", 0, slot)) >= 0:
                yield slot - newline - 1
            else:
                yield slot + self._start_of(self._numbers[place.segment.path, place.block]).record

    def _block_with(self, position: Position) -> int:
        firsts = [place.first_line for place in self._places]
        among = bisect_left(firsts, position.line), bisect_right(firsts, position.line)
        return max(bisect_right(range(len(firsts)), position, *among, key=self._start_of) - 1, 0)

    def _from(self, position: Position, step: int) -> Iterator[_Record]:
        """The records from a position on; or with a `step` of -1, those before it, the nearest first."""
        blocks = filter(None, map(read_block, self._places[self._block_with(position) :: step]))
        for found in selected(self._reader, blocks, self._filters) if self._filters else blocks:
            positions = list(map(Position, found.lines, self.records_at(found.place, found.slots)))
            for number in range(len(found))[::step]:
                if ((at := positions[number]) >= position) == (step > 0):
                    yield _Record(at, found, number, at)

    def around(
        self,
        start: Position,
        end: Position,
        before: int,
        after: int,
        fields: bool = True,
        most: int | None = None,
        unfold: bool = False,
    ) -> Excerpt:
        """The records from `start` up to `end`, for which `context` is false, and that many rows on each side.

        Of the former it gives only the last `most` rows, and the rows before them are then the ones that precede those.
        With `unfold` each row is one record, but for a first that stands for any redraws which did not fit.
        """
        inside = takewhile(lambda record: record.at >= start, self._from(end, -1) if start < end else ())
        everything = 1 << 62 if unfold else 0
        own, cut = _folded(inside, -1, most, most - 1 if unfold and most else everything)
        above, more_above = _folded(self._from(own[0].first if cut else start, -1), -1, before, everything)
        below, more_below = _folded(self._from(end, 1), 1, after, everything)
        rows: list[Row] = []
        for found, group in groupby([*above, *own, *below], lambda record: record.found):
            shown = list(group)
            hits = as_hits(self._reader, [found.pick(record.number for record in shown)], fields)
            rows += [
                hit._asdict()
                | {"context": not start <= record.at < end, "redraws": record.redraws}
                | {"record": record.at.record, "first": record.first}
                for hit, record in zip(hits, shown, strict=True)
            ]
        return Excerpt(rows, more_above, more_below)
