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
from logsearch.grouping.opening import FIELDS, FLAGS, READ, Opening, Question, Speaker
from logsearch.runs import times
from logsearch.runs.placements import START, placements
from logsearch.runs.processes import provide_processes
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import less_nccl, sizes_in
from logsearch.runs.run import RunData
from logsearch.runs.sightings import Sightings
from logsearch.runs.stretch import Lines, Stretch
from logsearch.store.catalog import File, Piece, Run
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined, first_rows

_MANY = 32  # changes of the speaker in a file, from which on NumPy drops the repeats
_LAUNCH = 100  # lines, in which a launcher has said that it starts
_STEPS = 1000  # and a program has shown its first steps


def _first_pieces(reader: IndexReader, pieces: list[Piece]) -> Iterator[Piece]:
    for piece in (piece for piece in pieces if piece.start < READ):
        if piece.start + piece.size <= READ:
            yield piece
        else:
            blocks = 1 + piece.blocks * (READ - piece.start) // piece.size
            yield piece.within(reader.segment(piece.segment), piece.numbers[:blocks])


def _first_of_each_file(stretch: Stretch, chosen: Column) -> Iterator[tuple[int, int]]:
    """The index of each part that has a chosen row, with the first such row."""
    rows, starts = np.append(chosen.nonzero()[0], len(stretch)), stretch.part_rows
    firsts = rows[rows.searchsorted(starts[:-1])].tolist()
    return ((index, row) for index, row in enumerate(firsts) if row < starts[index + 1])


@lru_cache(256)
def _seconds(minute: int, micros: int, latest: int, zone: str | None) -> float:
    return int(times.microseconds(np.array([minute]), np.array([micros]), latest, zone)[0]) / 1e6


def _speakers_in(stretch: Stretch) -> Iterator[tuple[File, Speaker, bool]]:
    """For each row that opens a file or differs from the one before, with whether it is in the first lines."""
    columns = {name: stretch[name] for name in ("host", *FIELDS) if stretch.has(name)}
    columns["flags"] = stretch["flags"] & FLAGS
    differs = np.zeros(len(stretch) + 1, bool)
    differs[stretch.part_rows] = True
    for column in columns.values():
        differs[1:-1] |= column[1:] != column[:-1]
    rows = differs[:-1].nonzero()[0]
    parts = np.searchsorted(stretch.part_rows, rows, "right") - 1
    if len(rows) > _MANY * len(stretch.parts):  # ranks take turns in one file
        firsts = first_rows(combined(parts, *(column[rows] for column in columns.values())))
        rows, parts = rows[firsts], parts[firsts]
    absent, names = [ABSENT] * len(rows), [*(stretch.strings("host") if "host" in columns else ()), None]
    hosts, *rest = (
        columns[name][rows].tolist() if name in columns else absent for name in ("host", *FIELDS, "flags")
    )
    files = [stretch.parts[index].file for index in parts.tolist()]
    is_long = any(part.file.lines > START for part in stretch.parts)
    early = (stretch.field("line")[rows] <= START).tolist() if is_long else [True] * len(rows)
    return zip(files, zip(map(names.__getitem__, hosts), *rest, strict=True), early, strict=True)


class _Finder(ABC):
    """Answers one question for each file of a run, from that file alone."""

    def __init__(self, data: RunData) -> None:
        self._data = data

    def read(self, stretch: Stretch, ended: Lines) -> None:  # noqa: B027
        """Takes each stretch in turn, with the first lines of the files that end in it."""

    @abstractmethod
    def answer(self, file: File) -> Any: ...


