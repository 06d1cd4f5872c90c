"""Reads one immutable segment: a folder of compressed text blocks and what was derived from them.

`text` is the archive itself. `blocks`, `tables`, `parts`, `summary` and `words/` can be rebuilt from it.
"""

import os
import threading
from array import array
from bisect import bisect_right
from functools import cached_property
from io import FileIO
from typing import Any, NamedTuple

import zstandard

from logsearch.errors import DamagedIndexError
from logsearch.store.checksum import digest, file_digest

TABLES = ("records", "metrics", "numbers")
_thread = threading.local()


class SegmentInfo(NamedTuple):
    """A segment's row in the catalog."""

    name: str
    blocks: int
    size: int  # bytes of log text
    extractors: str  # what built the derived parts
    manifest: dict[str, list[int]]  # path in the segment: [size, checksum, mtime in ns]


class Frame(NamedTuple):
    """A block as stored."""

    data: bytes
    size: int  # of the text
    digest: int  # of the text
    origin: str  # for messages

    def text(self) -> bytes:
        if not hasattr(_thread, "decompressor"):
            _thread.decompressor = zstandard.ZstdDecompressor()
        try:
            # The size is checked first, so that a damaged header cannot ask for terabytes.
            if zstandard.frame_content_size(self.data) == self.size:
                text: bytes = _thread.decompressor.decompress(self.data)
                if digest(text) == self.digest:
                    return text
        except zstandard.ZstdError:
            pass
        raise DamagedIndexError(f"stored text in {self.origin} is damaged; `logsearch verify` says whose")


class BlockTable(NamedTuple):
    """Running totals before each block, with one more entry for the end, and each block's checksum."""

    stored: "array[int]"
    size: "array[int]"
    newlines: "array[int]"
    digest: "array[int]"


def segment_path(root: str, name: str) -> str:
    return os.path.join(root, "segments", name)


class _Reader(FileIO):
    """A file that closes quietly with its segment, which several threads may be the last to use."""

    def __del__(self) -> None:
        self.close()


class Segment:
    def __init__(self, root: str, info: SegmentInfo) -> None:
        self.info = info
        self.path = segment_path(root, info.name)
        self._files: dict[str, _Reader] = {}
        self.searcher: Any = None  # tantivy's, once the word index has been checked and opened

    def _damaged(self, name: str) -> DamagedIndexError:
        advice = "`logsearch verify` says whose" if name == "text" else "`logsearch reindex` mends it"
        return DamagedIndexError(f"{self.path}/{name} is damaged or missing; {advice}")

    def _read(self, name: str, start: int, end: int) -> bytes:
        try:
            file = self._files.get(name) or self._files.setdefault(name, _Reader(f"{self.path}/{name}"))
        except FileNotFoundError:
            raise self._damaged(name) from None
        return os.pread(file.fileno(), end - start, start)

    def _numbers(self, name: str) -> "array[int]":
        size, checksum, _ = self.info.manifest[name]
        data = self._read(name, 0, size)
        if digest(data) != checksum:
            raise self._damaged(name)
        return array("Q", data)

    def intact(self, name: str) -> bool:
        """Whether one file of the manifest is there and has its checksum."""
        try:
            return file_digest(f"{self.path}/{name}") == self.info.manifest[name][1]
        except FileNotFoundError:
            return False

    @cached_property
    def blocks(self) -> BlockTable:
        try:
            rows = self._numbers("blocks")
        except DamagedIndexError:
            rows = self._recounted()
        return BlockTable._make(rows[column::4] for column in range(4))

    def _recounted(self) -> "array[int]":
        """The rows of `blocks`, from the frames of `text`. One bad bit there must not cost all the text."""
        if not self.intact("text"):
            raise self._damaged("text")
        rows, stored, size, newlines = array("Q"), 0, 0, 0
        for _ in range(self.info.blocks):
            decoder, end, text = zstandard.ZstdDecompressor().decompressobj(), stored, bytearray()
            while not decoder.eof and (data := self._read("text", end, end + (64 << 10))):
                text += decoder.decompress(data)
                end += len(data)
            rows.extend((stored, size, newlines, digest(text)))
            stored, size, newlines = (
                end - len(decoder.unused_data),
                size + len(text),
                newlines + text.count(10),
            )
        rows.extend((stored, size, newlines, 0))
        return rows

    def frame(self, block: int) -> Frame:
        stored, size, _, checksum = self.blocks
        data = self._read("text", stored[block], stored[block + 1])
        return Frame(data, size[block + 1] - size[block], checksum[block], self.path)

    def text(self, block: int) -> bytes:
        return self.frame(block).text()

    @cached_property
    def _parts(self) -> "array[int]":
        """Per part: its first block, then the start, end and checksum of each of its tables."""
        return self._numbers("parts")

    @cached_property
    def _part_starts(self) -> "array[int]":
        return self._parts[:: 1 + 3 * len(TABLES)]

    def part_of(self, block: int) -> int:
        """The part whose tables describe this block."""
        return bisect_right(self._part_starts, block) - 1

    def part_blocks(self, part: int) -> range:
        starts = self._part_starts
        return range(starts[part], starts[part + 1] if part + 1 < len(starts) else self.info.blocks)

    def table(self, part: int, table: str) -> bytes:
        """One table of one part: a whole Parquet file, or the filter of numbers."""
        at = part * (1 + 3 * len(TABLES)) + 1 + 3 * TABLES.index(table)
        start, end, checksum = self._parts[at : at + 3]
        data = self._read("tables", start, end)
        if digest(data) != checksum:
            raise self._damaged("tables")
        return data
