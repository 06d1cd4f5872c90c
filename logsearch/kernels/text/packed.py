"""Reads one stretch with the routines of `rebuilding.py`, unpacking each stream only when it is needed."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from logsearch.errors import DamagedIndexError
from logsearch.kernels.runtime import native
from logsearch.kernels.text.layout import DIGIT_CHUNK, HIT, NO, PADDING, TEMPLATE, number_width

_PADDING = bytes(PADDING)


class Source(Protocol):
    """The streams of `layout.py`."""

    @property
    def templates(self) -> int: ...

    def stream(self, name: str) -> "bytes | memoryview":
        """ "firsts", "varies" or "numbers"."""

    def digit_chunks(self, chunks: Iterable[int]) -> "Iterable[bytes | memoryview]":
        """Each has a byte for every digit, or for every pair of digits."""

    def damaged(self) -> Exception: ...


class Streams(NamedTuple):
    """A `Source` that is not compressed."""

    firsts: bytes | memoryview
    varies: bytes | memoryview
    numbers: bytes | memoryview
    digits: bytes | memoryview
    templates: int

    @classmethod
    def plain(cls, text: bytes) -> "Streams":
        """Any text, with each record as a template of its own."""
        text = text if text.endswith((b"\n", b"\r")) else text + b"\n"
        return cls(text, b"", b"", b"", text.count(b"\n") + text.count(b"\r"))

    def stream(self, name: str) -> bytes | memoryview:
        data: bytes | memoryview = getattr(self, name)
        return data

    def digit_chunks(self, chunks: Iterable[int]) -> Iterable[bytes | memoryview]:
        return (self.digits[chunk * DIGIT_CHUNK : (chunk + 1) * DIGIT_CHUNK] for chunk in chunks)

    def damaged(self) -> Exception:
        return DamagedIndexError("the streams of a stretch do not fit one another")


class _Numbered:
    """A stretch in `memory`, which it has to itself, as far as it is known without any text."""

    def __init__(self, source: Source, records: int, memory: native.Memory) -> None:
        self.source, self.records, self.count, self.memory = source, records, source.templates, memory
        self.code, self._numbered = native.library(), b""
        self.templates = memory("templates", 4 * TEMPLATE * (self.count + 1))

    def _checked(self, result: int) -> int:
        if result < 0:
            raise self.source.damaged()
        return result

    def numbers(self) -> tuple[bytes, int]:
        """The stream, and its width."""
        width = number_width(self.records, self.count)
        self._numbered = self._numbered or b"".join(
            (self.source.stream("numbers") if width else b"", _PADDING)
        )
        self._checked(-abs(len(self._numbered) - PADDING - width * self.records))
        return self._numbered, width

    def read_numbers(self) -> None:
        self.which = self.memory("which", 4 * self.records)
        self.size = self._checked(
            self.code.read_numbers(*self.numbers(), self.records, self.templates, self.count, self.which)
        )


def template_numbers(source: Source, records: int, memory: native.Memory) -> memoryview:
    """Each record's, as int32 in `memory`."""
    memory.zeros("templates", 4 * TEMPLATE * (source.templates + 1))  # whose sizes are added up
    _Numbered(source, records, memory).read_numbers()
    return memory.view("which", 4 * records)


