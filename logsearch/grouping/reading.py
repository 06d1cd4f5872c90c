"""Answers questions about the openings of some logs. So the work is bounded, however long they are.

Each stretch is opened once for all the files and questions, and what is found there is kept as columns.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from logsearch.columns import ABSENT, BLANK, ZONELESS
from logsearch.formats.messages import Role, messages
from logsearch.grouping.opening import (
    PROCESS_COLUMNS,
    PROCESS_FLAGS,
    RECORD,
    FileProcesses,
    FirstStamp,
    Question,
)
from logsearch.grouping.opening_rows import OpeningRows, opening_rows
from logsearch.runs import times
from logsearch.runs.reader import IndexReader
from logsearch.runs.start_messages import may_be_placements, placement_in, sizes_in
from logsearch.store.stored_files import StoredFile
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined, distinct, first_rows

_MANY_CHANGES = 32  # of the writing process within a file, from which on it pays to drop repeats by sorting
_FEW_STAMPS = 16  # of a file, among which one with a year is sought before all are read
_ROWS_PER_STAMP = 10  # so short files have fewer stamps tried, and most of their text need not be rebuilt


class _Finder(ABC):
    """Answers one question for each of some files, from that file alone. A subclass says what its answer is."""

    def __init__(self, reader: IndexReader, files: Sequence[StoredFile]) -> None:
        self._reader, self._files = reader, files

    @abstractmethod
    def read(self, opening: OpeningRows) -> None:
        """Takes each stretch in turn."""

    @abstractmethod
    def answers(self) -> Iterable[Any]:
        """In the order of the files."""


def _first_stamps(opening: OpeningRows) -> tuple[Column, Column, Column]:
    """Some rows, with their minutes and micros. They have each part's first stamp, and its first with a year."""
    tables = opening.tables
    stamped = tables.may_state(["minute"])
    count = min(len(stamped) // (_ROWS_PER_STAMP * len(opening.files)) + 1, _FEW_STAMPS)
    excerpt, places = tables.excerpt(rows := opening.firsts_of_parts(stamped, count))
    minutes, (starts, stops) = excerpt["minute"].take(places), opening.spans_in(rows)
    has_date = np.less(*opening.spans_in(rows[minutes >= 0]))
    if (has_date | (stops - starts < count)).all():
        return rows, minutes, excerpt["micros"].take(places)
    return np.arange(len(stamped)), tables["minute"], tables["micros"]


def _first_in_parts(
    opening: OpeningRows, wanted: Column, rows: Column, mask: Column
) -> tuple[Column, Column]:
    """The files of the `wanted` parts that have one of these rows in the mask, and the first one's place in `rows`."""
    starts, stops = opening.spans_in(rows[places := mask.nonzero()[0]])
    found = wanted & (starts < stops)
    return opening.files[found], places[starts[found]]


@lru_cache(1024)
def _start_of_minute(minute: int, zoneless: int, latest: int, zone: str | None) -> int:
    return times.minute_in_utc(minute, bool(zoneless), latest, zone) * 60_000_000


def _seconds(minute: int, micros: int, latest: int, zone: str | None) -> float | None:
    """The time of one stamp since 1970, as `times.microseconds` gives it. A job's files start in the same minute."""
    start = _start_of_minute(minute, micros & ZONELESS, latest, zone)
    return None if start < 0 else (start + micros % ZONELESS) / 1e6


def seconds_near(date: int, minute: int, micros: int, zone: str | None) -> float | None:
    """The time of a stamp without a year, in the year that puts it nearest the minute `date`."""
    return _seconds(minute, micros, times.latest_near(date), zone)


class _FirstStamp(_Finder):
    """A `FirstStamp`."""

    def __init__(self, reader: IndexReader, files: Sequence[StoredFile]) -> None:
        super().__init__(reader, files)
        self._minutes, self._micros, self._dates = np.full((3, len(files)), ABSENT)

    def read(self, opening: OpeningRows) -> None:
        """A stretch that can add nothing is not opened."""
        has_stamp, lacks_date = self._minutes[opening.files] != ABSENT, self._dates[opening.files] < 0
        if (lacks_date & (has_stamp | opening.has_first_lines)).any() and opening.tables.has("minute"):
            rows, minutes, micros = _first_stamps(opening)
            files, at = _first_in_parts(
                opening, opening.has_first_lines & ~has_stamp, rows, minutes != ABSENT
            )
            self._minutes[files], self._micros[files] = minutes[at], micros[at]
            files, at = _first_in_parts(opening, lacks_date, rows, minutes >= 0)
            self._dates[files] = minutes[at]

    def answers(self) -> Iterator[FirstStamp]:
        dates = np.where(self._minutes == ABSENT, ABSENT, self._dates).tolist()
        minutes, micros = self._minutes.tolist(), self._micros.tolist()
        latest = [  # which only a stamp without a year needs
            0 if minute >= ABSENT else times.latest_minute(file.mtime, None if date < 0 else date)
            for file, minute, date in zip(self._files, minutes, dates, strict=True)
        ]
        zones = [self._reader.zone_of(file.id) for file in self._files]
        return zip(map(_seconds, minutes, micros, latest, zones), dates, minutes, micros, zones, strict=True)


def _process_rows(opening: OpeningRows) -> tuple[Column, Column]:
    """The rows that may state any of the PROCESS_COLUMNS, and the part of each.

    Each file's first other row that is not blank is included too, to stand for the rows that state none.
    """
    wanted = opening.tables.may_state(PROCESS_COLUMNS)
    wanted[opening.firsts_of_parts(~wanted & (opening.tables["flags"] & BLANK == 0), 1)] = True
    parts = opening.parts_of(rows := wanted.nonzero()[0])
    return rows[parts >= 0], parts[parts >= 0]


def _less_repeats(columns: Sequence[Column], files: int) -> Column:
    """The places of at least the first row with each set of values."""
    differs = np.arange(len(columns[0])) == 0
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    kept: Column = differs.nonzero()[0]
    if len(kept) > _MANY_CHANGES * files:  # ranks take turns in one file
        kept = kept[first_rows(combined(*(column[kept] for column in columns)))]
    return kept


def _numbered_by_file(files: Column, values: Column, count: int) -> tuple[Column, list[int], Iterator[slice]]:
    """Numbers each of so many files' different values from 0. The values are int32, and a negative one is absent.

    Gives the number of each row, or ABSENT; all the files' values; and for each file the slice of its own.
    """
    keys = files.astype(np.int64) << 32 | values
    different = distinct(keys[values >= 0])
    bounds = different.searchsorted(np.arange(count + 1) << 32)
    numbers = np.where(values >= 0, different.searchsorted(keys) - bounds[files], ABSENT)
    return numbers, (different & 0xFFFFFFFF).tolist(), _slices(bounds)


def _slices(bounds: Column) -> Iterator[slice]:
    """The slice from each of these bounds to the next."""
    listed = bounds.tolist()
    return map(slice, listed, listed[1:])


class _Processes(_Finder):
    """A `FileProcesses`."""

    _NAMES = ("file", *PROCESS_COLUMNS, "flags", "is_early")

    def __init__(self, reader: IndexReader, files: Sequence[StoredFile]) -> None:
        super().__init__(reader, files)
        self._known = messages(reader.formats, Role.PLACEMENT)
        self._records: list[Column] = [np.zeros((len(self._NAMES), 0), np.int32)]  # a row for each of _NAMES
        self._hosts: dict[str, int] = {}  # their numbers there
        self._placed: dict[int, set[int]] = defaultdict(set)
        self._placed_sizes = [0] * len(files)

    def _read_records(self, opening: OpeningRows) -> None:
        rows, parts = _process_rows(opening)
        excerpt, places = opening.tables.excerpt(rows)
        columns = {name: excerpt[name].take(places) for name in PROCESS_COLUMNS if excerpt.has(name)}
        columns |= {"file": opening.files[parts], "flags": opening.tables["flags"].take(rows) & PROCESS_FLAGS}
        kept = _less_repeats(list(columns.values()), len(opening.files))
        records = np.full((len(self._NAMES), len(kept)), ABSENT, np.int32)
        for name, column in columns.items():
            records[self._NAMES.index(name)] = column[kept]
        records[-1] = opening.in_first_lines(rows[kept], parts[kept])
        if "host" in columns:
            hosts, names = records[self._NAMES.index("host")], excerpt.strings("host")
            numbers = np.full(len(names) + 1, ABSENT)
            for each in distinct(hosts[hosts >= 0]).tolist():
                numbers[each] = self._hosts.setdefault(names[each], len(self._hosts))
            hosts[:] = numbers[hosts]
        self._records.append(records)

    def read(self, opening: OpeningRows) -> None:
        self._read_records(opening)
        known = self._known
        rows, files = opening.mentions(
            known.queries, lambda rows: may_be_placements(opening.statements, rows, known)
        )
        for row, file in zip(rows.tolist(), files.tolist(), strict=True):
            if told := placement_in(opening.statements.parts(row)[0], known):
                rank, size, _, _ = told
                self._placed[file].update(() if rank is None else [rank])
                self._placed_sizes[file] = max(self._placed_sizes[file], size)

    def answers(self) -> Iterator[FileProcesses]:
        records, count = np.concatenate(self._records, axis=1), len(self._files)
        records = records[:, records[0].argsort(kind="stable")]
        files, column = records[0], dict(zip(self._NAMES, records, strict=True))
        column["host"][:], hosts, own_hosts = _numbered_by_file(files, column["host"], count)
        column["pid"][:], pids, own_pids = _numbered_by_file(files, column["pid"], count)
        host_names = tuple(map(list(self._hosts).__getitem__, hosts))
        group_sizes = np.zeros(count, np.int32)
        np.maximum.at(group_sizes, files, column["group_size"] * column["is_early"])
        packed, own_records = (
            records[1:].T.tobytes(),
            _slices(files.searchsorted(range(count + 1)) * RECORD.size),
        )
        placed = {file: tuple(sorted(ranks)) for file, ranks in self._placed.items()}
        patterns = zip(
            map(packed.__getitem__, own_records),
            map(placed.get, range(count), repeat(())),
            [file.rank for file in self._files],
            strict=True,
        )
        return zip(
            patterns,
            map(host_names.__getitem__, own_hosts),
            map(tuple(pids).__getitem__, own_pids),
            group_sizes.tolist(),
            self._placed_sizes,
            strict=True,
        )


def _not_of_nccl(opening: OpeningRows, rows: Column) -> Column:
    """A mask of those of these statements whose number of ranks is not in the column "group_size"."""
    if not opening.tables.has("group_size"):
        return np.ones(len(rows), bool)
    different = distinct(table_rows := opening.statements.table_rows(rows))
    excerpt, places = opening.tables.excerpt(different)
    mask: Column = excerpt["group_size"][places[different.searchsorted(table_rows)]] < 0
    return mask


class _WorldSize(_Finder):
    """The most ranks that a message about the world's size gives, other than NCCL's; or 0."""

    def __init__(self, reader: IndexReader, files: Sequence[StoredFile]) -> None:
        super().__init__(reader, files)
        self._known, self._sizes = messages(reader.formats, Role.WORLD_SIZE), [0] * len(files)

    def read(self, opening: OpeningRows) -> None:
        rows, files = opening.mentions(self._known.queries, lambda rows: _not_of_nccl(opening, rows))
        if len(rows):
            keys = combined(opening.statements.readings["template"][rows], files)
            for place, size in sizes_in(opening.statements, rows, keys, self._known):
                self._sizes[files[place]] = max(self._sizes[files[place]], size)

    def answers(self) -> list[int]:
        return self._sizes


_FINDERS: dict[Question, type[_Finder]] = {
    "first_stamp": _FirstStamp,
    "processes": _Processes,
    "world_size": _WorldSize,
}


def answers(
    reader: IndexReader, questions: Sequence[Question], files: Sequence[StoredFile]
) -> list[list[Any]]:
    """For each question, the answer of each file. The files come by id."""
    finders = {each: _FINDERS[each](reader, files) for each in questions if each in _FINDERS}
    for opening in opening_rows(reader, [file.id for file in files]) if finders else ():
        for finder in finders.values():
            finder.read(opening)
    return [
        list(finders[each].answers()) if each in finders else _by_text(reader, each, files)
        for each in questions
    ]


def _by_text(reader: IndexReader, question: Question, files: Sequence[StoredFile]) -> list[bool]:
    from logsearch.grouping.reading_text import are_launchers, have_steps  # which most joining does without

    return {"has_steps": have_steps, "is_launcher": are_launchers}[question](reader, files)
