"""Reads the first lines of some logs, without the rest of their runs. So the work is bounded, however long they are."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from logsearch.formats.messages import Role
from logsearch.runs.placements import START
from logsearch.runs.processes import provide_processes, sightings_in
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import Roster
from logsearch.runs.run import RunData
from logsearch.runs.spans import Span
from logsearch.store.catalog import File, Piece, Run

if TYPE_CHECKING:
    from logsearch.runs.events.classify import Classifier

READ = 4 << 20  # bytes of a file
_LAUNCH = 100  # lines, in which a launcher has said that it starts
_STEPS = 1000  # and a program has shown its first steps


def _first_pieces(reader: IndexReader, pieces: list[Piece]) -> Iterator[Piece]:
    for piece in (piece for piece in pieces if piece.start < READ):
        if piece.start + piece.size <= READ:
            yield piece
        else:
            blocks = 1 + piece.blocks * (READ - piece.start) // piece.size
            yield piece.within(reader.segment(piece.segment), piece.numbers[:blocks])


class Opening:
    """The start of the files with these ids. Its methods work out the properties of `evidence.Evidence`.

    The `neighbours` are read too, since NCCL's lines place a process among others.
    """

    def __init__(self, reader: IndexReader, ids: Collection[int], neighbours: Collection[int]) -> None:
        self._reader, ids = reader, set(ids)
        contents: dict[Run, dict[File, list[Piece]]] = defaultdict(dict)
        for file, pieces in reader.file_contents({*ids, *neighbours}).items():
            contents[file.run][file] = list(_first_pieces(reader, pieces))
        runs = [RunData(reader, run, only=own) for run, own in contents.items()]
        self._files = {data: [file for file in data.files if file.id in ids] for data in runs}
        self._lines = [data.lines(file) for data, files in self._files.items() for file in files if file.size]

    @cached_property
    def _rosters(self) -> list[Roster]:
        for data in self._files:
            provide_processes(data, sightings_in(data, Span(data.parts)))
        return [
            Roster(data, {file.id: range(1, file.lines + 1)[:START] for file in files})
            for data, files in self._files.items()
        ]

    @property
    def _classifier(self) -> "Classifier":
        from logsearch.runs.events.classify import classifier_for

        return classifier_for(self._reader.formats)

    def ranks(self) -> set[int]:
        return {rank for roster in self._rosters for rank in roster.hosts}

    def lacks_rank_0(self) -> bool:
        return not any(roster.has_printed(0) for roster in self._rosters) and min(self.ranks(), default=0) > 0

    def size(self) -> int:
        return max((roster.stated_size for roster in self._rosters), default=0)

    def start(self) -> float | None:
        times = (time for lines in self._lines if (time := lines.first_time(START)) is not None)
        return min((time / 1e6 for time in times), default=None)

    def works(self) -> bool:
        return any(self._classifier.progress.steps_in(lines, 1, _STEPS) for lines in self._lines)

    def launches(self) -> bool:
        from logsearch.runs.events.classify import HEAD

        tells = self._classifier.test(Role.LAUNCH, Role.WORKER_DIED, head=HEAD)
        return any(any(islice(lines.read(1, _LAUNCH, tells), 1)) for lines in self._lines)
