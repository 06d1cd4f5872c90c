"""The fields of a run's records that take the whole run or file to work out: rank, step, year and host."""

from collections.abc import Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from logsearch.columns import ABSENT, INDENTED, LEVELS, YEARLESS
from logsearch.runs import times
from logsearch.runs.cache.facts import PROCESSES, STATED_HOSTS, STEPS, Fact
from logsearch.runs.cache.packing import unpack
from logsearch.runs.moments import Moments
from logsearch.runs.ranks import Ranks, may_have_rank
from logsearch.runs.sightings import Processes
from logsearch.runs.stretch import FileStretch, Stretch
from logsearch.store.catalog import File
from logsearch.store.recent import Recent
from logsearch.tables.arrow_columns import Column, text_column, to_arrow
from logsearch.tables.rows import AsTime, time_at

if TYPE_CHECKING:
    import pyarrow as pa

_TEXT_FIELDS = ("level", "host", "own_host", "transport")
TIMES = ("time", "near_time")
_READ_FROM = {"time": "minute", "local_rank": "tee"}
"""The column without which a record lacks a field, where their names differ."""
_KEPT_STEPS = 32 << 20  # bytes


class _Run(Protocol):
    """What is needed of a `RunData`."""

    files: list[File]

    @property
    def parts(self) -> list[FileStretch]: ...

    def stretches_of(self, file: File) -> list[FileStretch]: ...

    def zone_of(self, file: File) -> str | None: ...

    def fact(self, fact: Fact) -> Any: ...

    def file_fact(self, fact: Fact, file: File) -> Any: ...


