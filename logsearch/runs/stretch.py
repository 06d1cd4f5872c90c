"""The unit in which records are read: a stretch, which is some blocks that are stored together.

Small runs share a stored stretch. An `OpenStretch` holds its decoded columns for all of them. A `Stretch` is the rows
that one run has in it, which may be of thousands of files, and a `FileStretch` is those of one file. The last two are
light, and stay valid when the columns have been dropped: they open them again.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property, lru_cache
from operator import sub
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from logsearch.formats.files import FormatFile
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.text.layout import HIT, SLOT
from logsearch.runs.statement_columns import StatementColumns
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.search.sifting import Wanted
from logsearch.search.text import Place, place_of
from logsearch.store.catalog import File, Piece, Snapshot
from logsearch.store.segment import Segment, Tables
from logsearch.tables.arrow_columns import Column

_OPEN_TEXT = 32 << 20  # bytes of log whose columns are kept
_MOST_OPEN = 32
_FIRST_OPEN = 3

Derived = TypeVar("Derived")

Lines = Mapping[int, range]
"""Some lines of each of some files, by the file's id."""


class Extent(NamedTuple):
    """Where one file's share of a stretch is."""

    file: File
    number: int  # within the file
    piece: Piece
    blocks: range
    first_line: int
    blocks_before: int  # in the file
    by_record: bool = False  # whether each record counts as a line


def extents(segment_named: Callable[[str], Segment], file: File, pieces: Sequence[Piece]) -> Iterator[Extent]:
    number = before = 0
    for piece in pieces:
        segment = segment_named(piece.segment)
        block, end, newlines = piece.first_block, piece.first_block + piece.blocks, segment.blocks.newlines
        while block < end:
            stop = min(segment.table_blocks(block).stop, end)
            first_line = piece.first_line + newlines[block] - newlines[piece.first_block]
            yield tuple.__new__(Extent, (file, number, piece, range(block, stop), first_line, before, False))
            number, before, block = number + 1, before + stop - block, stop


_BlockHits = tuple[int, Sequence[int], bytes]
"""The hits in some blocks of a stored stretch: the first block, the count of hits before each, and all its hits."""


def hits_in(scan: Scan, segment: Segment, blocks: range) -> list[_BlockHits]:
    """Those of each stored stretch that has any in these blocks."""
    found = []
    for number in range(segment.stretch_of(blocks.start), segment.stretch_of(blocks[-1]) + 1):
        if hits := scan.hits_in(segment, number):
            start = segment.first_blocks[number]
            first = max(blocks.start, start)
            before = hits.before[first - start : blocks.stop - start + 1]
            if before[0] < before[-1]:
                found.append((first, before, hits.rows))
    return found


class OpenStretch:
    def __init__(self, tables: Tables, grammar: Callable[[], Grammar]) -> None:
        self.tables, self._grammar = tables, grammar
        self.block_rows: list[int] = self.tables.rows_before[self.tables.first_records].tolist()
        """The first row of each block, and last the count of rows."""
        self.users: list[Stretch] = []

    @cached_property
    def points_before(self) -> Column:
        """The count of points before each row, and after the last."""
        return np.append(0, self.tables["points"].cumsum())

    @cached_property
    def statements(self) -> StatementColumns:
        return StatementColumns(self.tables.statements(self._grammar), self.block_rows[-1])

    def records_of(self, hits: Sequence[_BlockHits]) -> Column:
        """The numbers of the records that `hits_in` has found in some of its blocks."""
        found, tables = [], self.tables
        for first, before, rows in hits:
            starts = tables.first_records[first - tables.blocks.start :][: len(before) - 1]
            slots = np.frombuffer(rows, np.int32)[HIT * before[0] + SLOT : HIT * before[-1] : HIT]
            found.append(starts.repeat(list(map(sub, before[1:], before))) + slots)
        return found[0] if len(found) == 1 else np.concatenate(found)


@lru_cache(32)
def _spoken_query(queries: tuple[str, ...]) -> Query:
    return Query(queries).as_spoken()


