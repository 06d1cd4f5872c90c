"""A stretch's stored parses, as the fields and points of its records; and what users' extractors found there."""

import json
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from logsearch.kernels.parse.fields import Column, Extracted, Fields
from logsearch.kernels.runtime import native
from logsearch.kernels.runtime.cpu import CpuLane, pointer
from logsearch.kernels.text.layout import FEED, PADDING, SIZE, TEMPLATE
from logsearch.kernels.text.packed import Source, Unpacked
from logsearch.store.segment import Segment, Stretch


def encode_extracted(found: Sequence[Extracted]) -> bytes:
    """A line of JSON that lists the groups, and then each one's rows as int32 and its values as float64."""
    if not found:
        return b""
    listed = json.dumps([[each.name, each.unit, len(each.rows), each.texts] for each in found])
    columns = ((each.rows.astype(np.int32), each.values.astype(np.float64)) for each in found)
    return b"".join([listed.encode(), b"\n", *(column.tobytes() for pair in columns for column in pair)])


def _decode_extracted(data: bytes) -> list[Extracted]:
    found, at = [], data.find(b"\n") + 1
    for name, unit, count, texts in json.loads(data[:at] or "[]"):
        rows, values = (
            np.frombuffer(data, np.int32, count, at),
            np.frombuffer(data, np.float64, count, at + 4 * count),
        )
        found.append(Extracted(name, unit, rows, values, texts))
        at += 12 * count
    return found


def _visible(segment: Segment, source: Source, records: int) -> tuple[Column, Column]:
    memory = segment.workspace.memory
    unpacked = Unpacked(source, records, memory)
    size = len(unpacked.rebuild())
    unpacked.strip()
    text, offsets = memory.view("text", size + PADDING), memory.view("offsets", 8 * (records + 1))
    return np.frombuffer(text, np.uint8).copy(), np.frombuffer(offsets, np.int64).copy()


class StretchTables(Fields):
    """Flags, levels and lines come from the parses alone. The text is rebuilt once another column is asked for."""

    def __init__(
        self, segment: Segment, blocks: range, stretch: Stretch, stored: bytes, extracted: bytes
    ) -> None:
        self.blocks, self.first_rows = blocks, np.array(stretch.records, np.int64) - stretch.records[0]
        records, memory = int(self.first_rows[-1]), segment.workspace.memory
        unpacked = Unpacked(stretch.source, records, memory)
        unpacked.read_numbers()
        which = np.frombuffer(memory.view("which", 4 * records), np.int32).astype(np.intp)
        templates = np.frombuffer(memory.view("templates", 4 * TEMPLATE * unpacked.count), np.int32)
        self._feeds, sizes = templates[FEED::TEMPLATE].astype(np.uint8)[which], templates[SIZE::TEMPLATE]
        numbers = np.frombuffer(stored, np.int32)
        odd, parses = numbers[1 : 1 + numbers[0]], numbers[1 + numbers[0] :]
        sizes = np.concatenate((sizes, sizes[which[odd]]))
        starts = np.empty(len(sizes), np.int32)
        present = native.library(native.VALUES).find_parses(
            pointer(parses), len(parses), pointer(sizes), len(sizes), pointer(starts)
        )
        if present < 0:
            raise segment.damaged("tables")
        which[odd] = np.arange(unpacked.count, len(sizes))
        column = cache(partial(_visible, segment, stretch.source, records))
        super().__init__(CpuLane(), parses, starts[which], column, present, _decode_extracted(extracted))

    def _read(self, name: str) -> Column:
        if name == "block":
            return np.repeat(np.arange(len(self.blocks), dtype=np.int32), np.diff(self.first_rows))
        if name == "line":
            before: Column = np.cumsum(self._feeds, dtype=np.int32) - self._feeds
            before -= np.repeat(before[self.first_rows[:-1]], np.diff(self.first_rows))
            return before
        return super()._read(name)
