"""Turns streams of log text into segments.

The caller's thread reads and cuts the text into blocks. A shared pool does the work on each batch of
blocks: the kernels and compression. Results are written in the order they were read.
"""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, Self, TypeVar

from logsearch.errors import SourceError
from logsearch.indexer.build.batch import Batch, encode
from logsearch.indexer.build.rules import Rules, rules_of
from logsearch.kernels.runtime.engine import Buffer, Engine
from logsearch.kernels.text.layout import READ_LIMIT
from logsearch.store.segment import SegmentInfo
from logsearch.store.segment_writer import Part, SegmentWriter

if TYPE_CHECKING:
    from logsearch.kernels.parse.statements import Lines

Key = TypeVar("Key")


class Sizes(NamedTuple):
    """In bytes of log text. Tests shrink them; no answer may depend on them."""

    block: int = 128 << 10
    batch: int = 8 << 20
    segment: int = 256 << 20
    longest_record: int = 256 << 20
    stretch: int = 2 << 20


SIZES = Sizes()
_LONGEST_PARTS = 1 << 20
_HOLE = bytes(64 << 10)  # logrotate's copytruncate can leave gigabytes of NULs, so a batch may end in them


class Readable(Protocol):
    def readinto(self, buffer: memoryview, /) -> int | None: ...


class Stored(NamedTuple):
    """Blocks of an existing segment, to be cut as they are."""

    blocks: Iterable[bytes]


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


class Built(NamedTuple, Generic[Key]):
    segment: SegmentInfo | None  # on the disk and flushed; None when the inputs held no text
    spans: list[Span[Key]]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
        progress: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.root, self.engine, self.jobs, self.progress = root, engine, jobs, progress
        self.sizes = sizes._replace(batch=engine.batch_size(sizes.batch, jobs))
        self._pool = ThreadPoolExecutor(jobs, "logsearch-batch")
        self._room = threading.Semaphore(jobs + 2)  # batches that wait for the pool or are in it
        self._spare: list[Buffer] = []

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

    def _encode(self, batch: Batch, rules: Rules) -> list[Part]:
        try:
            parts = encode(batch, self.engine, self.sizes.stretch, rules)
            self.progress(batch.text_size)
            return parts
        finally:
            self._room.release()

    def submit(self, batch: Batch, rules: Rules) -> Future[list[Part]]:
        self._room.acquire()
        return self._pool.submit(self._encode, batch, rules)

    def build(self, inputs: Iterable[tuple[Key, Readable | Stored]]) -> Iterator[Built[Key]]:
        """Reads each input to its end before asking for the next, and yields each complete segment.

        An OSError or SourceError from an input's `readinto` ends that input alone: what came before is
        kept, and its last span has the message. Any other error discards the unfinished segment.
        """
        draft: _Draft[Key] = _Draft(self)
        lines = _lines(draft.rules)
        try:
            for key, source in inputs:
                cutter = _Copier(source) if isinstance(source, Stored) else _Cutter(source, self.sizes, lines)
                while True:
                    draft.take(key, cutter)
                    if draft.full:
                        yield draft.finish()
                        draft = _Draft(self)
                    if cutter.ended:
                        break
            if draft.spans:
                yield draft.finish()
        finally:
            draft.abandon()


