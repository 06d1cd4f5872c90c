"""One run's tables, with the fields that need the whole run or file to work out: rank, step, year and host."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

import numpy as np

from logsearch.columns import ABSENT, LEVELS, YEARLESS
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.readings import Readings
from logsearch.runs import times
from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.facts.keeping import fact_of
from logsearch.runs.facts.kinds import PROCESSES, STEPS
from logsearch.runs.formats import formats_of
from logsearch.runs.measuring import Measuring
from logsearch.runs.packed_steps import packed, unpacked
from logsearch.runs.ranks import Processes, Ranks, Witnesses
from logsearch.runs.rows import time_at
from logsearch.runs.stretch import Extent, Part, Rows, Stretch, extents
from logsearch.runs.survey import KEPT, Survey
from logsearch.search.hits import Hit
from logsearch.search.reading import file_places
from logsearch.search.text import Place, place_of
from logsearch.store.catalog import File, Piece, Run, Snapshot
from logsearch.store.recent import Recent

if TYPE_CHECKING:
    import pyarrow as pa

FIELDS = Hit._fields[Hit._fields.index("time") : Hit._fields.index("context")]
_TEXT_FIELDS = ("level", "host", "own_host", "transport")
_IN_ORDER = ("line", "step")  # the fields that depend on the rows above
_MOST_RANKS = 1 << 20
_OPEN = 6  # stretches whose fields are kept
_FIRST_LINE = attrgetter("first_line")


class _Starting(Protocol):
    @property
    def first_line(self) -> int: ...


_Part = TypeVar("_Part", bound=_Starting)


def _holding(parts: list[_Part], lines: range | None) -> list[_Part]:
    """Those of a file's consecutive parts that may have some of these lines. A line may go on in the next part."""
    if lines is None:
        return parts
    start = bisect_left(parts, lines.start, key=_FIRST_LINE)
    return parts[max(start - 1, 0) : bisect_left(parts, lines.stop, key=_FIRST_LINE)] if lines else []


def processes_of(snapshot: Snapshot, run: Run) -> tuple[list[str], Processes]:
    """With the names of the hosts."""
    data, witnesses = RunData.of(snapshot, run), Witnesses()
    for place, file in enumerate(data.files):
        for stretch in data.stretches(file):
            witnesses.hear(place, stretch, data.own_hosts)
    return data.strings, witnesses.processes()


def steps_of(snapshot: Snapshot, run: Run, part: int) -> list[list[str]]:
    """For each file of this part, those of each of its blocks."""
    data = RunData.of(snapshot, run)
    return [
        [text for each in data.stretches(file) for text in packed(each, data.surveyed_steps(each.extent))]
        for file in data.files[part :: len(STEPS)]
    ]


