"""A batch of blocks in one buffer, and the work that turns it into parts of a segment."""

import threading
from itertools import pairwise
from typing import NamedTuple

import zstandard

from logsearch.errors import LogsearchError
from logsearch.indexer.extractors.file import Extractor
from logsearch.kernels.engine import PADDING, Engine, Lane
from logsearch.store.checksum import digest
from logsearch.store.number_filter import encode_filter
from logsearch.store.segment import Frame
from logsearch.store.segment_writer import Part

ZSTD_LEVEL = 1
_thread = threading.local()


class Block(NamedTuple):
    start: int
    end: int
    closed: bool  # by an LF after `end` that is not part of the text
    frame: Frame | None  # if it is compressed already; the text is then not yet in the buffer


class Batch:
    """Blocks lie end to end in `buffer[:size]`. The kernels need each to end in a CR or LF."""

    def __init__(self, buffer: bytearray | None, capacity: int) -> None:
        self.buffer = buffer or bytearray(capacity + 1 + PADDING)
        self.capacity = capacity
        self.reusable = True
        self.size = self.text_size = 0
        self.blocks: list[Block] = []

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            self.buffer.extend(bytes(capacity - self.capacity))
            self.capacity, self.reusable = capacity, False

    def add_block(self, end: int, frame: Frame | None = None) -> None:
        closed = frame is not None or self.buffer[end - 1] not in b"\r\n"
        if closed:
            self.buffer[end] = 10
        self.blocks.append(Block(self.size, end, closed, frame))
        self.text_size += end - self.size
        self.size = end + closed

    def add_frame(self, frame: Frame) -> None:
        self.reserve(self.size + frame.size)
        self.add_block(self.size + frame.size, frame)


def _compress(text: memoryview, block: Block) -> Frame:
    if block.frame:
        text[:] = block.frame.text()
        return block.frame
    if not hasattr(_thread, "compressor"):
        _thread.compressor = zstandard.ZstdCompressor(ZSTD_LEVEL)
    return Frame(_thread.compressor.compress(text), len(text), digest(text), "")


def _derive(
    lane: Lane, buffer: memoryview, blocks: list[Block], frames: list[Frame], own: list[Extractor], keep: bool
) -> list[Part]:
    # Imported here so that an update that finds nothing new loads neither NumPy nor pyarrow.
    from logsearch.kernels.pipeline import scan
    from logsearch.store.tables import encode_tables

    start = blocks[0].start
    ends = [block.end + block.closed - start for block in blocks]
    try:
        text = lane.upload(buffer[start : start + ends[-1] + PADDING], keep)
        scanned = scan(lane, text, ends)
        fields = scanned.fields.downloaded(lane)
        if own:
            from logsearch.indexer.extractors.running import extended

            fields = extended(fields, own, lane, text, scanned.offsets)
        spelled, numbers = lane.download(scanned.words).data, lane.download(scanned.numbers).data
        summary = int.from_bytes(lane.download(scanned.summary).data, "little")
    except MemoryError as error:  # CuPy's OutOfMemoryError is one
        if len(blocks) == 1:
            raise LogsearchError(f"out of memory on a block of {ends[0]:,} bytes: {error}") from None
        scanned = None
    if scanned is None:
        lane.release()
        half = len(blocks) // 2
        halves = slice(half), slice(half, None)
        return [part for s in halves for part in _derive(lane, buffer, blocks[s], frames[s], own, True)]
    words = [str(spelled[a:b], "utf-8", "ignore") for a, b in pairwise([0, *scanned.word_ends.tolist()])]
    newlines = [count - block.closed for count, block in zip(scanned.newlines.tolist(), blocks, strict=True)]
    strings = [string.decode(errors="replace") for string in fields.strings]
    tables = encode_tables(fields.table, fields.keys, fields.units, fields.values, strings)
    return [Part(frames, newlines, words, [*tables, encode_filter(numbers)], summary)]


def encode(batch: Batch, engine: Engine, own: list[Extractor]) -> list[Part]:
    """Compresses the blocks and runs the kernels, which may overwrite the buffer.

    The result is one part, or more when the whole batch does not fit the engine's memory.
    """
    buffer = memoryview(batch.buffer)
    frames = [_compress(buffer[block.start : block.end], block) for block in batch.blocks]
    with engine.lane() as lane:
        return _derive(lane, buffer, batch.blocks, frames, own, False)