class _Start(_Finder):
    """The first stamp, in seconds, or None."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._firsts: dict[int, tuple[int, int]] = {}  # the minute and micros
        self._dates: dict[int, int] = {}  # the minute of the first stamp with a year

    def read(self, stretch: Stretch, ended: Lines) -> None:
        """A stretch that can add nothing is not opened."""
        parts = stretch.parts
        wanted = (
            part.file.id not in self._dates
            and (part.extent.first_line <= START or part.file.id in self._firsts)
            for part in parts
        )
        if any(wanted) and stretch.has("minute"):
            minutes, micros = (column[stretch.rows] for column in stretch.opened.tables.first_times)
            for index, row in _first_of_each_file(stretch, minutes != ABSENT):
                if parts[index].extent.first_line <= START:
                    self._firsts.setdefault(parts[index].file.id, (minutes.item(row), micros.item(row)))
            for index, row in _first_of_each_file(stretch, minutes >= 0):
                self._dates.setdefault(parts[index].file.id, minutes.item(row))

    def answer(self, file: File) -> float | None:
        if file.id not in self._firsts:
            return None
        latest = times.latest_minute(file, self._dates.get(file.id))
        return _seconds(*self._firsts[file.id], latest, self._data.zone_of(file))


class _Opening(_Finder):
    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._speakers: dict[int, dict[Speaker, bool]] = defaultdict(dict)
        self._placed: dict[int, set[int]] = defaultdict(set)
        self._sizes: dict[int, int] = defaultdict(int)

    def read(self, stretch: Stretch, ended: Lines) -> None:
        for file, speaker, is_early in _speakers_in(stretch):
            self._speakers[file.id].setdefault(speaker, is_early)
        for said, rank, size, *_ in placements(self._data, ended) if ended else ():
            self._placed[said.file.id].update(() if rank is None else [rank])
            self._sizes[said.file.id] = max(self._sizes[said.file.id], size)

    def answer(self, file: File) -> Opening:
        return Opening(self._speakers[file.id], self._placed[file.id], self._sizes[file.id], file.rank)


class _Size(_Finder):
    """The most ranks that a message about the world's size gives, other than NCCL's; or 0."""

    def __init__(self, data: RunData) -> None:
        super().__init__(data)
        self._known = messages(data.reader.formats, Role.WORLD_SIZE)
        self._sizes: dict[int, int] = defaultdict(int)

    def read(self, stretch: Stretch, ended: Lines) -> None:
        for batch in self._data.mentions(self._known.queries, ended, less_nccl) if ended else ():
            for file, size in sizes_in(batch, self._known, by_file=True):
                self._sizes[file.id] = max(self._sizes[file.id], size)

    def answer(self, file: File) -> int:
        return self._sizes[file.id]


class _Works(_Finder):
    def answer(self, file: File) -> bool:
        from logsearch.runs.events.classify import classifier_for

        progress = classifier_for(self._data.reader.formats).progress
        return bool(file.size and progress.steps_in(self._data.lines(file), 1, _STEPS))


class _Launches(_Finder):
    def __init__(self, data: RunData) -> None:
        from logsearch.runs.events.classify import HEAD, classifier_for

        super().__init__(data)
        self._tells = classifier_for(data.reader.formats).test(Role.LAUNCH, Role.WORKER_DIED, head=HEAD)

    def answer(self, file: File) -> bool:
        return any(islice(self._data.lines(file).read(1, _LAUNCH, self._tells), 1))


_FINDERS: dict[Question, type[_Finder]] = {
    "start": _Start,
    "opening": _Opening,
    "size": _Size,
    "works": _Works,
    "launches": _Launches,
}


def answers(reader: IndexReader, questions: Sequence[Question], ids: Collection[int]) -> list[dict[int, Any]]:
    """For each question, the answer of each file by its id."""
    contents = sorted(reader.file_contents(ids).items())  # by id, which is the order in which they are stored
    data = RunData(
        reader, Run(0, ""), only={file: list(_first_pieces(reader, own)) for file, own in contents}
    )
    provide_processes(data, Sightings([], []))  # so that nothing is derived for a run that is none
    finders = [_FINDERS[question](data) for question in questions]
    for stretch in data.stretches:
        files = (part.file for part in stretch.parts if part is data.stretches_of(part.file)[-1])
        ended = {file.id: range(1, file.lines + 1)[:START] for file in files}
        for finder in finders:
            finder.read(stretch, ended)
    return [{file.id: finder.answer(file) for file in data.files} for finder in finders]
