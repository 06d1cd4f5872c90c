"""A batch of blocks in one buffer, and the work that turns it into a part of a segment."""

import threading

import zstandard

from logsearch.kernels.engine import PADDING, Engine
from logsearch.store.checksum import digest
from logsearch.store.segment import Frame
from logsearch.store.segment_writer import Part

ZSTD_LEVEL = 1
_thread = threading.local()


class Batch:
    """Blocks lie end to end in `buffer[:size]`, which has the kernels' padding after `capacity`."""

    def __init__(self, buffer: bytearray | None, capacity: int) -> None:
        self.buffer = buffer or bytearray(capacity + PADDING)
        self.capacity = capacity
        self.reusable = True
        self.size = 0
        self.ends: list[int] = []
        self.frames: dict[int, Frame] = {}  # blocks that are compressed already, and not yet in the buffer

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            self.buffer.extend(bytes(capacity - self.capacity))
            self.capacity, self.reusable = capacity, False

    def add_block(self, end: int) -> None:
        self.ends.append(end)
        self.size = end

    def add_frame(self, frame: Frame) -> None:
        self.reserve(self.size + frame.size)
        self.frames[len(self.ends)] = frame
        self.add_block(self.size + frame.size)


def encode(batch: Batch, engine: Engine) -> Part:
    """Compresses the blocks and runs the kernels, which may overwrite the buffer."""
    if not hasattr(_thread, "compressor"):
        _thread.compressor = zstandard.ZstdCompressor(ZSTD_LEVEL)
    frames, sizes, digests = [], [], []
    view = memoryview(batch.buffer)
    for block, (start, end) in enumerate(zip([0, *batch.ends], batch.ends, strict=False)):
        text = view[start:end]
        if stored := batch.frames.get(block):
            text[:] = stored.text()
        frames.append(stored.data if stored else _thread.compressor.compress(text))
        digests.append(stored.digest if stored else digest(text))
        sizes.append(end - start)
    # Placeholder until the kernels land: no words and no tables.
    newlines = [batch.buffer.count(b"\n", a, b) for a, b in zip([0, *batch.ends], batch.ends, strict=False)]
    return Part(frames, sizes, digests, newlines, [""] * len(frames), [b"", b""])
