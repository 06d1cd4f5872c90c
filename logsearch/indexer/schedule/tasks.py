"""The units of work. A task is picklable, needs no catalog, and yields small descriptors of what it built.

So it can run on any machine that sees the sources and the index's folder. Until the committer publishes
them, its segments are leftovers, which makes a task safe to kill or to run again.
"""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from logsearch.errors import DamagedIndexError
from logsearch.indexer.changes.comparing import Block
from logsearch.indexer.schedule.results import JobsEnd, Reading, ReadKey, SmallLogs, with_whole_logs
from logsearch.indexer.sources.listing import read_ahead
from logsearch.indexer.sources.sniffing import has_packed_name
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.sources.streams import Chunks, FileStream, Seen, Stream
from logsearch.indexer.sources.unpacking import Findings, Log, Unpacker
from logsearch.indexer.sources.urls import is_url
from logsearch.store.catalog import Piece, open_segment
from logsearch.store.checksum import digest
from logsearch.store.format2 import TemplateSegment
from logsearch.store.segment import Segment, SegmentInfo, Workspace

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Builder, Built
    from logsearch.indexer.build.cutting import Blocks

_Input = tuple[Reading | SmallLogs | JobsEnd, "Stream | Blocks | None"]
Tick = Callable[[int], None]
"""Hears of progress, in the units of a task's `size`. It may raise, to stop the task."""

_SMALL = 64 << 10  # bytes, below which a file costs more in Python than in reading
_USUAL_RATIO = 8  # of compressed logs
_FILE_COST = 2048  # what opening a file costs, in bytes of text
# Small files that a lane has open at once. Eight lanes must fit a limit of 256 descriptors.
_READ_TOGETHER = 16
_GIVEN_TOGETHER = 256 << 10  # bytes of them, from which on they make one input of the builder
_TURN_FILES = 512
_TURN_WAIT = 0.01  # seconds
_turn = threading.Lock()


class Task(Protocol):
    @property
    def size(self) -> int:
        """The bytes that it reads."""

    @property
    def weight(self) -> int:
        """About how many bytes of text that makes."""

    @property
    def local(self) -> bool:
        """Whether it holds its text, and so is best run by the process that planned it."""

    def run(self, builder: "Builder", tick: Tick) -> "Iterator[Built[Any]]": ...


def largest_first(tasks: Sequence[Task], segment: int) -> tuple[list[Task], list[int]]:
    """The tasks and their weights. Large archives cannot be split, so they start first.

    The others stay in order, since each part of a split file can be committed only after the one before.
    """
    weighed = sorted(((task, task.weight) for task in tasks), key=lambda pair: -max(pair[1], segment))
    return [task for task, _ in weighed], [weight for _, weight in weighed]


def _ending(key: object) -> "Built[Any]":
    """A result that is only an empty span."""
    from logsearch.indexer.build.builder import Built, empty_span

    return Built(None, [empty_span(key)])


class Resume(NamedTuple):
    """Where a stored file goes on."""

    file: int
    size: int  # stored so far
    lines: int  # likewise
    start: int  # less than `size` when its last line was open, and so its last block is read again
    newlines: int  # before `start`
    anchor: Block | None  # its last block, which the log must still have


class Job(NamedTuple):
    """A source, or the bytes `start` to `stop` of a plain file."""

    source: Source
    resumes: Mapping[int, Resume | None] = {}  # by a log's ordinal; None for a log that has nothing new
    start: int = 0
    stop: int | None = None
    seams: Sequence[Seen] = ()  # what the file had at these two places when it was cut into jobs

    @property
    def size(self) -> int:
        return (self.stop or self.source.size or 0) - self.start

    @property
    def is_whole(self) -> bool:
        """Whether it reads a source of which nothing is stored, from its start to its end."""
        return not (self.resumes or self.start or self.stop)

    @property
    def weight(self) -> int:
        """An estimate of its bytes of text."""
        packed = has_packed_name(path := self.source.path) and not path.endswith(".tar")
        return self.size * (_USUAL_RATIO if packed else 1) + _FILE_COST


def _wind(stream: Stream, resume: Resume) -> bool:
    """Goes to where the new text starts. Returns False if the log has been rewritten since the plan."""
    if anchor := resume.anchor:
        stream.skip(anchor.start)
        if digest(stream.peek(anchor.size)) != anchor.digest:
            return False
        stream.skip(resume.start - anchor.start)
    return True


