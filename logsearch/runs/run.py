"""One run of an open index: where its records are, and the facts that have been derived from them."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from xxhash import xxh3_128

from logsearch.formats.files import FormatFile
from logsearch.runs.cache.cache import FactCache
from logsearch.runs.cache.facts import ATTEMPTS, Fact
from logsearch.runs.cache.packing import pack, unpack
from logsearch.runs.fields import RunFields
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import StatementBatch
from logsearch.runs.stretch import Extent, FileStretch, Lines, OpenStretches, Stretch, extents
from logsearch.search.scan import Scan
from logsearch.search.text import Found, Place
from logsearch.store.catalog import ACCOUNTING, DUMP, JOB, File, Piece, Run
from logsearch.store.segment import Segment
from logsearch.tables.arrow_columns import Column

Derived = TypeVar("Derived")


class Attempt(NamedTuple):
    """One launch within a run."""

    number: int  # from 1
    file: File  # where it starts
    first_line: int
    lines: dict[int, range]  # by file id; only the files that it has lines in
    job: str | None  # the scheduler's id


class Reader(Protocol):
    """What a run needs of its `IndexReader`."""

    @property
    def formats(self) -> tuple[FormatFile, ...]: ...

    @property
    def cache(self) -> FactCache: ...

    @property
    def stretches(self) -> OpenStretches: ...

    def run_contents(self, run: Run) -> dict[File, list[Piece]]: ...

    def files(self, run: Run, edited: bool) -> list[File]: ...

    def version_of(self, file: File) -> int: ...

    def pieces(self, file: File | int) -> list[Piece]: ...

    def segment(self, name: str) -> Segment: ...

    def logs_of(self, run: Run) -> dict[int, bytes]: ...

    def zone_of(self, file: int) -> str | None: ...

    def kind_of(self, file: int) -> str: ...

    def text_of(self, file: File) -> bytes: ...

    def derive_spans(
        self, data: "RunData", fact: Fact, sizes: dict[int, int], needs: Sequence[Fact]
    ) -> Iterator[int]: ...


Screen = Callable[[StatementBatch], StatementBatch] | None
"""Drops some statements before the lines of the others are worked out."""


def _found_in(
    stretch: Stretch, scan: Scan, lines: Lines | None, screen: Screen = None
) -> Iterator[StatementBatch]:
    if (records := stretch.matching_records(scan)) is not None:
        batch = StatementBatch(stretch, stretch.statements.rows_of_records(records))
        if (batch := screen(batch) if screen else batch) and lines is not None:
            batch = batch.only(stretch.within(lines)[batch.stretch_rows])
        if batch:
            yield batch


class RunData:
    """Gives a run's files, stretches and facts. With `counts_records` it is the view that `by_record` describes."""

    def __init__(
        self,
        reader: Reader,
        run: Run,
        counts_records: bool = False,
        only: dict[File, list[Piece]] | None = None,
    ) -> None:
        """With `only`, it has no other files or pieces. Its facts are then not the run's, and must be `provide`d."""
        self.reader, self.run, self.counts_records = reader, run, counts_records
        self._facts: dict[Fact, bytes] = {}
        self._derived: dict[object, Any] = {}
        self._by_block: dict[tuple[str, int], FileStretch] = {}
        self.fields = RunFields(self)
        self._parts: dict[int, list[FileStretch]] = {}
        self.files: list[File] = []
        own: list[Extent] = []
        for file, pieces in (reader.run_contents(run) if only is None else only).items():
            found = list(extents(reader.segment, file, pieces))
            found = self._counted_by_record(found) if counts_records and file.lines == 1 else found
            self.files.append(found[0].file if found else file)
            self._parts[file.id] = []
            own += found
        self.stretches = self._grouped(own)

    def discard(self) -> None:
        """Makes it unusable, and frees its memory without waiting for a collection of garbage."""
        for stretch in self.stretches:
            stretch.parts.clear()
        vars(self).clear()

    def _grouped(self, own: list[Extent]) -> list[Stretch]:
        """Makes a `Stretch` of each series of extents that adjoin in one stored stretch."""
        groups: list[list[Extent]] = []
        ends = "", 0, 0  # the last one's segment, its end, and that of its stored stretch
        for extent in own:
            name, blocks = extent.piece.segment, extent.blocks
            if name == ends[0] and ends[1] == blocks.start < ends[2]:
                groups[-1].append(extent)
                ends = name, blocks.stop, ends[2]
            else:
                groups.append([extent])
                ends = name, blocks.stop, self.reader.segment(name).table_blocks(blocks.start).stop
        shared = self.reader.stretches
        stretches = [
            Stretch(self.fields, shared, self.reader.segment(group[0].piece.segment), group)
            for group in groups
        ]
        for stretch in stretches:
            for part in stretch.parts:
                self._parts.setdefault(part.file.id, []).append(part)
        return stretches

    def _counted_by_record(self, own: list[Extent]) -> list[Extent]:
        firsts = [1]
        for extent in own:
            tables = self.reader.stretches.open(
                self.reader.segment(extent.piece.segment), extent.blocks.start
            ).tables
            records = tables.first_records[extent.blocks.start - tables.blocks.start :]
            firsts.append(firsts[-1] + int(records[len(extent.blocks)] - records[0]))
        file = own[0].file._replace(lines=firsts[-1] - 1)
        return [
            each._replace(file=file, first_line=line, by_record=True)
            for each, line in zip(own, firsts, strict=False)
        ]

    @cached_property
    def _by_record(self) -> "RunData | None":
        if self.counts_records or all(file.lines != 1 for file in self.files):
            return None
        other = RunData(self.reader, self.run, counts_records=True)
        other._facts = self._facts
        return other

    @property
    def by_record(self) -> "RunData":
        """The run as the rules that go by lines read it.

        A file whose lines end in bare CRs is one line, as grep counts. Here each of its records counts as a line.
        """
        return self._by_record or self

    @cached_property
    def file_with_id(self) -> dict[int, File]:
        return {file.id: file for file in self.files}

    @cached_property
    def file_places(self) -> dict[int, int]:
        """For each file's id, its place in `files`. Facts name a file by that, since ids may change."""
        return {file.id: place for place, file in enumerate(self.files)}

    def zone_of(self, file: File) -> str | None:
        return self.reader.zone_of(file.id)

    def files_of_kind(self, kind: str) -> list[File]:
        return [file for file in self.files if self.reader.kind_of(file.id) == kind]

    def versions_of_kind(self, kind: str) -> list[File]:
        """With the edited versions, which hold what has since left the window of a dump that is renewed."""
        return [file for file in self.reader.files(self.run, True) if self.reader.kind_of(file.id) == kind]

    @cached_property
    def is_job(self) -> bool:
        own = self.files_of_kind(JOB)
        return len(own) == len(self.files) or any(file.size for file in own)

    @cached_property
    def measured_files(self) -> list[File]:
        """Those that may have metrics and settings. The numbers of a dump or of the accounting are neither."""
        return [file for file in self.files if self.reader.kind_of(file.id) not in (DUMP, ACCOUNTING)]

    @cached_property
    def judged_files(self) -> set[int]:
        """The ids of a job's logs, less the scripts, notes and dumps beside them."""
        return {file.id for file in (self.files_of_kind(JOB) if self.is_job else self.files)}

    def stretches_of(self, file: File) -> list[FileStretch]:
        if file.id not in self._parts:  # an edited version
            self._parts[file.id] = []
            self._grouped(list(extents(self.reader.segment, file, self.reader.pieces(file))))
        return self._parts[file.id]

    @cached_property
    def parts(self) -> list[FileStretch]:
        """The stretches of all files, in order."""
        return [part for stretch in self.stretches for part in stretch.parts]

    def lines(self, file: File, lines: range | None = None) -> FileLines:
        """A reader of these lines of a file, or of all."""
        own = self.stretches_of(file)
        starts = [part.extent.first_line for part in own]
        return FileLines(file, own, starts, range(1, file.lines + 1) if lines is None else lines)

    def stretches_with(self, lines: Lines | None) -> list[Stretch]:
        """Those that may have some of these lines, or all."""
        if lines is None or len(self.stretches) == 1:
            return self.stretches
        own = (
            parts
            if len(parts := self._parts[id]) == 1
            else self.lines(self.file_with_id[id], each).stretches()
            for id, each in lines.items()
            if each
        )
        return list(dict.fromkeys(part.whole for parts in own for part in parts))

    def stretch_at(self, place: Place) -> FileStretch:
        if (key := (place.segment.info.name, place.block)) not in self._by_block:
            own = self.stretches_of(place.file)
            self._by_block.update(
                {(each.extent.piece.segment, block): each for each in own for block in each.extent.blocks}
            )
        return self._by_block[key]

    def batch_of(self, found: Found) -> StatementBatch:
        """The statements of some hits of a search."""
        part = self.stretch_at(found.place)
        records = part.first_records[found.place.block - part.extent.blocks.start] + np.array(
            found.slots, np.int64
        )
        return StatementBatch(part.whole, part.whole.statements.rows_of_records(records))

    def mentions(
        self, queries: Sequence[str], lines: Lines | None = None, screen: Screen = None
    ) -> Iterator[StatementBatch]:
        """The statements of the records that match any of the queries, and some with other digits. In order."""
        return self.found_by(self.reader.stretches.scan_for(tuple(queries)), lines, screen)

    def mentions_in_kind(self, queries: Sequence[str], kind: str) -> Iterator[StatementBatch]:
        """Like `mentions`, in all `versions_of_kind`."""
        scan = self.reader.stretches.scan_for(tuple(queries))
        files = {file.id: file for file in self.versions_of_kind(kind)}
        lines = {id: range(1, file.lines + 1) for id, file in files.items()}
        for stretch in dict.fromkeys(
            part.whole for file in files.values() for part in self.stretches_of(file)
        ):
            yield from _found_in(stretch, scan, lines)

    def found_by(
        self, scan: Scan, lines: Lines | None = None, screen: Screen = None
    ) -> Iterator[StatementBatch]:
        for stretch in self.stretches_with(lines):
            yield from _found_in(stretch, scan, lines, screen)

    def derived(self, derive: Callable[["RunData"], Derived]) -> Derived:
        """What a function makes of this run. It is called once, and its result is kept only in memory."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]  # type: ignore[no-any-return]

    def has_derived(self, derive: Callable[["RunData"], object]) -> bool:
        return derive in self._derived

    def packed(self, fact: Fact) -> bytes:
        if fact not in self._facts:
            if (packed := self.reader.cache.find(fact.label, [self.run]).get(self.run)) is None:
                self.reader.cache.add(fact.label, self.run, packed := pack(fact.derive(self)))
            self._facts[fact] = packed
        return self._facts[fact]

    def fact(self, fact: Fact) -> Any:
        """From the cache, or else derived and added to it."""
        return unpack(self.packed(fact))

    def provide(self, fact: Fact, packed: bytes) -> None:
        """Takes a fact that the caller has derived in another way."""
        self._facts[fact] = packed

    def content_key(self, parts: list[FileStretch], needs: Sequence[Fact] = ()) -> bytes:
        """A digest of all that a fact of these stretches may depend on, given the facts of the run that it needs."""
        state = xxh3_128(b"".join(map(self.packed, needs)))
        for part in parts:
            (file, number, _, blocks, *position), segment = part.extent, part.whole.segment
            is_last = part is self.stretches_of(file)[-1]
            shape = (
                self.file_places.get(file.id),
                file.rank,
                number,
                is_last,
                len(blocks),
                position,
                self.zone_of(file),
            )
            state.update(ascii((shape, segment.info.extractors)).encode())
            state.update(segment.blocks.digest[blocks.start : blocks.stop])
        return state.digest()

    def file_fact(self, fact: Fact, file: File) -> Any:
        """A fact of one file by itself. Its function takes `(run_data, file)`."""
        if (place := self.file_places.get(file.id)) is None:
            return fact.derive(self, file)
        cache, key = self.reader.cache, self.content_key(self.stretches_of(file))
        if (packed := cache.find_part(fact.label, self.run, place, key)) is None:
            cache.add(fact.label, self.run, packed := pack(fact.derive(self, file)), place, key)
        return unpack(packed)

    @cached_property
    def attempts(self) -> list[Attempt]:
        """In order. Each line of each file is in exactly one."""
        attempts = []
        for number, (first, spans, job) in enumerate(self.fact(ATTEMPTS), 1):
            file, lines = self.files[first], {self.files[place].id: range(*span) for place, *span in spans}
            attempts.append(Attempt(number, file, lines[file.id].start, lines, job))
        return attempts

    @cached_property
    def _attempt_starts(self) -> dict[int, tuple[list[int], list[int]]]:
        """For each file's id, the first line of each attempt that it has lines of, and their numbers."""
        starts: dict[int, tuple[list[int], list[int]]] = {file.id: ([], []) for file in self.files}
        for attempt in self.attempts:
            for id, lines in attempt.lines.items():
                starts[id][0].append(lines.start)
                starts[id][1].append(attempt.number)
        return starts

    def attempt_at(self, file: File, line: int) -> int:
        """The number of the attempt that holds a line."""
        starts, numbers = self._attempt_starts[file.id]
        return numbers[max(bisect_right(starts, line) - 1, 0)]

    def attempts_at(self, file: File, lines: Column) -> Column:
        starts, numbers = self._attempt_starts[file.id]
        return np.array(numbers).take(np.maximum(np.searchsorted(starts, lines, "right") - 1, 0))