class OpenStretches:
    """What all the runs of one reader share: the stretches that were opened last, and the searches of the rules.

    Few stay open at first, so that one pass reuses their memory, which is quicker than fresh pages. Where a stretch is
    asked for again, as many stay open from then on as would have kept it.
    """

    def __init__(self, snapshot: Snapshot, formats: Callable[[], tuple[FormatFile, ...]]) -> None:
        self._snapshot, self._formats = snapshot, formats
        self._open: OrderedDict[tuple[str, int], tuple[OpenStretch, int]] = OrderedDict()
        self._room, self._most = _OPEN_TEXT, _FIRST_OPEN
        self._dropped: deque[tuple[str, int]] = deque(maxlen=_MOST_OPEN)  # the latest first
        self._scans: dict[object, Scan] = {}

    def _grammar(self) -> Grammar:
        from logsearch.formats.compiling import compile_formats

        return compile_formats(self._formats())

    def _drop_oldest(self) -> None:
        key, (opened, size) = self._open.popitem(last=False)
        self._dropped.appendleft(key)
        self._room += size
        while opened.users:
            opened.users.pop().release()

    def open(self, segment: Segment, block: int) -> OpenStretch:
        blocks, sizes = segment.table_blocks(block), segment.blocks.size
        if (key := (segment.path, blocks.start)) not in self._open:
            size = max(sizes[blocks.stop] - sizes[blocks.start], _OPEN_TEXT // _MOST_OPEN)
            if key in self._dropped:
                self._most = min(self._most + self._dropped.index(key) + 1, _MOST_OPEN)
                self._dropped.clear()
            while self._open and (self._room < size or len(self._open) >= self._most):
                self._drop_oldest()
            self._open[key] = OpenStretch(segment.tables(block), self._grammar), size
            self._room -= size
        self._open.move_to_end(key)
        return self._open[key][0]

    def close(self) -> None:
        while self._open:
            self._drop_oldest()
        self._scans.clear()

    def _scan(
        self, key: object, query: Callable[[], Query], filters: Callable[[], Filters], wanted: Wanted
    ) -> Scan:
        if key not in self._scans:
            self._scans[key] = Scan(self._snapshot, query(), filters(), wanted)
        return self._scans[key]

    def scan_for(self, queries: tuple[str, ...]) -> Scan:
        """Finds the records that match any of these, or have a statement that does; and some with other digits."""
        return self._scan(queries, lambda: _spoken_query(queries), Filters, "slots")

    def scan_for_warnings(self) -> Scan:
        """Finds the records with that level or a worse one."""
        return self._scan(None, lambda: Query([]), lambda: Filters(level="warning"), "slots")

    def scan_for_metric(self, name: str) -> Scan:
        """Counts some records of every file that has a point with this name or glob."""
        return self._scan(name, lambda: Query([]), lambda: Filters.for_metric(name), "counts")


class FieldSource(Protocol):
    """Works out the fields that a record does not state by itself."""

    def resolve(self, stretch: "Stretch", name: str) -> Column: ...

    def steps(self, stretch: "FileStretch") -> Column: ...

    def spell(self, name: str, number: int) -> Any: ...


class Stretch:
    """`stretch["pid"]` is a column of what statements say by themselves, and `stretch.field("rank")` one of all that
    is known of them. Both have a row for each statement."""

    def __init__(
        self, source: FieldSource, shared: OpenStretches, segment: Segment, own: list[Extent]
    ) -> None:
        self.source, self._shared, self.segment = source, shared, segment
        self.blocks = range(own[0].blocks.start, own[-1].blocks.stop)
        self.parts = [FileStretch(self, index, extent) for index, extent in enumerate(own)]
        self._derived: dict[Any, Any] = {}

    def release(self) -> None:
        """Drops all that holds on to columns."""
        self._derived = {}
        for name in "opened", "rows", "part_rows", "statements":
            vars(self).pop(name, None)

    def derived(self, derive: Callable[["Stretch"], Derived]) -> Derived:
        """What a function makes of this stretch, which is kept for as long as its columns are."""
        if derive not in self._derived:
            value = derive(self)
            self._derived[derive] = value
        return self._derived[derive]  # type: ignore[no-any-return]

    @cached_property
    def opened(self) -> OpenStretch:
        (opened := self._shared.open(self.segment, self.blocks.start)).users.append(self)
        return opened

    @cached_property
    def statements(self) -> StatementColumns:
        return self.opened.statements

    def block_row(self, block: int) -> int:
        """The first row of a block, counted in the stored stretch."""
        return self.opened.block_rows[block - self.opened.tables.blocks.start]

    @cached_property
    def rows(self) -> slice:
        """Its rows among those of the stored stretch."""
        return slice(self.block_row(self.blocks.start), self.block_row(self.blocks.stop))

    @cached_property
    def part_rows(self) -> list[int]:
        """The first row of each of its parts, and last the count of rows."""
        rows, block, row = self.opened.block_rows, self.opened.tables.blocks.start, self.rows.start
        return [*(rows[part.extent.blocks.start - block] - row for part in self.parts), len(self)]

    def __len__(self) -> int:
        return int(self.rows.stop - self.rows.start)

    def __getitem__(self, name: str) -> Column:
        return self.opened.tables[name][self.rows]

    def has(self, name: str) -> bool:
        """False if no record has this field. True may be wrong."""
        return self.opened.tables.has(name)

    def strings(self, name: str) -> list[str]:
        return self.opened.tables.strings(name)

    def per_row(self, values: Sequence[int]) -> Column:
        """A column, from a value for each of its parts."""
        if len(values) == 1:
            return np.full(len(self), values[0])
        return np.repeat(values, np.diff(self.part_rows))

    def _lines(self) -> Column:
        newlines, tables = self.segment.blocks.newlines, self.opened.tables
        firsts = [0] * (self.blocks.start - tables.blocks.start)
        for part in self.parts:
            blocks = part.extent.blocks
            firsts += (part.extent.first_line + newlines[block] - newlines[blocks.start] for block in blocks)
        lines: Column = np.array(firsts).take(self["block"]) + self["line"]
        for part in self.parts:
            if part.extent.by_record:
                records = np.searchsorted(part.record_rows, np.arange(len(part)), "right") - 1
                lines[part.rows] = part.extent.first_line + records
        return lines

    def field(self, name: str) -> Column:
        """`line`, or a field of a hit other than `step`, as `RunFields` describes them."""
        if (column := self._derived.get(name)) is None:
            column = self._lines() if name == "line" else self.source.resolve(self, name)
            self._derived[name] = column
        return column

    def within(self, lines: Lines) -> Column:
        """A mask of the rows that are on these lines."""
        own, numbers = [lines.get(part.file.id, range(0)) for part in self.parts], self.field("line")
        if len(own) == 1:
            return (numbers >= own[0].start) & (numbers < own[0].stop)
        starts, stops = self.per_row([each.start for each in own]), self.per_row([each.stop for each in own])
        return (numbers >= starts) & (numbers < stops)

    def has_hits(self, scan: Scan, blocks: range) -> bool:
        return bool(hits_in(scan, self.segment, blocks))

    def matching_records(self, scan: Scan) -> Column | None:
        """The numbers in the stored stretch of those that a scan finds; None if it finds none."""
        hits = hits_in(scan, self.segment, self.blocks)
        return self.opened.records_of(hits) if hits else None


class FileStretch:
    """One file's rows of a `Stretch`, which is its `whole`."""

    __slots__ = ("whole", "index", "extent", "file")

    def __init__(self, whole: Stretch, index: int, extent: Extent) -> None:
        self.whole, self.index, self.extent, self.file = whole, index, extent, extent.file

    @property
    def rows(self) -> slice:
        """Its rows among those of the whole."""
        starts = self.whole.part_rows
        return slice(starts[self.index], starts[self.index + 1])

    def __len__(self) -> int:
        starts = self.whole.part_rows
        return starts[self.index + 1] - starts[self.index]

    def __getitem__(self, name: str) -> Column:
        return self.whole[name][self.rows]

    def has(self, name: str) -> bool:
        return self.whole.has(name)

    def fields_in(self, rows: Column) -> Set[str]:
        """The fields that some of these rows may state. It reads no text."""
        return self.whole.opened.tables.fields_in(rows + self.whole.block_row(self.extent.blocks.start))

    def strings(self, name: str) -> list[str]:
        return self.whole.strings(name)

    def field(self, name: str) -> Column:
        """`line`, or any field of a hit."""
        return self.whole.source.steps(self) if name == "step" else self.whole.field(name)[self.rows]

    def points(self, name: str) -> Column:
        """A column with a row for each point."""
        whole, blocks = self.whole, self.extent.blocks
        column, before = whole.opened.tables[name], whole.opened.points_before
        return column[before[whole.block_row(blocks.start)] : before[whole.block_row(blocks.stop)]]

    def rows_of(self, block: int, slots: Column | list[int]) -> Column:
        """The first row of each of these records of a block."""
        tables = self.whole.opened.tables
        rows: Column = tables.rows_before[tables.first_records[block - tables.blocks.start] :][slots]
        return rows - self.whole.block_row(self.extent.blocks.start)

    @property
    def first_records(self) -> Column:
        """The number of each block's first record in the stored stretch, and last that of the record after them."""
        blocks, tables = self.extent.blocks, self.whole.opened.tables
        return tables.first_records[blocks.start - tables.blocks.start :][: len(blocks) + 1]

    @property
    def record_rows(self) -> Column:
        """The first row of each record."""
        records = self.first_records
        rows = self.whole.opened.tables.rows_before[records[0] : records[-1]]
        return rows - self.whole.block_row(self.extent.blocks.start)

    def by_record(self, passing: Column) -> Column:
        """A mask in which each record's first row passes if any of its rows does."""
        if len(rows := self.record_rows) < len(self):
            passing[rows] = np.logical_or.reduceat(passing, rows)
        return passing

    def places(self) -> list[Place]:
        return [
            place_of(self.file, self.extent.piece, self.whole.segment, block) for block in self.extent.blocks
        ]
