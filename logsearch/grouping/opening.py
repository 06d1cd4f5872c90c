"""Reads the first lines of some logs, without the rest of their runs. So the work is bounded, however long they are."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

from logsearch.formats.messages import Role
from logsearch.grouping.excerpts import Excerpt
from logsearch.indexer.sources.naming import read_path
from logsearch.runs.lines import FileLines
from logsearch.runs.placements import START
from logsearch.runs.processes import processes_from, sightings_in
from logsearch.runs.reader import IndexReader
from logsearch.runs.roster import Roster
from logsearch.runs.run import RunData
from logsearch.runs.spans import Span
from logsearch.store.catalog import File, Piece, Run

if TYPE_CHECKING:
    from logsearch.runs.events.classify import Classifier

READ = 4 << 20  # bytes of a file
_PROBED = 4  # processes of a node that are asked for their ranks
_LAUNCH = 100  # lines, in which a launcher has said that it starts
_STEPS = 1000  # and a program has shown its first steps


def _first_pieces(reader: IndexReader, pieces: list[Piece]) -> Iterator[Piece]:
    for piece in (piece for piece in pieces if piece.start < READ):
        if piece.start + piece.size <= READ:
            yield piece
        else:
            blocks = 1 + piece.blocks * (READ - piece.start) // piece.size
            yield piece.within(reader.segment(piece.segment), piece.numbers[:blocks])


def _ranks(rosters: list[Roster]) -> set[int]:
    return {rank for roster in rosters for rank in roster.hosts}


def _size(rosters: list[Roster]) -> int:
    return max((roster.stated_size for roster in rosters), default=0)


class Opening:
    """The start of the files with these ids. Its methods work out the properties of `evidence.Evidence`.

    The `neighbours` are read too, since NCCL's lines place a process among others.
    """

    def __init__(self, reader: IndexReader, ids: Collection[int], neighbours: Collection[int]) -> None:
        self._reader, self._ids = reader, set(ids)
        contents: dict[Run, dict[File, list[Piece]]] = defaultdict(dict)
        for file, pieces in reader.file_contents({*ids, *neighbours}).items():
            contents[file.run][file] = list(_first_pieces(reader, pieces))
        runs = [RunData(reader, run, only=own) for run, own in contents.items()]
        self._files = {data: [file for file in data.files if file.id in self._ids] for data in runs}
        self._excerpts = {stretch: Excerpt(stretch) for data in runs for stretch in data.stretches}

    @cached_property
    def _lines(self) -> list[FileLines]:
        return [data.lines(file) for data, files in self._files.items() for file in files if file.size]

    @cached_property
    def _runs(self) -> list[RunData]:
        """The runs of these files, once each has been given the processes that its opening shows."""
        for data in self._files:
            parts = [part for stretch in data.stretches for part in self._excerpts[stretch].parts]
            data.fields.rank_by(processes_from([sightings_in(data, Span(parts))]))
        return list(self._files)

    def _rosters_of(self, ids: Container[int]) -> list[Roster]:
        rosters = []
        for data in self._runs:
            lines = {file.id: range(1, file.lines + 1)[:START] for file in data.files if file.id in ids}
            excerpts = [self._excerpts[stretch] for stretch in data.stretches_with(lines)]
            rosters.append(Roster(data, lines, True, excerpts))
        return rosters

    @cached_property
    def _rosters(self) -> list[Roster]:
        return self._rosters_of(self._ids)

    @property
    def _classifier(self) -> "Classifier":
        from logsearch.runs.events.classify import classifier_for

        return classifier_for(self._reader.formats)

    def ranks(self) -> set[int]:
        return _ranks(self._rosters)

    def lacks_rank_0(self) -> bool:
        return not any(roster.has_printed(0) for roster in self._rosters) and min(self.ranks(), default=0) > 0

    def size(self) -> int:
        return _size(self._rosters)

    @cached_property
    def _by_local_rank(self) -> dict[int, set[int]]:
        """The ids of the files."""
        ids = defaultdict(set)
        for file in chain.from_iterable(self._files.values()):
            if (local := read_path(file.path).local_rank) is not None:
                ids[local].add(file.id)
        return ids

    def has_fewer_ranks_than_its_job(self) -> bool:
        """For one node's files, which are named by local ranks."""
        size = max((data.fields.ranks.world_size for data in self._runs), default=0) or self.size()
        return size > len(self._by_local_rank)

    def first_rank_or_size(self) -> tuple[int | None, int]:
        """A node's ranks follow each other, so one that is known places the rest."""
        size = 0
        for local in sorted(self._by_local_rank, reverse=True)[:_PROBED]:
            ranks = _ranks(rosters := self._rosters_of(self._by_local_rank[local]))
            if len(ranks) == 1 and min(ranks) > local:
                return min(ranks) - local, 0
            # With no world size, this may be only a launcher's label.
            if ranks == {local} and any(roster.states_a_size for roster in rosters):
                return 0, 0
            size = max(size, _size(rosters))
        return None, size

    def start(self) -> float | None:
        firsts: dict[int, int] = {}  # by file
        for excerpt in self._excerpts.values():
            for part in excerpt.parts:
                if (id := part.file.id) in self._ids and id not in firsts and part.extent.first_line <= START:
                    if times := [time for time in part.field("time").tolist() if time >= 0]:
                        firsts[id] = times[0]
        return min(firsts.values()) / 1e6 if firsts else None

    def works(self) -> bool:
        return any(self._classifier.progress.steps_in(lines, 1, _STEPS) for lines in self._lines)

    def launches(self) -> bool:
        from logsearch.runs.events.classify import HEAD

        tells = self._classifier.test(Role.LAUNCH, Role.WORKER_DIED, head=HEAD)
        return any(any(islice(lines.read(1, _LAUNCH, tells), 1)) for lines in self._lines)