class Unpacked(_Numbered):
    """Its methods are steps, to be taken in order as far as needed."""

    def __init__(self, source: Source, records: int, memory: native.Memory) -> None:
        super().__init__(source, records, memory)
        self.firsts = b"".join((source.stream("firsts"), _PADDING))
        self.marked = self._checked(
            self.code.find_firsts(self.firsts, len(self.firsts) - PADDING, self.templates, self.count)
        )
        self.varies, self.digits = _PADDING, 0

    def pick_records(self, records: "array[int]", levels: bytes, level: int) -> "array[int]":
        """Fills `memory`'s "hits" by the templates' verdicts. Returns their count before each block."""
        self._checked(len(levels) - self.records if level else 0)
        before, hits = array("i", bytes(4 * len(records))), self.memory("hits", 4 * HIT * self.records)
        blocks = records.buffer_info()[0], len(records) - 1
        self._checked(
            self.code.pick_records(
                *self.numbers(),
                self.templates,
                self.count,
                *blocks,
                levels,
                level,
                before.buffer_info()[0],
                hits,
            )
        )
        return before

    def screen_points(self, parses: bytes, words: bytes, way: int) -> int:
        """Lowers the templates' verdicts as `screening.py` says. Returns how many may still match."""
        if any(parses[:4]):
            self.read_numbers()
        templates = self.firsts, self.templates, self.count, self.memory("which", 0), self.records
        wanted = words, len(words), way, self.memory("spare", len(self.firsts))
        return self._checked(self.code.screen_points(*templates, parses, len(parses) // 4, *wanted))

    def read_digits(self, least: int = 0) -> None:
        """Those of the templates whose verdict is `least` or more; all, by default."""
        if self.count == self.records:
            return
        self.varies = b"".join((self.source.stream("varies"), _PADDING))
        self._checked(8 * (len(self.varies) - PADDING) - (len(self.firsts) - PADDING))
        size = self.code.find_columns(self.varies, self.templates, self.count)
        if isinstance(self.source, Streams) and isinstance(
            self.source.digits, memoryview
        ):  # the kernels' own
            self._checked(-abs(len(self.source.digits) - size))
            self.digits = size and native.address(self.source.digits)
            return
        count = -(size // -DIGIT_CHUNK)
        chunks: Iterable[int] = range(count)
        if least:
            self.code.choose_chunks(self.templates, self.count, least, self.memory.zeros("chunks", count))
            chunks = [chunk for chunk, needed in enumerate(self.memory.view("chunks", count)) if needed]
        self.digits = self.memory("digits", size)
        digits, spread = self.memory.view("digits", size), self.code.holding_gil("spread_digits")
        for chunk, data in zip(chunks, self.source.digit_chunks(chunks), strict=True):
            start = chunk * DIGIT_CHUNK
            # Format 2 has a byte for each digit. So has a lone digit in a pair, but that ends in 15.
            if len(data) == (own := min(size - start, DIGIT_CHUNK)) and data[-1] & 15 != 15:
                digits[start : start + own] = data
            else:
                self._checked(-abs(len(data) - (own + 1) // 2))
                spread(bytes(data), self.digits + start, own)

    def rebuild(self, text: int, offsets: int) -> None:
        """After `read_numbers`. The addresses take `size` bytes and PADDING, and the records' int64 offsets."""
        self.read_digits()
        streams = self.firsts, self.varies, self.digits
        scratch = self.memory("seen", 4 * self.count), self.memory("starts", 8 * self.records)
        self.code.rebuild_text(
            *streams, self.templates, self.count, self.which, self.records, *scratch, text, offsets
        )

    def rebuild_chosen(self, chosen: int, count: int, text: int, offsets: int) -> None:
        """Likewise for so many records, whose rising int64 numbers are at `chosen`.

        Their templates must have a verdict other than NO.
        """
        self.read_digits(NO + 1)
        streams, seen = (self.firsts, self.varies, self.digits), self.memory.zeros("seen", 4 * self.count)
        self.code.rebuild_chosen(*streams, self.templates, self.which, chosen, count, seen, text, offsets)

    def strip(self, text: int, offsets: int, which: int, count: int) -> None:
        """Removes the escapes from so many rebuilt records, keeping their offsets. `which` has their templates."""
        spare = self.memory("spare", len(self.firsts))
        self.code.strip_text(text, offsets, self.templates, which, count, spare)


def rebuilt_blocks(unpacked: Unpacked, records: Sequence[int]) -> list[memoryview]:
    """Each block's text in its memory, with an LF if it has no line end. `records` count up to each, and the end."""
    memory, count = unpacked.memory, unpacked.records
    unpacked.read_numbers()
    unpacked.rebuild(memory("text", unpacked.size + PADDING), memory("offsets", 8 * (count + 1)))
    text, offsets = memory.view("text", unpacked.size), memory.view("offsets", 8 * (count + 1)).cast("q")
    return [text[start:end] for start, end in pairwise(offsets[each - records[0]] for each in records)]
