"""A stretch's stored parses, as the fields and points of its records; and what users' extractors found there."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from logsearch.kernels.parse.fields import Column, Fields
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.readings import Extracted, Readings
from logsearch.kernels.runtime import native
from logsearch.kernels.runtime.cpu import CpuLane, pointer
from logsearch.kernels.text.chars import LF
from logsearch.kernels.text.layout import NO, PADDING, READ_LIMIT, SIZE, TEMPLATE, VERDICT, YES
from logsearch.kernels.text.packed import Source, Streams, Unpacked, template_numbers
from logsearch.store.segment import Columns, Segment, Stretch, Unwrapped

if TYPE_CHECKING:
    from logsearch.kernels.pipeline import Encoded

_FEW = 4  # Where one record in so many is wanted, all are rebuilt as quickly as those alone.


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


def _rebuilt(unpacked: Unpacked, chosen: Column | None) -> tuple[Column, Column]:
    """The visible text of these rising records, or of all, and its offsets."""
    unpacked.read_numbers()
    which, size = np.frombuffer(unpacked.memory.view("which", 4 * unpacked.records), np.int32), unpacked.size
    if chosen is not None:
        which, templates = which[chosen], _templates(unpacked)
        size, templates[:, VERDICT] = int(templates[which, SIZE].sum()), NO
        templates[which, VERDICT] = YES
    # The whole text is filled here before anything sees it, so that `Readings.texts` needs no copy.
    text = np.frombuffer((bytes if chosen is None else bytearray)(size + PADDING), np.uint8)
    offsets = np.empty(len(which) + 1, np.int64)
    column = pointer(text), pointer(offsets)
    if chosen is None:
        unpacked.rebuild(*column)
    else:
        unpacked.rebuild_chosen(pointer(chosen), len(chosen), *column)
    unpacked.strip(*column, pointer(which), len(which))
    return text, offsets


def _templates(unpacked: Unpacked) -> Column:
    """Its table of templates, with a row for each."""
    cells = unpacked.memory.view("templates", 4 * TEMPLATE * unpacked.count)
    return np.frombuffer(cells, np.int32).reshape(-1, TEMPLATE)


def _fields(
    segment: Segment, source: Source, records: int, stored: bytes, fixed: list[str]
) -> tuple[Fields, Callable[[Column], tuple[Column, Column]]]:
    """The fields of these records, and a function that rebuilds some of them."""
    numbers = np.frombuffer(bytearray(stored), np.int32)  # writable, so that its address is quick to get
    odd, parses = numbers[1 : 1 + numbers[0]], numbers[1 + numbers[0] :]
    which = np.frombuffer(template_numbers(source, records, segment.workspace.memory), np.int32)
    odd_templates, starts = which[odd], np.empty(source.templates + len(odd), np.int32)
    which[odd] = np.arange(source.templates, len(starts))

    def find_parses(sizes: Column) -> int:
        """Given the size of the records that each is for."""
        arguments = pointer(parses), len(parses), pointer(sizes), len(sizes), len(fixed), pointer(starts)
        if (present := native.library(native.VALUES).find_parses(*arguments)) < 0:
            raise segment.damaged("tables")
        return present

    def visible(chosen: Column | None = None) -> tuple[Column, Column]:
        unpacked = Unpacked(source, records, segment.workspace.memory)  # of the thread that asks
        sizes = _templates(unpacked)[:, SIZE]
        find_parses(
            np.concatenate((sizes, sizes[odd_templates]))
        )  # before a kernel follows any into the text
        return _rebuilt(unpacked, chosen)

    present = find_parses(np.full(len(starts), READ_LIMIT, np.int32))
    return Fields(CpuLane(), parses, starts.take(which), cache(visible), fixed, present), visible


class StretchTables(Readings):
    """Flags, levels, counts of points and places come from the parses alone. Any other column needs the text."""

    def __init__(
        self, segment: Segment, blocks: range, stretch: Stretch, stream: Callable[[str], bytes]
    ) -> None:
        self.blocks, self.first_records = blocks, np.array(stretch.records, np.int64) - stretch.records[0]
        self._newlines = segment.blocks.newlines[blocks.stop] - segment.blocks.newlines[blocks.start]
        fixed, unwrapped, parses = decode_statements(stream("statements"))
        count = int(self.first_records[-1])
        records, self._text_of = _fields(segment, stretch.source, count, stream("parses"), fixed)
        statements = owners = None
        if unwrapped:
            owners = np.frombuffer(unwrapped.owners, np.int32)
            statements, _ = _fields(segment, unwrapped.source, len(owners), parses, fixed)
        super().__init__(records, statements, owners, _decode_extracted(stream("extracted")))

    def statements(self, grammar: Callable[[], Grammar]) -> Readings:
        return self

    def may_state(self, names: Iterable[str]) -> Column:
        if self._unwrapped or self._extracted:
            return np.ones(self.rows_before[-1], bool)
        return self._records.may_state(names)

    def excerpt(self, rows: Column) -> tuple[Columns, Column]:
        if self._unwrapped or self._extracted or _FEW * len(rows) > len(self._records):
            return self, rows
        return self._records.only(rows, cache(partial(self._text_of, rows))), np.arange(len(rows))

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
