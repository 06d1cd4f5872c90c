"""A segment of format 2 or 3, whose text is stored by template. `docs/format.md` describes its files."""

import contextlib
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

from logsearch.errors import DamagedIndexError, DamagedTextError
from logsearch.store.checksum import digest
from logsearch.store.frames import sparse_byte, unpack, unpack_chunk
from logsearch.store.segment import LOST, Segment, Stretch, Tables, Unwrapped
from logsearch.words import filter_size, number_slot

FRAMES = {
    **dict.fromkeys(("firsts", "varies", "numbers", "digits"), "text"),
    **dict.fromkeys(("parses", "levels", "filter", "statements", "extracted"), "tables"),
}
"""What is stored of a stretch, and in which file."""

HEADER = struct.Struct("<10Q")
"""Before a stretch in `text`: its counts of blocks and templates, and each stream's stored size and checksum."""
BLOCK = struct.Struct("<3IQ")
"""After that, for each block: its records, bytes and LFs, and the checksum of its original bytes."""

# A stretch's row of uint64 in `stretches`. The start, end and checksum of each of FRAMES follow.
_FIRST_BLOCK, _TEMPLATES, _EARLIEST, _LATEST, _WORST, _FRAMES = range(6)
_ROW = _FRAMES + 3 * len(FRAMES)
_ANY_TIME_AND_LEVEL = 0, 1 << 62, 255
_PLACES = {name: _FRAMES + 3 * number for number, name in enumerate(FRAMES)}


class StoredStreams:
    """One stretch's frames, as a `packed.Source`."""

    def __init__(self, segment: Segment, row: "array[int]") -> None:
        self._segment, self._row, self.templates = segment, row, row[_TEMPLATES]
        self._stored: dict[str, bytes] = {}

    def stored(self, name: str) -> bytes:
        """A frame, which is read and checked once."""
        if name not in self._stored:
            self._stored[name] = self._segment.read(
                FRAMES[name], *self._row[_PLACES[name] : _PLACES[name] + 3]
            )
        return self._stored[name]

    def stream(self, name: str) -> bytes:
        stored = self.stored(name)
        return stored and unpack(stored)

    def digit_chunks(self, chunks: Iterable[int]) -> Iterator[bytes]:
        return (unpack_chunk(self.stored("digits"), chunk) for chunk in chunks)

    def damaged(self) -> Exception:
        return self._segment.damaged("text")


