"""Reads a segment of format 1, which `reindex` converts. Nothing else knows of that format.

Each block is a zstd frame and a stretch of its own. Blocks share Parquet tables and a filter in *parts*.
"""

import json
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import zstandard

from logsearch import columns
from logsearch.store.checksum import digest
from logsearch.store.frames import count_chunks, unpack, unpack_chunk
from logsearch.store.segment import Segment, Stretch, Tables
from logsearch.words import ESCAPE, number_slot

if TYPE_CHECKING:
    from logsearch.kernels.parse.fields import Column
    from logsearch.kernels.parse.grammar import Grammar
    from logsearch.kernels.parse.readings import Readings

_RECORDS, _METRICS, _FILTER = range(3)
_PART = 10  # uint64s: a part's first block, and the start, end and checksum of each of those
_CHUNK_SLOTS = 1024


class BlockSegment(Segment):
    WALK_COST = 1 / 30

    def _recounted(self) -> "array[int]":
        if not self.intact("text"):
            raise self.damaged("text")
        rows, stored, size, newlines = array("Q"), 0, 0, 0
        for _ in range(self.info.blocks):
            decoder, end, text = zstandard.ZstdDecompressor().decompressobj(), stored, bytearray()
            while not decoder.eof and (data := self.read("text", end, end + (64 << 10))):
                text += decoder.decompress(data)
                end += len(data)
            rows.extend((stored, size, newlines, digest(text)))
            stored = end - len(decoder.unused_data)
            size, newlines = size + len(text), newlines + text.count(10)
        rows.extend((stored, size, newlines, 0))
        return rows

    @property
    def first_blocks(self) -> Sequence[int]:
        return range(self.info.blocks + 1)

    def places(self, number: int) -> Sequence[tuple[str, int, int]]:
        start, end = self.blocks.start[number : number + 2]
        if not self.blocks.digest[number]:  # an outline, which does not tell
            start, end = 0, self.info.manifest["text"][0]
        return [("text", start, end)]

    def text(self, block: int) -> bytes:
        stored, sizes, _, checksums = self.blocks
        frame = self.read("text", stored[block], stored[block + 1])
        try:
            # The size is checked first, so that a damaged header cannot ask for terabytes.
            if zstandard.frame_content_size(frame) == sizes[block + 1] - sizes[block]:
                if digest(text := unpack(frame)) == checksums[block]:
                    return text
        except zstandard.ZstdError:
            pass
        raise self.damaged("text")

    def stretch(self, number: int) -> Stretch:
        from logsearch.kernels.text.packed import Streams

        def levels() -> bytes:
            key = self.path, self._part_of(number)
            tables = self.workspace.kept.get(key) or self.workspace.kept.put(
                key, self.tables(number), 8 << 20
            )
            start = tables.first_records[tables.blocks.index(number)]
            own = (tables["level"][start : start + source.templates] + 1).astype("uint8")
            return bytes(own).ljust(source.templates, b"\0")

        source = Streams.plain(self.text(number))
        return Stretch(source, array("Q", (0, source.templates)), levels)

    @cached_property
    def _parts(self) -> "array[int]":
        return self._numbers("parts")

    @cached_property
    def _part_starts(self) -> list[int]:
        return [*self._parts[::_PART], self.info.blocks]

    def _part_of(self, block: int) -> int:
        return bisect_right(self._part_starts, block) - 1

    def table(self, block: int, which: int) -> bytes:
        at = self._part_of(block) * _PART + 1 + 3 * which
        return self.read("tables", *self._parts[at : at + 3])

    def table_blocks(self, block: int) -> range:
        part = self._part_of(block)
        return range(*self._part_starts[part : part + 2])

    def with_number(self, digits: str, among: Sequence[int]) -> list[int]:
        """A number's hash picks a slot of 64 bits, and each bit stands for an equal share of the part's blocks."""
        found = []
        for blocks, group in groupby(among, self.table_blocks):
            stored = self.table(blocks[0], _FILTER)
            chunk, slot = divmod(number_slot(digits, count_chunks(stored) * _CHUNK_SLOTS), _CHUNK_SLOTS)
            bits = int.from_bytes(unpack_chunk(stored, chunk)[8 * slot : 8 * slot + 8], "little")
            found += [block for block in group if bits >> 64 * blocks.index(block) // len(blocks) & 1]
        return found

    def passing(self, among: Sequence[int], level: int) -> Sequence[int]:
        if not level:
            return among
        found = []
        for blocks, group in groupby(among, self.table_blocks):
            tables = self.tables(blocks[0])
            having = set(tables["block"][tables["level"] + 1 >= level].tolist())
            found += [block for block in group if block - blocks.start in having]
        return found

    def tables(self, block: int) -> Tables:
        return _ParquetTables(self, self.table_blocks(block))


class _ParquetTables:
    """Text is an index into one list of strings in the metadata. A column that is absent throughout is left out."""

    def __init__(self, segment: BlockSegment, blocks: range) -> None:
        import numpy as np
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.blocks = blocks
        self._open = cache(lambda which: pq.ParquetFile(pa.BufferReader(segment.table(blocks[0], which))))
        self._present = set(self._open(_RECORDS).schema.names)
        self._columns: dict[str, Column] = {}
        self.first_records = self["block"].searchsorted(range(len(blocks) + 1))
        self.rows_before = np.arange(self.first_records[-1] + 1)
        self._segment = segment

    def statements(self, grammar: "Callable[[], Grammar]") -> "Readings":
        """The tables do not say where messages start, so their text is parsed now."""
        from logsearch.kernels.loose import read_text

        texts = []
        for number, block in enumerate(self.blocks):
            lost = b"\n" * int(self.first_records[number + 1] - self.first_records[number])
            text = self._segment.spared_text(block) or lost
            texts.append(text if text.endswith((b"\n", b"\r")) else text + b"\n")
        return read_text(re.sub(ESCAPE, b"", b"".join(texts)), grammar())

    def _zoneless(self) -> "Column":
        """The tables do not say which stamps stated a zone, so that too is read from the text."""
        import numpy as np

        from logsearch.formats.compiling import compile_formats
        from logsearch.formats.files import built_in

        said = self.statements(lambda: compile_formats(built_in()))
        micros = said["micros"][said.rows_before[:-1]]
        return np.where((micros >= 0) & (micros < columns.ZONELESS), 0, columns.ZONELESS).astype(np.int32)

    @cached_property
    def _strings(self) -> list[str]:
        return list(json.loads(self._open(_RECORDS).metadata.metadata[b"strings"]))

    def strings(self, name: str) -> list[str]:
        return self._strings

    def may_state(self, names: Iterable[str]) -> "Column":
        return self.rows_before[1:] > 0  # every row

    def excerpt(self, rows: "Column") -> "tuple[_ParquetTables, Column]":
        return self, rows

    def has(self, name: str) -> bool:
        return name in self._present

    def fields_in(self, rows: "Column") -> set[str]:
        return set(self._present)

    def __getitem__(self, name: str) -> "Column":
        import numpy as np

        if name in columns.NAMES and not self.has(name):
            return np.broadcast_to(np.int32(columns.ABSENT), len(self["block"]))
        if name not in self._columns:
            file = self._open(_RECORDS if name in columns.NAMES else _METRICS)
            read = file.read([name], use_threads=False).column(0).combine_chunks()
            dtype = np.float64 if name == "value" else np.int32
            self._columns[name] = np.frombuffer(read.buffers()[1] or b"", dtype, len(read))
            if name == "micros":
                self._columns[name] = self._columns[name] | self._zoneless()
        return self._columns[name]
