"""Fills batches with blocks: from a stream, which it cuts between records, or from texts that are cut already."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from logsearch.errors import SourceError
from logsearch.indexer.build.batch import Batch
from logsearch.kernels.runtime.engine import Buffer
from logsearch.kernels.text.layout import READ_LIMIT

if TYPE_CHECKING:
    from logsearch.kernels.parse.statements import Lines

_LONGEST_PARTS = 1 << 20
_HOLE = bytes(64 << 10)  # logrotate's copytruncate can leave gigabytes of NULs, so a batch may end in them


class Readable(Protocol):
    def readinto(self, buffer: memoryview, /) -> int | None: ...


class Blocks(NamedTuple):
    """Texts that are to be one block each, such as the blocks of an existing segment. None may be empty."""

    texts: Iterable[bytes]


class Cutter:
    """Reads a stream into batches, cutting blocks after a CR or LF so that no record is split."""

    def __init__(self, stream: Readable, block: int, longest: int, lines: "Lines") -> None:
        self._stream, self._block, self._longest, self._lines = stream, block, longest, lines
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
            batch.reserve(min(2 * batch.capacity, self._longest + self._block + 1))
        self._rest = bytes(batch.buffer[batch.size : filled])
        if batch.size > first:
            _, end, _ = batch.blocks[-1]
            self.ends_in_newline = batch.buffer[end - 1] == 10

    def _cut(self, batch: Batch, filled: int) -> bool:
        """Makes blocks of what has been read. Returns False at a record that is past the limit."""
        buffer, block, longest = batch.buffer, self._block, self._longest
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
        most = min(self._block + _LONGEST_PARTS, self._longest)
        while end - start < most and buffer[end - 1] == 10 and not (self.ended and end == filled):
            line = max(buffer.rfind(b"\n", start, end - 1) + 1, start)
            if end - line > READ_LIMIT or not self._lines.ends_in_part(buffer[line : end - 1]):
                break
            if not (after := buffer.find(b"\n", end, filled) + 1):
                return filled if self.ended else end if filled - start >= most else 0
            end = after
        return end


class Copier:
    """Puts blocks into batches as they are."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = iter(blocks.texts)
        self._next = next(self._blocks, None)
        self.ended = self.ends_in_newline = False
        self.error: str | None = None

    def fill(self, batch: Batch) -> None:
        while (text := self._next) and (not batch.size or batch.size + len(text) <= batch.capacity):
            batch.add_text(text)
            self._next = next(self._blocks, None)
        self.ended = self._next is None