class RunData:
    """Columns are NumPy arrays with ABSENT for unknown. Hosts and transports are indices into `strings`."""

    def __init__(self, snapshot: Snapshot, run: Run) -> None:
        self.snapshot, self.run = snapshot, run
        self.strings: list[str] = []
        self.cache: dict[Any, Any] = {}
        self._numbers: dict[str, int] = {}
        self._extents: dict[int, list[Extent]] = {}
        self._places: dict[int, list[Place]] = {}
        self._extent_at: dict[tuple[str, int], Extent] = {}
        self._surveys: dict[int, Survey] = {}
        self._measured: Recent[Measuring] = Recent(KEPT)
        self._open: dict[int, Stretch] = {}  # by the `id` of its extent

    @classmethod
    def of(cls, snapshot: Snapshot, run: Run) -> Self:
        """Reuses what was worked out for the last run asked for."""
        data: Self | None = snapshot.cache.get("run")
        if data is None or data.run != run:
            if data:
                data._open.clear()
                data._surveys.clear()
                data.cache.clear()  # which refers back to it, and so would wait for the collector
            data = snapshot.cache["run"] = cls(snapshot, run)
        return data

    @cached_property
    def files(self) -> list[File]:
        return self.snapshot.files(self.run)

    @cached_property
    def file_with_id(self) -> dict[int, File]:
        return {file.id: file for file in self.files}

    def _extents_of(self, file: File) -> list[Extent]:
        if file.id not in self._extents:
            own = self._extents[file.id] = list(extents(self.snapshot, file))
            self._extent_at.update(
                {(each.piece.segment, block): each for each in own for block in each.blocks}
            )
        return self._extents[file.id]

    def extents(self, file: File, lines: range | None = None) -> list[Extent]:
        """With `lines`, those that may have some of them."""
        return _holding(self._extents_of(file), lines)

    def stretch(self, extent: Extent) -> Stretch:
        if (stretch := self._open.get(id(extent))) is None:
            if len(self._open) == _OPEN:
                del self._open[next(iter(self._open))]
            stretch = self._open[id(extent)] = Stretch(self.snapshot, extent)
        return stretch

    def stretches(self, file: File | None = None, lines: range | None = None) -> Iterator[Stretch]:
        """Those of one file, or of all, in order."""
        for each in [file] if file else self.files:
            yield from map(self.stretch, self.extents(each, lines))

    def pieces(self, file: File, lines: range | None = None) -> Iterator[Piece]:
        """The blocks that may have these lines, as a piece for each stretch."""
        for extent in self.extents(file, lines):
            segment, blocks = self.snapshot.segment(extent.piece.segment), extent.blocks
            own = _holding([place_of(file, extent.piece, segment, block) for block in blocks], lines)
            if own:
                yield own[0].piece(len(own))

    def places(self, file: File, lines: range) -> list[Place]:
        """The blocks that may have some of these lines."""
        if file.id not in self._places:
            self._places[file.id] = list(file_places(self.snapshot, file))
        return _holding(self._places[file.id], lines)

    def stretch_at(self, place: Place) -> Stretch:
        self._extents_of(place.file)
        return self.stretch(self._extent_at[place.segment.info.name, place.block])

    def _number(self, text: str) -> int:
        if text not in self._numbers:
            self._numbers[text] = len(self.strings)
            self.strings.append(text)
        return self._numbers[text]

    def _own_text(self, stretch: Rows, name: str) -> Column:
        if not stretch.has(name):
            return np.full(len(stretch), ABSENT)
        stored, strings = stretch[name], stretch.strings(name)
        numbers = np.full(len(strings) + 1, ABSENT)  # ABSENT indexes the last
        for number in np.flatnonzero(np.bincount(stored + 1)[1:]).tolist():
            numbers[number] = self._number(strings[number])
        return numbers.take(stored)

    def own_hosts(self, stretch: Rows) -> Column:
        return self.field(stretch, "own_host")

    @cached_property
    def _ranks(self) -> Ranks:
        names, kept = fact_of(self.snapshot, self.run, PROCESSES)
        known, number = Processes(*kept), [*map(self._number, names), ABSENT]
        known = known._replace(
            ranks=[(number[host], pid, rank) for host, pid, rank in known.ranks],
            hosts=[(0, rank, number[host]) for _, rank, host in known.hosts],
        )
        return Ranks(known, list(self.file_with_id))

    def known(self, name: str) -> list[Any]:
        """The run's hosts, or its ranks: every one up to the highest seen or the size of NCCL's world."""
        seen = {n for stretch in self.stretches() for n in np.unique(self.field(stretch, name)).tolist()} - {
            ABSENT
        }
        if name == "host":
            return sorted(self.strings[n] for n in seen)
        seen |= {file.rank for file in self.files if file.rank is not None}
        size = max(self._ranks.world_size, max(seen, default=-1) + 1)
        return sorted(seen.union(range(min(size, _MOST_RANKS))))

    def survey(self, file: File) -> Survey:
        if file.id not in self._surveys:
            own = self._extents_of(file)
            self._surveys[file.id] = Survey(
                lambda number: self.stretch(own[number]), len(own), self._measured
            )
        return self._surveys[file.id]

    def surveyed_steps(self, extent: Extent) -> Column:
        return self.survey(extent.file).steps(extent.number)

    @cached_property
    def _file_places(self) -> dict[int, int]:
        return {file.id: place for place, file in enumerate(self.files)}

    def _steps(self, stretch: Stretch) -> Column:
        """A survey reads all of a file, so its steps are kept for those who need no more of it."""
        if self.survey(stretch.file).begun or stretch.file.edited:
            return self.surveyed_steps(stretch.extent)
        place, part = divmod(self._file_places[stretch.file.id], len(STEPS))
        if (key := ("steps", part)) not in self.cache:
            self.cache[key] = fact_of(self.snapshot, self.run, STEPS[part])
        first, count = stretch.extent.blocks_before, len(stretch.extent.blocks)
        steps = unpacked(stretch, self.cache[key][place][first : first + count])
        return self.surveyed_steps(stretch.extent) if steps is None else steps

    def _times(self, stretch: Rows) -> Column:
        file, latest = stretch.file, 0
        if not stretch.has("minute") or (stretch["minute"] == ABSENT).all():
            return np.full(len(stretch), ABSENT)
        if (stretch["minute"] <= YEARLESS).any():
            date = self._first_date(file)
            latest = times.latest_minute(file, self._first_date(None) if date is None else date)
        return times.microseconds(stretch["minute"], stretch["micros"], latest)

    def _first_date(self, file: File | None) -> int | None:
        """Of a file, or of the run. It is kept with the snapshot, since a timeline goes back and forth among runs."""
        dates: dict[File | Run, int | None] = self.snapshot.cache.setdefault("dates", {})
        if (key := file or self.run) not in dates:
            dates[key] = None if not file and len(self.files) == 1 else times.first_date(self.stretches(file))
        return dates[key]

    def _resolve(self, stretch: Rows, name: str) -> Column:
        if isinstance(stretch, Stretch):
            if name in _IN_ORDER:
                return stretch.lines if name == "line" else self._steps(stretch)
        elif name in _IN_ORDER or name in stretch.whole.resolved or len(stretch) > len(stretch.whole):
            return self.field(stretch.whole, name)[stretch.rows]
        match name:
            case "time":
                return self._times(stretch)
            case "rank":
                return self._ranks.ranks(stretch, self.own_hosts)
            case "local_rank":
                return self._ranks.local_ranks(stretch)
            case "host":
                return self._ranks.hosts(self.own_hosts(stretch), self.field(stretch, "rank"))
            case "own_host":
                return self._own_text(stretch, "host")
            case "transport":
                return self._own_text(stretch, name)
        return stretch[name]

    def field(self, stretch: Rows, name: str) -> Column:
        """`line`, or one of FIELDS. Times are microseconds since 1970, and levels index LEVELS."""
        if name not in stretch.resolved:
            stretch.resolved[name] = self._resolve(stretch, name)
        return stretch.resolved[name]

    def arrow(self, part: Part, name: str) -> "pa.Array":
        """A field in the type that users see."""
        import pyarrow as pa

        values = self.field(part, name).astype(np.int64, copy=False)
        if name in _TEXT_FIELDS:
            return text_column(LEVELS if name == "level" else self.strings, values)
        array = to_arrow(values, values != ABSENT)
        return array.view(pa.timestamp("us", "UTC")) if name == "time" else array

    def _values(self, numbers: Column, name: str) -> list[Any]:
        if name == "time":
            return [None if n < 0 else time_at(n) for n in numbers.tolist()]
        if name in _TEXT_FIELDS:
            texts = LEVELS if name == "level" else self.strings
            return [None if n < 0 else texts[n] for n in numbers.tolist()]
        return [None if n < 0 else n for n in numbers.tolist()]

    def part(self, place: Place, slots: list[int]) -> Part:
        """Some of a block's records."""
        stretch = self.stretch_at(place)
        return Part(stretch, stretch.rows_of(place.block, slots))

    def values(self, part: Part, name: str) -> list[Any]:
        if name == "step" and not self.survey(part.file).may_have_steps(part):
            return [None] * len(part)
        return self._values(self.field(part, name), name)

    def statement_field(self, place: Place, slots: Column, numbers: Column, name: str) -> Column:
        """One field of one statement of each. In format 1, a record's statements all have its fields."""
        stretch = self.stretch_at(place)
        rows = stretch.rows_of(place.block, slots)
        if numbers.any():
            rows = np.minimum(rows + numbers, stretch.rows_of(place.block, slots + 1) - 1)
        own: Column = self.field(stretch, name)[rows]
        return own

    def statement_values(self, place: Place, slots: Column, numbers: Column, name: str) -> list[Any]:
        return self._values(self.statement_field(place, slots, numbers, name), name)

    def readings(self, place: Place) -> tuple[Readings, Column]:
        """What a block's statements say by themselves, and each of its records' first row there."""
        return self.stretch_at(place).tables.statements(place.block, self._grammar)

    def _grammar(self) -> Grammar:
        from logsearch.formats.compiling import compile_formats

        return compile_formats(formats_of(self.snapshot))

    def hit_fields(self, place: Place, slots: list[int]) -> list[list[Any]]:
        part = self.part(place, slots)
        return [self.values(part, name) for name in FIELDS]
