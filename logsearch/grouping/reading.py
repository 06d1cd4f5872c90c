"""Reads the first lines of some logs, without the rest of their runs. So the work is bounded, however long they are.

Small logs share their stretches, so many are read together: each stretch once, and with the same few calls of NumPy.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from logsearch.columns import ABSENT
from logsearch.formats.messages import Role, messages
from logsearch.grouping.opening import (
    OPENING_BYTES,
    PROCESS_FLAGS,
    FileProcesses,
    FirstStamp,
    ProcessFields,
    Question,
)
from logsearch.runs import times
from logsearch.runs.placements import START, placements
from logsearch.runs.processes import provide_processes
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import sizes_in, without_group_sizes
from logsearch.runs.run import RunData
from logsearch.runs.sightings import Sightings
from logsearch.runs.stretch import Lines, Stretch
from logsearch.store.catalog import File, Piece, Run
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined, first_rows

_MANY_CHANGES = 32  # of the writing process within a file, from which on it pays to drop repeats with NumPy
_LAUNCH_LINES = 100  # in which a launcher has said that it starts its workers
_STEP_LINES = 1000  # in which a program has shown its first steps


def _first_pieces(reader: IndexReader, pieces: list[Piece]) -> Iterator[Piece]:
    for piece in (piece for piece in pieces if piece.start < OPENING_BYTES):
        if piece.start + piece.size <= OPENING_BYTES:
            yield piece
        else:
            blocks = 1 + piece.blocks * (OPENING_BYTES - piece.start) // piece.size
            yield piece.within(reader.segment(piece.segment), piece.numbers[:blocks])


def _first_of_each_file(stretch: Stretch, chosen: Column) -> Iterator[tuple[int, int]]:
    """The index of each part that has a chosen row, with the first such row."""
    rows, starts = np.append(chosen.nonzero()[0], len(stretch)), stretch.part_rows
    firsts = rows[rows.searchsorted(starts[:-1])].tolist()
    return ((index, row) for index, row in enumerate(firsts) if row < starts[index + 1])


@lru_cache(256)
def _seconds(minute: int, micros: int, latest: int, zone: str | None) -> float | None:
    """The time of one stamp since 1970, as `times.microseconds` gives it."""
    time = int(times.microseconds(np.array([minute]), np.array([micros]), latest, zone)[0])
    return None if time < 0 else time / 1e6


def seconds_near(date: int, stamp: FirstStamp) -> float | None:
    """The time of a stamp without a year, in the year that puts it nearest the minute `date`."""
    return _seconds(stamp.minute, stamp.micros, times.latest_near(date), stamp.zone)


def _process_fields_in(stretch: Stretch) -> Iterator[tuple[File, ProcessFields, bool]]:
    """Gives at least the first record with each `ProcessFields` in each file, and whether it is in the first lines."""
    columns = {name: stretch[name] for name in ProcessFields._fields if stretch.has(name)}
    columns["flags"] = stretch["flags"] & PROCESS_FLAGS
    differs = np.zeros(len(stretch) + 1, bool)
    differs[stretch.part_rows] = True
    for column in columns.values():
        differs[1:-1] |= column[1:] != column[:-1]
    rows = differs[:-1].nonzero()[0]
    parts = np.searchsorted(stretch.part_rows, rows, "right") - 1
    if len(rows) > _MANY_CHANGES * len(stretch.parts):  # ranks take turns in one file
        firsts = first_rows(combined(parts, *(column[rows] for column in columns.values())))
        rows, parts = rows[firsts], parts[firsts]
    absent, names = [ABSENT] * len(rows), [*(stretch.strings("host") if "host" in columns else ()), None]
    hosts, *rest = (
        columns[name][rows].tolist() if name in columns else absent for name in ProcessFields._fields
    )
    files = [stretch.parts[index].file for index in parts.tolist()]
    is_long = any(part.file.lines > START for part in stretch.parts)
    early = (stretch.field("line")[rows] <= START).tolist() if is_long else [True] * len(rows)
    return zip(files, map(ProcessFields, map(names.__getitem__, hosts), *rest), early, strict=True)


class _Finder(ABC):
    """Answers one question for each of some files, from that file alone. A subclass says what its answer is."""

    def __init__(self, data: RunData) -> None:
        self._data = data

    def read(self, stretch: Stretch, first_lines: Lines) -> None:  # noqa: B027
        """Takes each stretch in turn. `first_lines` are those of the files whose opening ends in it."""

    @abstractmethod
    def answer(self, file: File) -> Any: ...


class _FirstStamp(_Finder):
    """A `FirstStamp`, or None if the first lines have none."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._firsts: dict[int, tuple[int, int]] = {}  # the minute and micros
        self._dates: dict[int, int] = {}  # the minute of the first stamp with a year

    def read(self, stretch: Stretch, first_lines: Lines) -> None:
        """A stretch that can add nothing is not opened."""
        parts = stretch.parts
        wanted = (
            part.file.id not in self._dates
            and (part.extent.first_line <= START or part.file.id in self._firsts)
            for part in parts
        )
        if any(wanted) and stretch.has("minute"):
            minutes, micros = stretch.first_times()
            for index, row in _first_of_each_file(stretch, minutes != ABSENT):
                if parts[index].extent.first_line <= START:
                    self._firsts.setdefault(parts[index].file.id, (minutes.item(row), micros.item(row)))
            for index, row in _first_of_each_file(stretch, minutes >= 0):
                self._dates.setdefault(parts[index].file.id, minutes.item(row))

    def answer(self, file: File) -> FirstStamp | None:
        if file.id not in self._firsts:
            return None
        minute, micros = self._firsts[file.id]
        date, zone = self._dates.get(file.id), self._data.zone_of(file)
        seconds = _seconds(minute, micros, times.latest_minute(file, date), zone)
        return FirstStamp(seconds, date, minute, micros, zone)