class _Cutter:
    """Reads a stream into batches, cutting blocks after a CR or LF so that no record is split."""

    def __init__(self, stream: Readable, sizes: Sizes, lines: "Lines") -> None:
        self._stream, self._sizes, self._lines = stream, sizes, lines
        self._rest = b""  # read, but not yet part of a block
        self.ended = self.ends_in_newline = False
        self.error: str | None = None

    def _read(self, batch: Batch, filled: int) -> int:
        try:
            with memoryview(batch.buffer) as view:
                while filled < batch.capacity and not self.ended:
                    count = self._stream.readinto(view[filled : batch.capacity]) or 0
                    self.ended = not count
                    filled += count
        except (OSError, SourceError) as error:
            self.ended, self.error = True, getattr(error, "strerror", None) or str(error)
        return filled

    def fill(self, batch: Batch) -> None:
        """Adds blocks until the batch is full or the stream ends."""
        first, filled = batch.size, batch.size + len(self._rest)
        batch.reserve(filled + 1)
        batch.buffer[batch.size : filled] = self._rest
        while True:
            filled = self._read(batch, filled)
            if not self._cut(batch, filled) or self.ended or batch.size:
                break
            batch.reserve(min(2 * batch.capacity, self._sizes.longest_record + self._sizes.block + 1))
        self._rest = bytes(batch.buffer[batch.size : filled])
        if batch.size > first:
            self.ends_in_newline = batch.buffer[batch.blocks[-1].end - 1] == 10

    def _cut(self, batch: Batch, filled: int) -> bool:
        """Makes blocks of what has been read. Returns False at a record that is past the limit."""
        buffer, block, longest = batch.buffer, self._sizes.block, self._sizes.longest_record
        while (start := batch.size) < filled:
            limit = start + block
            if limit >= filled and self.ended:
                end = filled
            elif limit > filled:
                break
            elif not (end := buffer.rfind(b"\n", start, limit) + 1 or buffer.rfind(b"\r", start, limit) + 1):
                end = buffer.find(b"\n", limit, filled) + 1
                end = buffer.find(b"\r", limit, end or filled) + 1 or end
                if (end - 1 if end else filled) - start > longest:
                    self.ended = True
                    self.error = f"a record is longer than the limit of {longest:,} bytes; stopped before it"
                    return False
                if (
                    not end
                    and not self.ended
                    and (start or buffer[max(filled - len(_HOLE), 0) : filled] != _HOLE)
                ):
                    break
            if not (end := self._past_parts(buffer, start, end or filled, filled)):
                break
            batch.add_block(end)
        return True

    def _past_parts(self, buffer: Buffer, start: int, end: int, filled: int) -> int:
        """A line that a runtime cut into parts stays in one block. 0 if its next part has yet to be read."""
        most = min(self._sizes.block + _LONGEST_PARTS, self._sizes.longest_record)
        while end - start < most and buffer[end - 1] == 10 and not (self.ended and end == filled):
            line = max(buffer.rfind(b"\n", start, end - 1) + 1, start)
            if end - line > READ_LIMIT or not self._lines.ends_in_part(buffer[line : end - 1]):
                break
            if not (after := buffer.find(b"\n", end, filled) + 1):
                return filled if self.ended else end if filled - start >= most else 0
            end = after
        return end


class _Copier:
    """Puts stored blocks into batches as they are."""

    def __init__(self, stored: Stored) -> None:
        self._blocks = iter(stored.blocks)
        self._next = next(self._blocks, None)
        self.ended = self.ends_in_newline = False
        self.error: str | None = None

    def fill(self, batch: Batch) -> None:
        while (text := self._next) and (not batch.size or batch.size + len(text) <= batch.capacity):
            batch.add_text(text)
            self._next = next(self._blocks, None)
        self.ended = self._next is None


class _Draft(Generic[Key]):
    """A segment in the making."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.rules = rules_of(builder.root)
        self._writer: SegmentWriter | None = None
        self._batch = builder.new_batch()
        self._pending: deque[Future[list[Part]]] = deque()
        self._blocks = self._size = 0
        self.spans: list[Span[Key]] = []

    @property
    def full(self) -> bool:
        return self._size >= self._builder.sizes.segment

    def take(self, key: Key, source: _Cutter | _Copier) -> None:
        """Adds a span of the source: all that is left of it, or as much as the segment holds."""
        first_block, first_size = self._blocks, self._size
        while not source.ended and not self.full:
            blocks, size = len(self._batch.blocks), self._batch.text_size
            source.fill(self._batch)
            self._blocks += len(self._batch.blocks) - blocks
            self._size += self._batch.text_size - size
            if not source.ended or self._batch.size >= self._batch.capacity:
                self._submit()
        blocks, size = self._blocks - first_block, self._size - first_size
        self.spans.append(
            Span(key, first_block, blocks, size, 0, source.ends_in_newline, source.ended, source.error)
        )

    def _submit(self) -> None:
        if self._batch.size:
            self._pending.append(self._builder.submit(self._batch, self.rules))
            self._batch = self._builder.new_batch()
        while self._pending and (self._pending[0].done() or len(self._pending) > 2 * self._builder.jobs + 2):
            self._write_next()

    def _write_next(self) -> None:
        self._writer = self._writer or SegmentWriter(self._builder.root, min(1 + self._builder.jobs // 8, 4))
        for part in self._pending.popleft().result():
            self._writer.append(part)

    def finish(self) -> Built[Key]:
        self._submit()
        while self._pending:
            self._write_next()
        if self._writer is None:
            return Built(None, self.spans)
        info, before = self._writer.finish(self.rules.version), self._writer.newlines
        self._writer = None
        spans = [
            span._replace(newlines=before[span.first_block + span.blocks] - before[span.first_block])
            for span in self.spans
        ]
        return Built(info, spans)

    def abandon(self) -> None:
        if self._writer:
            self._writer.abandon()