class TemplateSegment(Segment):
    @cached_property
    def _rows(self) -> "array[int]":
        with contextlib.suppress(DamagedIndexError):
            return self._numbers("stretches")
        try:
            return self._from_headers()[1]
        except DamagedIndexError:  # so all of it is one stretch, which fails its checksum
            self._outlined = True
            row = array("Q", (0, 0, *_ANY_TIME_AND_LEVEL, 0, size := self.info.manifest["text"][0], 0))
            return row + array("Q", (size, size, 0) * 3 + (0, 0, 0) * (len(FRAMES) - 4))

    def _recounted(self) -> "array[int]":
        return self._from_headers()[0]

    def _from_headers(self) -> "tuple[array[int], array[int]]":
        """`blocks` and `stretches` from the headers in `text`. What lies in `tables` stays lost."""
        blocks, rows, totals, at = array("Q"), array("Q"), [0, 0, 0], 0
        end = self.info.manifest["text"][0]

        def exactly(start: int, size: int) -> bytes:
            if start + size > end or len(data := self.read("text", start, start + size)) < size:
                raise self.damaged("text")
            return data

        while at < end:
            count, templates, *streams = HEADER.unpack(exactly(at, HEADER.size))
            if at + sum(streams[::2]) > end or templates > self.info.size:
                raise self.damaged("text")
            rows.extend((len(blocks) // 4, templates, *_ANY_TIME_AND_LEVEL))
            at += HEADER.size + count * BLOCK.size
            for *sizes, checksum in BLOCK.iter_unpack(exactly(at - count * BLOCK.size, count * BLOCK.size)):
                blocks.extend((*totals, checksum))
                totals = [total + size for total, size in zip(totals, sizes, strict=True)]
            for size, checksum in zip(streams[::2], streams[1::2], strict=True):
                rows.extend((at, at + size, checksum))
                at += size
            rows.extend([0] * (-len(rows) % _ROW))
        if (len(blocks) // 4, totals[1]) != (self.info.blocks, self.info.size):
            raise self.damaged("text")
        blocks.extend((*totals, 0))
        return blocks, rows

    @cached_property
    def first_blocks(self) -> Sequence[int]:
        return [*self._rows[_FIRST_BLOCK::_ROW], self.info.blocks]

    def streams(self, number: int) -> StoredStreams:
        return StoredStreams(self, self._rows[number * _ROW : (number + 1) * _ROW])

    def places(self, number: int) -> Sequence[tuple[str, int, int]]:
        row = self._rows[number * _ROW : (number + 1) * _ROW]
        ends = ("text", "firsts", "digits"), ("tables", "parses", "extracted")
        return [(name, row[_PLACES[first]], row[_PLACES[last] + 1]) for name, first, last in ends]

    def stretch(self, number: int) -> Stretch:
        if self.info.extractors == LOST:
            raise self.damaged("text")
        streams, (first, end) = self.streams(number), self.first_blocks[number : number + 2]
        levels, parses = (partial(streams.stream, name) for name in ("levels", "parses"))
        return Stretch(streams, self.blocks.start[first : end + 1], levels, parses)

    def _rebuilt(self, number: int) -> dict[int, memoryview]:
        """A stretch's blocks, checked. They are good until this thread's next reading."""
        from logsearch.kernels.text.packed import Unpacked, rebuilt_blocks

        (source, records, *_), (_, sizes, _, checksums) = self.stretch(number), self.blocks
        unpacked = Unpacked(source, records[-1] - records[0], self.workspace.memory)
        texts = enumerate(rebuilt_blocks(unpacked, records), self.first_blocks[number])
        blocks = {block: text[: sizes[block + 1] - sizes[block]] for block, text in texts}
        if any(digest(text) != checksums[block] for block, text in blocks.items()):
            raise self.damaged("text")
        return blocks

    def check_text(self) -> None:
        """Raises unless every block comes back with its original checksum."""
        for number in range(len(self.first_blocks) - 1):
            self._rebuilt(number)

    def text(self, block: int) -> bytes:
        number, kept = self.stretch_of(block), self.workspace.kept
        if (texts := kept.get((self.path, number))) is None:
            texts = {each: bytes(text) for each, text in self._rebuilt(number).items()}
            kept.put((self.path, number), texts, sum(map(len, texts.values())) + 1000)
        return bytes(texts[block])

    def with_number(self, digits: str, among: Sequence[int]) -> list[int]:
        def has(number: int) -> bool:
            first, end = (self.blocks.size[block] for block in self.first_blocks[number : number + 2])
            place, bit = divmod(number_slot(digits, 8 * filter_size(end - first)), 8)
            return bool(sparse_byte(self.streams(number).stored("filter"), place) >> bit & 1)

        return list(filter(has, among))

    def passing(self, among: Sequence[int], level: int) -> Sequence[int]:
        return [n for n in among if self._rows[n * _ROW + _WORST] >= level] if level else among

    def minutes(self, block: int) -> range:
        row = (bisect_right(self.first_blocks, block) - 1) * _ROW
        return range(self._rows[row + _EARLIEST], min(self._rows[row + _LATEST], 1 << 31) + 1)

    def table_blocks(self, block: int) -> range:
        after = bisect_right(self.first_blocks, block)
        return range(self.first_blocks[after - 1], self.first_blocks[after])

    def unwrapped(self, number: int) -> Unwrapped | None:
        from logsearch.store.parses import decode_statements

        return decode_statements(self.streams(number).stream("statements"))[1]

    def tables(self, block: int) -> Tables:
        from logsearch.store.parses import StretchTables

        number, blocks = self.stretch_of(block), self.table_blocks(block)
        try:  # now, since columns read the text whenever they need it
            stretch, streams = self.stretch(number), self.streams(number)
            for name in list(FRAMES)[:4]:
                streams.stored(name)
        except DamagedTextError:
            from logsearch.store.blank_tables import BlankTables

            self.lose(blocks)
            return BlankTables(self, blocks)
        return StretchTables(self, blocks, stretch, streams.stream)
