"""Reads the first lines of some logs, without the rest of their runs. So the work is bounded, however long they are.

Small logs share their stretches, so many are read together: each stretch once, and with the same few calls of NumPy.
"""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from logsearch.columns import ABSENT, BLANK, ZONELESS
from logsearch.formats.messages import Role, messages
from logsearch.grouping.opening import (
    OPENING_BYTES,
    PROCESS_COLUMNS,
    PROCESS_FLAGS,
    FileProcesses,
    FirstStamp,
    ProcessFields,
    Question,
)
from logsearch.lazy_regex import lazy_regex
from logsearch.runs import times
from logsearch.runs.events.roles import HEAD, role_test
from logsearch.runs.placements import START, placements
from logsearch.runs.processes import provide_processes
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import sizes_in
from logsearch.runs.run import RunData
from logsearch.runs.sightings import Sightings
from logsearch.runs.statements import StatementBatch
from logsearch.runs.stretch import FileStretch, Lines, Stretch
from logsearch.store.catalog import File, Piece, Run
from logsearch.store.stored_files import StoredFile
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined, first_rows

_NAME_STARTS = lazy_regex(rb"(?<![\w.-])|(?<=\\[nt])")  # or after an escape of JSON
_NAME_ENDS = lazy_regex(rb"(?![\w-]|\.\w)")
_NO_RUN = Run(0, "")
_MANY_CHANGES = 32  # of the writing process within a file, from which on it pays to drop repeats with NumPy
_FEW_STAMPS = 16  # of a file, among which one with a year is sought before all are read
_LAUNCH_LINES = 100  # in which a launcher has said that it starts its workers
_STEP_LINES = 1000  # in which a program has shown its first steps


def _first_pieces(reader: IndexReader, pieces: list[Piece]) -> Iterator[Piece]:
    for piece in (piece for piece in pieces if piece.start < OPENING_BYTES):
        if piece.start + piece.size <= OPENING_BYTES:
            yield piece
        else:
            blocks = 1 + piece.blocks * (OPENING_BYTES - piece.start) // piece.size
            yield piece.within(reader.segment(piece.segment), piece.numbers[:blocks])


def _firsts_of_parts(stretch: Stretch, mask: Column, count: int) -> Column:
    """The first so many rows of each part that are in this mask."""
    rows = mask.nonzero()[0]
    bounds = rows.searchsorted(stretch.part_rows)
    places = bounds[:-1, None] + np.arange(count)
    firsts: Column = rows[places[places < bounds[1:, None]]]
    return firsts


def _first_in_each_part(stretch: Stretch, rows: Column, mask: Column) -> Iterator[tuple[FileStretch, int]]:
    """Each part that has one of these rising rows in the mask, with the place in `rows` of the first."""
    places = mask.nonzero()[0]
    bounds = rows[places].searchsorted(stretch.part_rows)
    has_one = bounds[:-1] < bounds[1:]
    return zip(compress(stretch.parts, has_one.tolist()), places[bounds[:-1][has_one]].tolist(), strict=True)


def _first_stamps(stretch: Stretch) -> tuple[Column, Column, Column]:
    """Some rows, with their minutes and micros. They have each part's first stamp, and its first with a year."""
    stamped = stretch.may_state(["minute"])
    excerpt, places = stretch.excerpt(rows := _firsts_of_parts(stretch, stamped, _FEW_STAMPS))
    minutes, bounds = excerpt["minute"].take(places), rows.searchsorted(stretch.part_rows)
    has_date = np.diff((minutes >= 0).nonzero()[0].searchsorted(bounds)) > 0
    if (has_date | (np.diff(bounds) < _FEW_STAMPS)).all():
        return rows, minutes, excerpt["micros"].take(places)
    return np.arange(len(stretch)), stretch["minute"], stretch["micros"]


@lru_cache(1024)
def _start_of_minute(minute: int, zoneless: int, latest: int, zone: str | None) -> int:
    return int(times.microseconds(np.array([minute]), np.array([zoneless]), latest, zone)[0])


def _seconds(minute: int, micros: int, latest: int, zone: str | None) -> float | None:
    """The time of one stamp since 1970, as `times.microseconds` gives it. A job's files start in the same minute."""
    start = _start_of_minute(minute, micros & ZONELESS, latest, zone)
    return None if start < 0 else (start + micros % ZONELESS) / 1e6