def _is_small(job: Job) -> bool:
    """Not a compressed file, nor an object, whose time goes into work that does not hold the GIL."""
    path, size = job.source.path, job.source.size
    return size is not None and size < _SMALL and not has_packed_name(path) and not is_url(path)


def _groups(jobs: Iterable[Job]) -> Iterator[tuple[bool, list[Job]]]:
    """Yields `(is_small, jobs)`: neighbouring small files together, and any other job alone."""
    for small, alike in itertools.groupby(jobs, _is_small):
        while group := list(itertools.islice(alike, _TURN_FILES if small else 1)):
            yield small, group


def _read_together(jobs: list[Job], block: int, tick: Tick) -> Generator[_Input, None, list[Job]]:
    """Gives the new logs among these small files that fit a block each, many as one input. Returns the other jobs."""
    from logsearch.indexer.build.cutting import Blocks
    from logsearch.indexer.sources.small_logs import read_small_logs

    new, done = [job.source for job in jobs if job.is_whole and job.size <= block], set[str]()
    logs, texts, size = list[Log](), list[bytes](), 0
    for at in range(0, len(new), _READ_TOGETHER):
        for log, text in read_small_logs(new[at : at + _READ_TOGETHER]):
            logs.append(log)
            texts.append(text)
            size += len(text)
        if size >= _GIVEN_TOGETHER or (size and at + _READ_TOGETHER >= len(new)):
            done.update([log.path for log in logs])
            tick(size)
            yield SmallLogs.of(logs, texts), Blocks(texts)
            logs, texts, size = [], [], 0
    return [job for job in jobs if job.source.path not in done]


def _take_turn() -> bool:
    """Gives up once the process is mostly idle. Storage is slow then, and threads gain by overlapping."""
    while True:
        used = time.process_time()
        if _turn.acquire(timeout=_TURN_WAIT):
            return True
        if time.process_time() - used < _TURN_WAIT / 4:
            return False


class IndexTask(NamedTuple):
    jobs: Sequence[Job]
    excludes: Excludes
    size: int
    weight: int

    @property
    def local(self) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        """As plain tuples, which are four times as quick to pickle. The first process does so for every file."""
        sources, *others = zip(*self.jobs, strict=True)
        return _index_task, (list(map(tuple, sources)), others, self.excludes, self.size, self.weight)

    def interrupted(self) -> "Built[Any]":
        """The result that ends it, if its worker has died after giving some results, but not its last.

        Its sources count as moved, so the next pass goes on from what is stored of them.
        """
        (moved := Findings()).moved = True
        sources = [job.source.path for job in self.jobs]
        return _ending(JobsEnd(sources, dict.fromkeys(sources, moved)))

    def run(self, builder: "Builder", tick: Tick) -> "Iterator[Built[ReadKey]]":
        new = {job.source.path for job in self.jobs if job.is_whole}
        with (
            contextlib.closing(self._inputs(builder.sizes.block, tick)) as inputs,
            contextlib.closing(builder.build(inputs)) as results,
        ):
            yield from with_whole_logs(results, new)

    def _inputs(self, block: int, tick: Tick) -> Generator[_Input, None, None]:
        """Threads take turns at small files, or they would trade the GIL at every system call."""
        jobs = zip(self.jobs, read_ahead([job.source for job in self.jobs]), strict=True)
        findings = {}
        for small, group in _groups(job for job, _ in jobs):
            our_turn = len(group) > 1 and _take_turn()
            try:
                for job in (yield from _read_together(group, block, tick)) if small else group:
                    unpacker = Unpacker(job.source, self.excludes, tick)
                    yield from self._readings(job, unpacker)
                    if unpacker.findings:
                        findings[job.source.path] = unpacker.findings
            finally:
                if our_turn:
                    _turn.release()
        yield JobsEnd([job.source.path for job in self.jobs], findings), None

    @staticmethod
    def _readings(job: Job, unpacker: Unpacker) -> Iterator[tuple[Reading, Stream]]:
        # The plan knows an archive's members by their order, which only holds while it is untouched.
        ordered = job.resumes and any(resume is None or ordinal for ordinal, resume in job.resumes.items())
        for log, stream in unpacker.logs(same_stamp=bool(ordered), seams=job.seams):
            resume = job.resumes.get(log.ordinal)
            if resume is None and log.ordinal in job.resumes:
                continue
            if job.stop and isinstance(stream, FileStream):
                stream.limit(job.stop)
            if resume and job.start <= resume.start:
                if not _wind(stream, resume):
                    unpacker.findings.moved = True
                    continue
            elif job.start:
                stream.skip(job.start)
            yield Reading(job.source.path, log, stream.position), stream