class _Processes(_Finder):
    """A `FileProcesses`."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._fields: dict[int, dict[ProcessFields, bool]] = defaultdict(dict)
        self._placed: dict[int, set[int]] = defaultdict(set)
        self._sizes: dict[int, int] = defaultdict(int)

    def read(self, stretch: Stretch, first_lines: Lines) -> None:
        for file, fields, is_early in _process_fields_in(stretch):
            self._fields[file.id].setdefault(fields, is_early)
        for said, rank, size, *_ in placements(self._data, first_lines):
            self._placed[said.file.id].update(() if rank is None else [rank])
            self._sizes[said.file.id] = max(self._sizes[said.file.id], size)

    def answer(self, file: File) -> FileProcesses:
        return FileProcesses(self._fields[file.id], self._placed[file.id], self._sizes[file.id], file.rank)


class _WorldSize(_Finder):
    """The most ranks that a message about the world's size gives, other than NCCL's; or 0."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._known = messages(data.reader.formats, Role.WORLD_SIZE)
        self._sizes: dict[int, int] = defaultdict(int)

    def read(self, stretch: Stretch, first_lines: Lines) -> None:
        for batch in self._data.mentions(self._known.queries, first_lines, without_group_sizes):
            for file, size in sizes_in(batch, self._known, by_file=True):
                self._sizes[file.id] = max(self._sizes[file.id], size)

    def answer(self, file: File) -> int:
        return self._sizes[file.id]


class _HasSteps(_Finder):
    """Whether the file reports steps of its own, as a launcher's log does not."""

    def answer(self, file: File) -> bool:
        from logsearch.runs.events.classify import classifier_for

        progress = classifier_for(self._data.reader.formats).progress
        return bool(file.size and progress.steps_in(self._data.lines(file), 1, _STEP_LINES))


class _IsLauncher(_Finder):
    """Whether a launcher says in the file that it starts workers, or that they have died."""

    def __init__(self, data: RunData) -> None:
        from logsearch.runs.events.classify import HEAD, classifier_for

        super().__init__(data)
        self._tells = classifier_for(data.reader.formats).test(Role.LAUNCH, Role.WORKER_DIED, head=HEAD)

    def answer(self, file: File) -> bool:
        return any(islice(self._data.lines(file).read(1, _LAUNCH_LINES, self._tells), 1))


_FINDERS: dict[Question, type[_Finder]] = {
    "first_stamp": _FirstStamp,
    "processes": _Processes,
    "world_size": _WorldSize,
    "has_steps": _HasSteps,
    "is_launcher": _IsLauncher,
}


def answers(reader: IndexReader, questions: Sequence[Question], ids: Collection[int]) -> list[dict[int, Any]]:
    """For each question, the answer of each file by its id."""
    contents = sorted(reader.file_contents(ids).items())  # by id, which is the order in which they are stored
    data = RunData(
        reader, Run(0, ""), only={file: list(_first_pieces(reader, own)) for file, own in contents}
    )
    # These files are no run of the index, so none of its facts may be derived from them.
    provide_processes(data, Sightings([], []))
    finders = [_FINDERS[question](data) for question in questions]
    for stretch in data.stretches:
        files = (part.file for part in stretch.parts if part is data.stretches_of(part.file)[-1])
        first_lines = {file.id: range(1, file.lines + 1)[:START] for file in files}
        for finder in finders:
            finder.read(stretch, first_lines)
    return [{file.id: finder.answer(file) for file in data.files} for finder in finders]