def seconds_near(date: int, minute: int, micros: int, zone: str | None) -> float | None:
    """The time of a stamp without a year, in the year that puts it nearest the minute `date`."""
    return _seconds(minute, micros, times.latest_near(date), zone)


class _ProcessRows(NamedTuple):
    """The rows of a stretch that state any of the PROCESS_COLUMNS.

    Each file's first other row that is not blank is included too, to stand for the rows that state none.
    """

    rows: Column
    columns: dict[str, Column]  # less those that no row has
    hosts: list[str]


def _process_rows(stretch: Stretch) -> _ProcessRows:
    wanted = stretch.may_state(PROCESS_COLUMNS)
    wanted[_firsts_of_parts(stretch, ~wanted & (stretch["flags"] & BLANK == 0), 1)] = True
    excerpt, places = stretch.excerpt(rows := wanted.nonzero()[0])
    columns = {name: excerpt[name].take(places) for name in PROCESS_COLUMNS if excerpt.has(name)}
    return _ProcessRows(rows, columns, excerpt.strings("host") if "host" in columns else [])


def _without_nccl(batch: StatementBatch) -> StatementBatch:
    """Drops the statements whose number of ranks is in the column "group_size"."""
    rows, columns, _ = batch.stretch.derived(_process_rows)
    if "group_size" not in columns:
        return batch
    of_nccl = np.zeros(len(batch.stretch), bool)
    of_nccl[rows] = columns["group_size"] >= 0
    return batch.only(~of_nccl[batch.stretch_rows])


def _process_fields_in(stretch: Stretch) -> Iterator[tuple[File, ProcessFields, bool]]:
    """Gives at least the first of the `_process_rows` with each `ProcessFields` in each file.

    Last comes whether it is in the first lines.
    """
    rows, columns, hosts = stretch.derived(_process_rows)
    columns = columns | {"flags": stretch["flags"].take(rows) & PROCESS_FLAGS}
    part_starts, differs = rows.searchsorted(stretch.part_rows), np.zeros(len(rows) + 1, bool)
    differs[part_starts] = True
    for column in columns.values():
        differs[1:-1] |= column[1:] != column[:-1]
    kept = differs[:-1].nonzero()[0]
    parts = part_starts.searchsorted(kept, "right") - 1
    if len(kept) > _MANY_CHANGES * len(stretch.parts):  # ranks take turns in one file
        firsts = first_rows(combined(parts, *(column[kept] for column in columns.values())))
        kept, parts = kept[firsts], parts[firsts]
    absent, names = [ABSENT] * len(kept), [*hosts, None]
    numbers, *rest = (
        columns[name][kept].tolist() if name in columns else absent for name in (*PROCESS_COLUMNS, "flags")
    )
    files = [stretch.parts[index].file for index in parts.tolist()]
    is_long = any(part.file.lines > START for part in stretch.parts)
    early = (stretch.field("line")[rows[kept]] <= START).tolist() if is_long else [True] * len(kept)
    return zip(files, zip(map(names.__getitem__, numbers), *rest, strict=True), early, strict=True)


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
        wanted = (
            part.file.id not in self._dates
            and (part.extent.first_line <= START or part.file.id in self._firsts)
            for part in stretch.parts
        )
        if any(wanted) and stretch.has("minute"):
            rows, minutes, micros = _first_stamps(stretch)
            for part, at in _first_in_each_part(stretch, rows, minutes != ABSENT):
                if part.extent.first_line <= START:
                    self._firsts.setdefault(part.file.id, (minutes.item(at), micros.item(at)))
            for part, at in _first_in_each_part(stretch, rows, minutes >= 0):
                self._dates.setdefault(part.file.id, minutes.item(at))

    def answer(self, file: File) -> FirstStamp | None:
        if file.id not in self._firsts:
            return None
        minute, micros = self._firsts[file.id]
        date, zone = self._dates.get(file.id), self._data.zone_of(file)
        seconds = _seconds(minute, micros, times.latest_minute(file, date), zone)
        return seconds, date, (minute, micros, zone)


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
        placed = tuple(self._placed.get(file.id, ()))
        return self._fields[file.id], placed, self._sizes.get(file.id, 0), file.rank


