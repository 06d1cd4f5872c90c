"""A stretch's stored parses, as the fields and points of its records; and what users' extractors found there."""

import json
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from logsearch.kernels.parse.fields import Column, Fields
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.readings import Extracted, Readings
from logsearch.kernels.runtime import native
from logsearch.kernels.runtime.cpu import CpuLane, pointer
from logsearch.kernels.text.chars import LF
from logsearch.kernels.text.layout import PADDING, READ_LIMIT, SIZE, TEMPLATE
from logsearch.kernels.text.packed import Source, Streams, Unpacked, template_numbers
from logsearch.store.segment import Segment, Stretch, Unwrapped

if TYPE_CHECKING:
    from logsearch.kernels.pipeline import Encoded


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
        rows = np.frombuffer(data, np.int32, count, at)
        values = np.frombuffer(data, np.float64, count, at + 4 * count)
        found.append(Extracted(name, unit, rows, values, texts))
        at += 12 * count
    return found


@lru_cache(4)
def _strings_alone(fixed: tuple[str, ...]) -> bytes:
    return json.dumps([fixed]).encode() + b"\n"


def encode_statements(
    fixed: Sequence[str], owners: Column | None = None, unwrapped: "Encoded | None" = None
) -> bytes:
    """A line of JSON with the grammar's strings. Unwrapped statements add their count of templates and the sizes of
    what then follows: their owners as int32, their four streams and their parses."""
    if unwrapped is None or owners is None:
        return _strings_alone(tuple(fixed))
    parts = [owners.astype(np.int32).tobytes(), *map(bytes, unwrapped.streams[:4]), unwrapped.parses]
    return b"".join(
        [json.dumps([fixed, unwrapped.streams.templates, *map(len, parts)]).encode(), b"\n", *parts]
    )


def decode_statements(frame: bytes) -> tuple[list[str], Unwrapped | None, bytes]:
    """Last come the parses of those that were unwrapped."""
    head, _, rest = frame.partition(b"\n")
    fixed, *counts = json.loads(head)
    if not counts:
        return fixed, None, b""
    owners, firsts, varies, numbers, digits, parses = (
        rest[start:end] for start, end in pairwise(accumulate(counts[1:], initial=0))
    )
    source = Streams(firsts, varies, numbers, digits, counts[0])
    return fixed, Unwrapped(source, memoryview(owners).cast("i")), parses


def _fields(segment: Segment, source: Source, records: int, stored: bytes, fixed: list[str]) -> Fields:
    numbers = np.frombuffer(stored, np.int32)
    odd, parses = numbers[1 : 1 + numbers[0]], numbers[1 + numbers[0] :]
    which = np.frombuffer(template_numbers(source, records, segment.workspace.memory), np.int32).astype(
        np.intp
    )
    odd_templates, starts = which[odd], np.empty(source.templates + len(odd), np.int32)
    which[odd] = np.arange(source.templates, len(starts))

    def find_parses(sizes: Column) -> int:
        """Given the size of the records that each is for."""
        arguments = pointer(parses), len(parses), pointer(sizes), len(sizes), len(fixed), pointer(starts)
        if (present := native.library(native.VALUES).find_parses(*arguments)) < 0:
            raise segment.damaged("tables")
        return present

    @cache
    def visible() -> tuple[Column, Column]:
        memory = segment.workspace.memory  # of the thread that asks
        unpacked = Unpacked(source, records, memory)
        sizes = np.frombuffer(memory.view("templates", 4 * TEMPLATE * unpacked.count), np.int32)[
            SIZE::TEMPLATE
        ]
        find_parses(
            np.concatenate((sizes, sizes[odd_templates]))
        )  # before a kernel follows any into the text
        unpacked.read_numbers()
        # Filled here before anything sees it, so that `Readings.texts` needs no copy.
        text, offsets = (
            np.frombuffer(bytes(unpacked.size + PADDING), np.uint8),
            np.empty(records + 1, np.int64),
        )
        unpacked.rebuild(*(column := (pointer(text), pointer(offsets))))
        unpacked.strip(*column)
        return text, offsets

    present = find_parses(np.full(len(starts), READ_LIMIT, np.int32))
    return Fields(CpuLane(), parses, starts[which], visible, fixed, present)


class StretchTables(Readings):
    """Flags, levels, counts of points and places come from the parses alone. Any other column needs the text."""

    def __init__(
        self, segment: Segment, blocks: range, stretch: Stretch, stream: Callable[[str], bytes]
    ) -> None:
        self.blocks, self.first_records = blocks, np.array(stretch.records, np.int64) - stretch.records[0]
        self._newlines = segment.blocks.newlines[blocks.stop] - segment.blocks.newlines[blocks.start]
        fixed, unwrapped, parses = decode_statements(stream("statements"))
        records = _fields(segment, stretch.source, int(self.first_records[-1]), stream("parses"), fixed)
        statements = owners = None
        if unwrapped:
            owners = np.frombuffer(unwrapped.owners, np.int32)
            statements = _fields(segment, unwrapped.source, len(owners), parses, fixed)
        super().__init__(records, statements, owners, _decode_extracted(stream("extracted")))

    def statements(self, grammar: Callable[[], Grammar]) -> Readings:
        return self

    @cached_property
    def first_times(self) -> Sequence[Column]:
        if self._unwrapped or "minute" in self._columns:
            return self["minute"], self["micros"]
        return self._records.first_times(self.first_records)

    def _lines_before(self) -> Column:
        """Each record. The text need tell only if some do not end in an LF."""
        if self._newlines == len(self._records):
            return np.arange(self._newlines, dtype=np.int32)
        text, offsets = self._records.column()
        feeds = text[offsets[1:] - 1] == LF
        before: Column = np.cumsum(feeds, dtype=np.int32) - feeds
        return before

    def _read(self, name: str) -> Column:
        counts = np.diff(self.first_records)
        if name == "block":
            return self.by_row(np.repeat(np.arange(len(self.blocks), dtype=np.int32), counts))
        if name == "line":
            before = self._lines_before()
            return self.by_row(before - np.repeat(before[self.first_records[:-1]], counts))
        return super()._read(name)
