"""One run's tables, with the fields that need the whole run or file to work out: rank, step, year and host."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from logsearch.columns import ABSENT, BLANK, INDENTED, LEVELS, SILENT, YEARLESS
from logsearch.formats.files import format_files
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.readings import Readings
from logsearch.runs import times
from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.ranks import Ranks
from logsearch.runs.steps import Steps
from logsearch.runs.stretch import Extent, Stretch, extents
from logsearch.search.hits import Hit
from logsearch.search.text import Place
from logsearch.store.catalog import File, Run, Snapshot

FIELDS = Hit._fields[Hit._fields.index("time") : Hit._fields.index("context")]
_TEXT_FIELDS = ("level", "host", "transport")
_MOST_RANKS = 1 << 20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class RunData:
    """Columns are NumPy arrays with ABSENT for unknown. Hosts and transports are indices into `strings`."""

    def __init__(self, snapshot: Snapshot, run: Run) -> None:
        self.snapshot, self.run = snapshot, run
        self.strings: list[str] = []
        self.cache: dict[Any, Any] = {}
        self._numbers: dict[str, int] = {}
        self._extents: dict[int, list[Extent]] = {}
        self._steps: dict[int, Steps] = {}
        self._above: dict[Extent, int] = {}
        self._latest: dict[int, int] = {}
        self._current: Stretch | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, run: Run) -> Self:
        """Reuses what was worked out for the last run asked for."""
        data: Self | None = snapshot.cache.get("run")
        if data is None or data.run != run:
            data = snapshot.cache["run"] = cls(snapshot, run)
        return data

    @cached_property
    def files(self) -> list[File]:
        return self.snapshot.files(self.run)

    def _extents_of(self, file: File) -> list[Extent]:
        if file.id not in self._extents:
            self._extents[file.id] = list(extents(self.snapshot, file))
        return self._extents[file.id]

    def stretches(self, file: File | None = None) -> Iterator[Stretch]:
        """Those of one file, or of all, in order."""
        for each in [file] if file else self.files:
            for extent in self._extents_of(each):
                yield Stretch(self.snapshot, extent)

    def stretch_at(self, place: Place) -> Stretch:
        def holds(extent: Extent) -> bool:
            return place.block in extent.blocks and extent.piece.segment == place.segment.info.name

        if self._current is None or not holds(self._current.extent):
            self._current = Stretch(self.snapshot, next(filter(holds, self._extents_of(place.file))))
        return self._current

    def _own_text(self, stretch: Stretch, name: str = "host") -> Column:
        stored, strings = stretch[name], stretch.tables.strings(name)
        numbers = np.full(len(strings) + 1, ABSENT)  # ABSENT indexes the last
        for number in np.flatnonzero(np.bincount(stored + 1)[1:]).tolist() if stretch.has(name) else ():
            text = strings[number]
            if text not in self._numbers:
                self._numbers[text] = len(self.strings)
                self.strings.append(text)
            numbers[number] = self._numbers[text]
        own: Column = numbers[stored]
        return own

    @cached_property
    def _ranks(self) -> Ranks:
        return Ranks(self.stretches, self._own_text)

    @property
    def processes(self) -> dict[tuple[str, int], int]:
        """The global rank of each (host, pid) whose rank the run tells."""
        return {(self.strings[host], pid): rank for (host, pid), rank in self._ranks.of_process.items()}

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

    def steps(self, file: File) -> Steps:
        if file.id not in self._steps:
            self._steps[file.id] = Steps(lambda: self.stretches(file))
        return self._steps[file.id]

    def _step_above(self, extent: Extent) -> int:
        """That of the last record before a stretch that is neither indented nor blank."""
        step = ABSENT
        for before in reversed(self._extents_of(extent.file)[: extent.number]):
            stretch = Stretch(self.snapshot, before)
            heads = stretch["step"][stretch["flags"] & (INDENTED | BLANK | SILENT) == 0]
            if len(heads) or before in self._above:
                step = int(heads[-1]) if len(heads) else self._above[before]
                break
        return self._above.setdefault(extent, step)

    def _stated_steps(self, stretch: Stretch) -> Column:
        """Indented pairs have the step of the record that they stand under."""
        if not (stretch["flags"] & INDENTED).any():
            return stretch["step"]
        heads = stretch["flags"] & (INDENTED | BLANK | SILENT) == 0
        above = ABSENT if heads[0] else self._step_above(stretch.extent)
        steps: Column = np.append(above, stretch["step"][heads])[np.cumsum(heads)]
        return steps

    def _times(self, stretch: Stretch) -> Column:
        file = stretch.file
        if file.id not in self._latest and (stretch["minute"] <= YEARLESS).any():
            self._latest[file.id] = times.latest_minute(file, self.stretches(file))
        return times.microseconds(stretch["minute"], stretch["micros"], self._latest.get(file.id, 0))

    def _resolve(self, stretch: Stretch, name: str) -> Column:
        match name:
            case "time":
                return self._times(stretch)
            case "rank":
                return self._ranks.ranks(stretch)
            case "local_rank":
                return self._ranks.local_ranks(stretch)
            case "host":
                return self._ranks.hosts(stretch, self.field(stretch, "rank"))
            case "transport":
                return self._own_text(stretch, name)
            case "step":
                return self.steps(stretch.file).steps(stretch, self.field(stretch, "stated_step"))
            case "stated_step":
                return self._stated_steps(stretch)
            case "line":
                return stretch.lines
        return stretch[name]

    def field(self, stretch: Stretch, name: str) -> Column:
        """`line`, or one of FIELDS. Times are microseconds since 1970, and levels index LEVELS."""
        if name not in stretch.resolved:
            stretch.resolved[name] = self._resolve(stretch, name)
        return stretch.resolved[name]

    def arrow(self, stretch: Stretch, name: str, rows: Column) -> pa.Array:
        """These rows of a field, in the type that users see."""
        values = self.field(stretch, name)[rows].astype(np.int64)
        if name in _TEXT_FIELDS:
            return text_column(LEVELS if name == "level" else self.strings, values)
        array = to_arrow(values, values != ABSENT)
        return array.view(pa.timestamp("us", "UTC")) if name == "time" else array

    def records(self, file: File) -> Iterator[pa.Table]:
        """`line`, FIELDS and `flags` for the records that are not blank, a table for each stretch."""
        names = ["line", *FIELDS, "flags"]
        for stretch in self.stretches(file):
            rows = np.flatnonzero(stretch["flags"] & BLANK == 0)
            yield pa.Table.from_arrays([self.arrow(stretch, name, rows) for name in names], names)

    def _values(self, stretch: Stretch, name: str, rows: Column) -> list[Any]:
        numbers = self.field(stretch, name)[rows].tolist()
        if name == "time":
            return [None if n < 0 else _EPOCH + timedelta(microseconds=n) for n in numbers]
        if name in _TEXT_FIELDS:
            texts = LEVELS if name == "level" else self.strings
            return [None if n < 0 else texts[n] for n in numbers]
        return [None if n < 0 else n for n in numbers]

    def values(self, place: Place, slots: list[int], name: str) -> list[Any]:
        """One field of some of a block's records, as Python values."""
        stretch = self.stretch_at(place)
        return self._values(stretch, name, stretch.rows_of(place.block, slots))

    def statement_values(self, place: Place, slots: Column, numbers: Column | int, name: str) -> list[Any]:
        """Likewise for one statement of each. In format 1, a record's statements all have its fields."""
        stretch = self.stretch_at(place)
        first, end = stretch.rows_of(place.block, slots), stretch.rows_of(place.block, slots + 1)
        return self._values(stretch, name, np.minimum(first + numbers, end - 1))

    def readings(self, place: Place) -> tuple[Readings, Column]:
        """What a block's statements say by themselves, and each of its records' first row there."""
        return self.stretch_at(place).tables.statements(place.block, self._grammar)

    def _grammar(self) -> Grammar:
        from logsearch.formats.compiling import compile_formats

        return compile_formats(format_files(self.snapshot.root))

    def hit_fields(self, place: Place, slots: list[int]) -> list[list[Any]]:
        return [self.values(place, slots, name) for name in FIELDS]