class _WorldSize(_Finder):
    """The most ranks that a message about the world's size gives, other than NCCL's; or 0."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._known = messages(data.reader.formats, Role.WORLD_SIZE)
        self._sizes: dict[int, int] = defaultdict(int)

    def read(self, stretch: Stretch, first_lines: Lines) -> None:
        for batch in self._data.mentions(self._known.queries, first_lines, _without_nccl):
            for file, size in sizes_in(batch, self._known, by_file=True):
                self._sizes[file.id] = max(self._sizes[file.id], size)

    def answer(self, file: File) -> int:
        return self._sizes.get(file.id, 0)


class _HasSteps(_Finder):
    """Whether the file reports steps of its own, as a launcher's log does not."""

    def __init__(self, data: RunData) -> None:
        from logsearch.runs.events.progress import ProgressReader

        super().__init__(data)
        self._progress = ProgressReader(data.reader.formats)

    def answer(self, file: File) -> bool:
        return bool(file.size and self._progress.steps_in(self._data.lines(file), 1, _STEP_LINES))


class _IsLauncher(_Finder):
    """Whether a launcher says in the file that it starts workers, or that they have died."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._tells = role_test(data.reader.formats, Role.LAUNCH, Role.WORKER_DIED, head=HEAD)

    def answer(self, file: File) -> bool:
        return any(islice(self._data.lines(file).read(1, _LAUNCH_LINES, self._tells), 1))


_FINDERS: dict[Question, type[_Finder]] = {
    "first_stamp": _FirstStamp,
    "processes": _Processes,
    "world_size": _WorldSize,
    "has_steps": _HasSteps,
    "is_launcher": _IsLauncher,
}


def _contents(reader: IndexReader, files: Iterable[StoredFile]) -> dict[File, list[Piece]]:
    """Each file with its pieces, for `RunData`. The files share the most stretches if they come by id."""
    own = [
        File(file.id, _NO_RUN, file.path, file.size, file.lines, file.mtime, file.rank, file.attempt, False)
        for file in files
    ]
    pieces = reader.pieces_by_file([file.id for file in own])
    return {file: pieces[file.id] for file in own}


def answers(
    reader: IndexReader, questions: Sequence[Question], files: Iterable[StoredFile]
) -> list[dict[int, Any]]:
    """For each question, the answer of each file by its id."""
    openings = _contents(reader, files)
    for file in [file for file in openings if file.size > OPENING_BYTES]:
        openings[file] = list(_first_pieces(reader, openings[file]))
    data = RunData(reader, _NO_RUN, only=openings)
    # These files are no run of the index, so none of its facts may be derived from them.
    provide_processes(data, Sightings([], []))
    finders = [_FINDERS[question](data) for question in questions]
    for stretch in data.stretches:
        ended = (part.file for part in stretch.parts if part is data.stretches_of(part.file)[-1])
        first_lines = {file.id: range(1, min(file.lines, START) + 1) for file in ended}
        for finder in finders:
            finder.read(stretch, first_lines)
    found = [{file.id: finder.answer(file) for file in data.files} for finder in finders]
    data.discard()
    return found


def mentioned(reader: IndexReader, sought: Mapping[StoredFile, set[str]]) -> dict[int, set[str]]:
    """Takes the names to look for in each file. Returns, by its id, those that it has anywhere in it."""
    data = RunData(reader, _NO_RUN, only=_contents(reader, sought))
    names, found = {file.id: own for file, own in sought.items()}, defaultdict[int, set[str]](set)
    for batch in data.mentions(sorted(set().union(*sought.values()))):
        for file, own in batch.by_file():
            if missing := names[file.id] - found[file.id]:
                text = b"\n".join(own.texts())
                found[file.id].update(name for name in missing if _has_name(text, os.fsencode(name)))
    data.discard()
    return found


def _has_name(text: bytes, name: bytes) -> bool:
    """Whether it is there, and not as part of a longer name such as `exp1_old` or `exp1.5`."""
    at = text.find(name)
    while at >= 0 and not (_NAME_STARTS.match(text, at) and _NAME_ENDS.match(text, at + len(name))):
        at = text.find(name, at + 1)
    return at >= 0
