"""Turns streams of log text into segments.

The caller's thread reads and cuts the text into blocks. It or a shared pool does the work on each batch of
blocks: the kernels and compression. One more thread writes the results, in order.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import LifoQueue
from typing import TYPE_CHECKING, Generic, NamedTuple, Self, TypeVar

from logsearch.indexer.build.batch import Batch, Recipe, encode
from logsearch.indexer.build.cutting import Blocks, Copier, Cutter, Readable
from logsearch.indexer.build.rules import Rules, rules_of
from logsearch.kernels.runtime.engine import Buffer, Engine
from logsearch.store.segment import SegmentInfo
from logsearch.store.segment_writer import Part, SegmentWriter
from logsearch.store.set_listing import SetTable

if TYPE_CHECKING:
    from logsearch.kernels.parse.statements import Lines

Key = TypeVar("Key")


class Sizes(NamedTuple):
    """In bytes of log text. Tests shrink them; no answer may depend on them."""

    block: int = 128 << 10
    batch: int = 8 << 20
    segment: int = 512 << 20
    longest_record: int = 256 << 20
    stretch: int = 2 << 20


SIZES = Sizes()
MOST_WIDENED = 4
"""The cores up to which a builder gains by being widened. With more, its threads would wait for the GIL."""
_MOST_UNWRITTEN = 32  # compressed batches that may wait while the segment before theirs is flushed


class Span(NamedTuple, Generic[Key]):
    """The blocks that one input has in one segment. Each input has one span or more, in order."""

    key: Key
    first_block: int
    blocks: int
    size: int
    newlines: int
    ends_in_newline: bool
    last: bool  # the input has ended, at its end or at `error`
    error: str | None


def empty_span(key: Key) -> Span[Key]:
    return Span(key, 0, 0, 0, 0, False, True, None)


class Built(NamedTuple, Generic[Key]):
    segment: SegmentInfo | None  # on the disk and flushed; None when the inputs held no text
    spans: list[Span[Key]]
    newlines_before: Sequence[int] = ()  # each block of the segment, and its end


def _lines(rules: Rules) -> "Lines":
    from logsearch.kernels.parse.statements import (
        Lines,
    )  # here, so that an update that finds nothing loads no NumPy

    return Lines(rules.grammar)


class Builder:
    """Builds segments under `root` on `jobs` threads. Several threads may call `build` at once."""

    def __init__(
        self,
        root: str,
        engine: Engine,
        jobs: int,
        sizes: Sizes,
    ) -> None:
        self.root, self.engine, self.jobs = root, engine, 0
        self.sizes = sizes._replace(batch=engine.batch_size(sizes.batch, jobs))
        self._rules = rules_of(root)
        self._pool = ThreadPoolExecutor(max(jobs, MOST_WIDENED), "logsearch-batch")
        self._room = threading.Semaphore(2)  # for batches that wait for the pool, and one more for each core
        self._idle = LifoQueue[int]()  # the cores that are not encoding, each with a lane of the engine
        self._readers: set[object] = set()
        self._building: set[object] = set()  # the readers, and those whose last batches are yet to be written
        self.when_idle: Callable[[Callable[[], bool]], None] = lambda is_flushed: None
        """Is called when only the flushing of segments is left, which needs neither the GIL nor every core.

        It gets a function that tells whether that has ended.
        """
        self._spare: list[Buffer] = []
        self.widen(jobs)

    def widen(self, jobs: int) -> None:
        """From now on it uses at least so many cores."""
        for core in range(self.jobs, jobs):
            self._idle.put(core)
            self._room.release()
        self.jobs = max(self.jobs, jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def new_batch(self) -> Batch:
        """Its buffer, which may be pinned, is used again however the batch ends."""
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = self.engine.buffer(self.sizes.batch + Batch.SPARE)
        weakref.finalize(batch := Batch(buffer), self._spare.append, buffer)
        return batch

    def _encode(self, batch: Batch, recipe: Recipe) -> list[Part]:
        core = self._idle.get()
        try:
            return encode(batch, self.engine, core, recipe)
        finally:
            self._idle.put(core)
            self._room.release()

    def submit(self, batch: Batch, recipe: Recipe) -> Future[list[Part]]:
        """Where there is a reader for each core and the others are busy, this one does the work itself.

        The text is then still in its cache, and fewer threads wait for the GIL.
        """
        self._room.acquire()
        if len(self._readers) < self.jobs or self._idle.qsize() > 1:
            return self._pool.submit(self._encode, batch, recipe)
        (done := Future[list[Part]]()).set_result(self._encode(batch, recipe))
        return done

    def build(
        self, inputs: Iterable[tuple[Key, Readable | Blocks | None]], is_read_back: bool = False
    ) -> Generator[Built[Key], None, None]:
        """Reads each input to its end before asking for the next, and yields each complete segment.

        An OSError or SourceError from an input's `readinto` ends that input alone: what came before is
        kept, and its last span has the message. Any other error discards the unfinished segment.
        None in place of an input gives an empty span. If each segment `is_read_back` by the caller, its text is not
        rebuilt here too.
        """
        rules, block, longest = self._rules, self.sizes.block, self.sizes.longest_record
        lines, finishing = _lines(rules), deque[_Draft[Key]]()
        with ThreadPoolExecutor(1, "logsearch-writer") as scribe:
            draft: _Draft[Key] = _Draft(self, rules, scribe, is_read_back)
            self._readers.add(scribe)
            self._building.add(scribe)
            try:
                for key, source in inputs:
                    if source is None:
                        draft.spans.append(empty_span(key))
                        continue
                    cutter = (
                        Copier(source)
                        if isinstance(source, Blocks)
                        else Cutter(source, block, longest, lines)
                    )
                    while True:
                        whole = draft.take(key, cutter)
                        if whole and draft.full:
                            finishing.append(draft.finish())
                            draft = _Draft(self, rules, scribe, is_read_back)
                        while finishing and (finishing[0].finished or len(finishing) > 1):
                            yield finishing[0].built()
                            finishing.popleft()
                        if cutter.ended:
                            break
                self._readers.discard(scribe)
                if draft.spans:
                    finishing.append(draft.finish())
                draft.wait_until_flushing()
                self._building.discard(scribe)
                if not self._building:
                    self.when_idle(lambda: all(each.finished for each in finishing))
                while finishing:
                    yield finishing[0].built()
                    finishing.popleft()
            finally:
                self._readers.discard(scribe)
                self._building.discard(scribe)
                scribe.shutdown(cancel_futures=True)
                for unfinished in *finishing, draft:
                    unfinished.abandon()


class _Draft(Generic[Key]):
    """A segment in the making. Only the `scribe` touches its files."""

    def __init__(
        self, builder: Builder, rules: Rules, scribe: ThreadPoolExecutor, is_read_back: bool
    ) -> None:
        self._builder, self._scribe = builder, scribe
        self._recipe = Recipe(builder.sizes.stretch, rules, SetTable(), is_read_back)
        self._writer: SegmentWriter | None = None
        self._batch: Batch | None = None
        self._writes: deque[Future[None]] = deque()
        self._failed = False
        self._blocks = self._size = 0
        self._span_start = 0, 0  # the blocks and bytes before the span that is being read
        self.spans: list[Span[Key]] = []

    @property
    def full(self) -> bool:
        return self._size >= self._builder.sizes.segment

    def take(self, key: Key, source: Cutter | Copier) -> bool:
        """Reads until the batch is full. Returns True at the end of a span: the source's end, or the segment's."""
        batch = self._batch = self._batch or self._builder.new_batch()
        blocks, size = len(batch.blocks), batch.text_size
        source.fill(batch)
        self._blocks += len(batch.blocks) - blocks
        self._size += batch.text_size - size
        if not source.ended or batch.size >= batch.capacity:
            self._submit()
        if not source.ended and not self.full:
            return False
        (first, before), self._span_start = self._span_start, (self._blocks, self._size)
        blocks, size = self._blocks - first, self._size - before
        self.spans.append(
            Span(key, first, blocks, size, 0, source.ends_in_newline, source.ended, source.error)
        )
        return True

    def _submit(self) -> None:
        if self._batch and self._batch.size:
            parts, self._batch = self._builder.submit(self._batch, self._recipe), None
            self._writes.append(self._scribe.submit(self._write, parts))
        while self._writes and (self._writes[0].done() or len(self._writes) > _MOST_UNWRITTEN):
            self._writes.popleft().result()

    def _write(self, parts: Future[list[Part]]) -> None:
        if not self._failed:
            self._failed = True
            self._writer = self._writer or SegmentWriter(
                self._builder.root, min(1 + self._builder.jobs // 8, 4), self._recipe.sets
            )
            for part in parts.result():
                self._writer.append(part)
            self._failed = False

    def _index_words(self) -> None:
        if self._writer and not self._failed:
            self._writer.index_words()

    def _seal(self) -> Built[Key]:
        for write in self._writes:
            write.result()
        if self._writer is None:
            return Built(None, self.spans)
        info, before = self._writer.finish(self._recipe.rules.version), self._writer.newlines
        spans = [
            Span(
                key, first, blocks, size, before[first + blocks] - before[first], ends_in_newline, last, error
            )
            for key, first, blocks, size, _, ends_in_newline, last, error in self.spans
        ]
        return Built(info, spans, before)

    def finish(self) -> Self:
        """Has the scribe complete it, while the caller reads on."""
        self._submit()
        self._writes.append(self._scribe.submit(self._index_words))
        self._batch, self._sealed = None, self._scribe.submit(self._seal)
        return self

    def wait_until_flushing(self) -> None:
        """Waits until all its batches are written and tantivy has all their words."""
        wait(self._writes)

    @property
    def finished(self) -> bool:
        return self._sealed.done()

    def built(self) -> Built[Key]:
        """Waits for it. From then on its files are the caller's."""
        built, self._writer = self._sealed.result(), None
        return built

    def abandon(self) -> None:
        if self._writer:
            self._writer.abandon()