def _index_task(
    sources: list[Any], others: list[Any], excludes: Excludes, size: int, weight: int
) -> IndexTask:
    return IndexTask(list(map(Job, map(Source._make, sources), *others)), excludes, size, weight)


class TextTask(NamedTuple):
    """Stores text that has been read from one source already, as one job."""

    source: str
    texts: Sequence[tuple[Reading, bytes]]

    @property
    def size(self) -> int:
        return sum(len(text) for _, text in self.texts)

    @property
    def weight(self) -> int:
        return self.size

    @property
    def local(self) -> bool:
        return True

    def run(self, builder: "Builder", tick: Tick) -> "Iterator[Built[Any]]":
        inputs = ((reading, Chunks(iter([text]))) for reading, text in self.texts)
        return builder.build(itertools.chain(inputs, [(JobsEnd([self.source], {}), None)]))


class RewriteEnd(NamedTuple):
    """The key of an empty span that ends a rewrite. Without an `error`, the new spans replace the old."""

    task: str
    error: str | None


def _read_back(segment: TemplateSegment) -> None:
    """It is about to be the only copy of its text."""
    try:
        segment.check_text()
    except DamagedIndexError:
        raise DamagedIndexError("its new copy did not give back the text, so the old one is kept") from None


class RewriteTask(NamedTuple):
    """Builds new segments from these pieces of stored ones, and leaves out all their other blocks."""

    segments: Sequence[SegmentInfo]
    pieces: Sequence[Piece]
    recut: bool  # joins a file's neighbouring pieces and cuts new blocks, instead of keeping the old ones
    given: Mapping[Piece, bytes] = {}  # the text of some pieces, which is then not read
    lost: Sequence[Piece] = ()  # other pieces of the one segment, whose text is damaged

    @property
    def name(self) -> str:
        return self.segments[0].name if self.segments else ""

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    @property
    def weight(self) -> int:
        return self.size

    @property
    def local(self) -> bool:
        return False

    def _chains(self) -> list[list[Piece]]:
        chains: list[list[Piece]] = []
        for piece in sorted(self.pieces) if self.recut else self.pieces:
            last = chains[-1][-1] if chains and self.recut else None
            if last and (last.file, last.start + last.size) == (piece.file, piece.start):
                chains[-1].append(piece)
            else:
                chains.append([piece])
        return chains

    def run(self, builder: "Builder", tick: Tick) -> "Iterator[Built[Any]]":
        """The keys are (the task's name, the first piece of a chain), and last a `RewriteEnd`."""
        from logsearch.indexer.build.cutting import Blocks

        infos, opened = {info.name: info for info in self.segments}, dict[str, Segment]()
        workspace = Workspace()

        def blocks(chain: list[Piece]) -> Iterator[bytes]:
            for piece in chain:
                if piece.segment not in opened:
                    if len(opened) >= 64:
                        opened.clear()
                    opened[piece.segment] = open_segment(builder.root, infos[piece.segment], workspace)
                for block in range(piece.first_block, piece.first_block + piece.blocks):
                    text = opened[piece.segment].text(block)
                    tick(len(text))
                    yield text

        def text(chain: list[Piece]) -> Stream | Blocks:
            if chain[0] in self.given:
                return Chunks(iter([self.given[chain[0]]]))
            return Chunks(blocks(chain)) if self.recut else Blocks(blocks(chain))

        error = None
        try:
            inputs = (((self.name, chain[0]), text(chain)) for chain in self._chains())
            for built in builder.build(inputs, is_read_back=True):
                error = next((span.error for span in built.spans if span.error), error)
                if built.segment:
                    _read_back(TemplateSegment(builder.root, built.segment, workspace))
                yield built
        except DamagedIndexError as damage:
            error = str(damage)
        yield _ending(RewriteEnd(self.name, error))