class RunFields:
    """A field is a NumPy column with ABSENT for unknown.

    Times are microseconds since 1970, levels are indices into LEVELS, and hosts and transports indices into `strings`.
    """

    def __init__(self, run: _Run) -> None:
        self._run = run
        self.strings: list[str] = []
        self._numbers: dict[str, int] = {}
        self._first_dates: dict[int | None, int | None] = {}
        self._has_bars: dict[int, bool] = {}
        self._packed_steps: Recent[list[bytes]] = Recent(_KEPT_STEPS)
        self._moments = Moments(run)
        self._last_steps: tuple[FileStretch, Column] | None = None

    def _number(self, text: str) -> int:
        if text not in self._numbers:
            self._numbers[text] = len(self.strings)
            self.strings.append(text)
        return self._numbers[text]

    def _own_text(self, stretch: Stretch, name: str) -> Column:
        if not stretch.has(name):
            return np.full(len(stretch), ABSENT)
        stored, strings = stretch[name], stretch.strings(name)
        numbers = np.full(len(strings) + 1, ABSENT)  # ABSENT indexes the last
        for number in np.bincount(stored + 1)[1:].nonzero()[0].tolist():
            numbers[number] = self._number(strings[number])
        return numbers.take(stored)

    @cached_property
    def ranks(self) -> Ranks:
        known, ids = Processes(*self._run.fact(PROCESSES)), [file.id for file in self._run.files]
        return Ranks(known, ids, self._number, lambda: self._run.fact(STATED_HOSTS))

    def _first_date(self, file: File | None) -> int | None:
        """The minute of the first stamp with a year in a file, or in the run."""
        if (key := file and file.id) not in self._first_dates:
            self._first_dates[key] = times.first_date(
                self._run.stretches_of(file) if file else self._run.parts
            )
        return self._first_dates[key]

    def microseconds(self, file: File, minutes: Column, micros: Column) -> Column:
        """The times of some stamps of a file, which may lack their year."""
        latest = 0
        if (minutes <= YEARLESS).any():
            date = self._first_date(file)
            latest = times.latest_minute(
                file.mtime, self._first_date(None) if date is None and self._run.files[1:] else date
            )
        return times.microseconds(minutes, micros, latest, self._run.zone_of(file))

    def _times(self, stretch: Stretch) -> Column:
        if not stretch.has("minute"):
            return np.full(len(stretch), ABSENT)
        minutes, micros = stretch["minute"], stretch["micros"]
        if len(stretch.parts) == 1 or (
            len({self._run.zone_of(part.file) for part in stretch.parts}) == 1
            and not (minutes <= YEARLESS).any()
        ):
            return self.microseconds(stretch.parts[0].file, minutes, micros)
        rows = [part.rows for part in stretch.parts]
        own = zip(stretch.parts, rows, strict=True)
        return np.concatenate(
            [self.microseconds(part.file, minutes[each], micros[each]) for part, each in own]
        )

    def resolve(self, stretch: Stretch, name: str) -> Column:
        """Works out a field for `Stretch.field`."""
        match name:
            case "time":
                return self._times(stretch)
            case "moment":
                return self._moments.of(stretch)
            case "near_time":
                return self._moments.near(stretch)
            case "rank":
                return self.ranks.ranks(stretch)
            case "local_rank":
                return self.ranks.local_ranks(stretch)
            case "host":
                return self.ranks.hosts(stretch)
            case "own_host":
                return self._own_text(stretch, "host")
            case "transport":
                return self._own_text(stretch, name)
        return stretch[name]

    def packed_steps(self, file: File) -> list[bytes]:
        if (steps := self._packed_steps.get(file.id)) is None:
            steps = self._run.file_fact(STEPS, file)
            self._packed_steps.put(file.id, steps, sum(map(len, steps)) + 200)
        return steps

    def steps(self, stretch: FileStretch) -> Column:
        """Works out the steps for `FileStretch.field`."""
        if self._last_steps is None or self._last_steps[0] is not stretch:
            packed = self.packed_steps(stretch.file)[stretch.extent.number]
            steps = unpack(packed) if packed else None
            # Their count differs only if the stretch has been lost since they were kept.
            self._last_steps = (
                stretch,
                steps if steps is not None and len(steps) == len(stretch) else np.full(len(stretch), ABSENT),
            )
        return self._last_steps[1]

    def spell(self, name: str, number: int) -> Any:
        """One value of a field, in the type that users see."""
        if number < 0:
            return None
        if name in _TEXT_FIELDS:
            return (LEVELS if name == "level" else self.strings)[number]
        return time_at(number) if name in TIMES else number

    def values(
        self, stretch: FileStretch, rows: Column, names: Sequence[str], as_time: AsTime = time_at
    ) -> list[list[Any]]:
        """Each of these fields of some rows, in the type that users see. One that the rows lack is not worked out."""
        present = stretch.fields_in(rows)
        to_read = (self._field_to_read(stretch, rows, present, name) for name in names)
        return [
            self._values(stretch, rows, name, as_time) if name else [None] * len(rows) for name in to_read
        ]

    def _field_to_read(self, stretch: FileStretch, rows: Column, present: Set[str], name: str) -> str | None:
        """The field to read for `name` in these rows, which state the fields `present`.

        That is `name`, or a cheaper field with the same values there. It is None if none of the rows has a value.
        """
        match name:
            case "level":
                return name
            case "near_time":
                return (
                    "time"
                    if "minute" in present and stretch.field("time")[rows].min(initial=0) != ABSENT
                    else name
                )
            case "step":
                return name if "step" in present or self._may_have_steps(stretch, rows) else None
            case "rank":
                return name if may_have_rank(stretch.file, present) else None
            case "host":
                if may_have_rank(stretch.file, present) and self._is_by_rank(stretch, rows, present):
                    return name
                return "own_host" if "host" in present else None
        return name if _READ_FROM.get(name, name) in present else None

    def _values(self, stretch: FileStretch, rows: Column, name: str, as_time: AsTime) -> list[Any]:
        numbers: list[Any] = stretch.field(name)[rows].tolist()
        if numbers.count(ABSENT) == len(numbers):  # as most fields of most records are
            return [None] * len(numbers)
        if name in TIMES:
            return [None if number < 0 else as_time(number) for number in numbers]
        if name in _TEXT_FIELDS:
            strings = LEVELS if name == "level" else self.strings
            return [None if number < 0 else strings[number] for number in numbers]
        return [None if number < 0 else number for number in numbers]

    def _is_by_rank(self, stretch: FileStretch, rows: Column, present: Set[str]) -> bool:
        """Whether some of these rows have a rank and name no host. Only then need the run be asked for its hosts."""
        lacking = rows[stretch.field("own_host")[rows] < 0] if "host" in present else rows
        return bool(len(lacking) and stretch.field("rank")[lacking].max() >= 0)

    def _may_have_steps(self, stretch: FileStretch, rows: Column) -> bool:
        """For rows that state no step. False if that needs no pass over the file: prose has only the step of a bar."""
        if stretch["points"][rows].any() or (stretch["flags"][rows] & INDENTED).any():
            return True
        if (file := stretch.file).id not in self._has_bars:
            self._has_bars[file.id] = any(part.has("bar_name") for part in self._run.stretches_of(file))
        return self._has_bars[file.id]

    def arrow(self, stretch: FileStretch, rows: Column, name: str) -> "pa.Array":
        """One field of some rows, as an Arrow array."""
        import pyarrow as pa

        values = stretch.field(name)[rows].astype(np.int64, copy=False)
        if name in _TEXT_FIELDS:
            return text_column(LEVELS if name == "level" else self.strings, values)
        array = to_arrow(values, values != ABSENT)
        return array.view(pa.timestamp("us", "UTC")) if name in TIMES else array
