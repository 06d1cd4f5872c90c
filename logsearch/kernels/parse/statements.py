"""Runs `unwrapping.py` on the records that the parser has flagged as wrapped. This is the host's work."""

from typing import NamedTuple

import numpy as np

from logsearch.kernels.parse import unwrapping
from logsearch.kernels.parse.codes import NUMBER_SIGN
from logsearch.kernels.parse.fields import Column
from logsearch.kernels.parse.grammar import MOST_PREFIXES, PREFIXES, Grammar
from logsearch.kernels.parse.row import CELLS, MOST_GUARDS
from logsearch.kernels.runtime import native
from logsearch.kernels.runtime.cpu import pointer
from logsearch.kernels.text.chars import BACKSLASH, LF
from logsearch.kernels.text.layout import PADDING

_MOST_LAYERS = 4


class Unwrapped(NamedTuple):
    """A strings column of statements, with PADDING, and the record that owns each."""

    text: Column
    offsets: Column
    owners: Column


class Lines:
    """Asks the grammar about single lines. It is for one thread."""

    def __init__(self, grammar: Grammar) -> None:
        self._code = native.library(native.PARSING)
        self._ends_in_part = self._code.holding_gil("ends_in_part")
        self._grammar = grammar  # keeps the memory at `tables` alive
        self._scratch = np.zeros(CELLS, np.int32), np.zeros(MOST_GUARDS, np.int64)
        self.tables, self.row = native.address(grammar.tables), tuple(map(pointer, self._scratch))

    def ends_in_part(self, line: bytes | bytearray) -> bool:
        """Whether its message goes on in the next line."""
        return bool(self._ends_in_part(bytes(line) + bytes(PADDING), len(line), self.tables, *self.row))

    def formats(self, line: bytes, kind: int = PREFIXES) -> list[int]:
        """The numbers of those whose prefixes it has, or whose measures."""
        found = np.zeros(MOST_PREFIXES, np.int32)
        count = self._code.list_formats(
            line + bytes(PADDING), len(line), self.tables, kind, *self.row, pointer(found)
        )
        return list(found[:count].tolist())


def _layer(
    lines: Lines, text: Column, starts: Column, ends: Column, follows: Column
) -> tuple[Unwrapped, bool]:
    """Also returns whether anything came off. The owners are indices of `starts`."""
    sizes = ends - starts
    marks = int(np.count_nonzero(text == NUMBER_SIGN) + np.count_nonzero(text == BACKSLASH))
    room, most = (
        2 * int(sizes.sum()) + (1 << 16),
        4 * len(starts) + marks + 256,
    )  # each mark may end a statement
    spare = np.empty(int(sizes.max()) + PADDING, np.uint8)
    while True:
        out = Unwrapped(
            np.empty(room + PADDING, np.uint8), np.empty(most + 1, np.int64), np.empty(most, np.int32)
        )
        state = np.zeros(unwrapping.STATE, np.int64)
        records = *map(pointer, (text, starts, ends, follows)), len(starts)
        results = pointer(out.text), room, pointer(out.offsets), pointer(out.owners), most, pointer(state)
        if not native.library(native.PARSING).unwrap(
            *records, lines.tables, pointer(spare), *lines.row, *results
        ):
            size, count, changed = state[: unwrapping.CHANGED + 1].tolist()
            return Unwrapped(
                out.text[: size + PADDING], out.offsets[: count + 1], out.owners[:count]
            ), changed
        room *= 4


def unwrap(grammar: Grammar, text: Column, offsets: Column, wrapped: Column, opens: Column) -> Unwrapped:
    """`wrapped` and `opens` are masks of the records. One that opens a block continues no other."""
    follows = ~opens & (text[offsets[:-1] - 1] == LF)
    records = np.flatnonzero(wrapped | (np.roll(wrapped, 1) & follows))  # a last part is not flagged
    adjoins = follows & np.roll(wrapped, 1)
    lines, starts, ends, follows = Lines(grammar), offsets[records], offsets[records + 1], adjoins[records]
    for _ in range(_MOST_LAYERS):
        (text, offsets, owners), changed = _layer(lines, text, starts, ends, follows)
        if not changed:
            return Unwrapped(text, offsets, records[owners])
        starts, ends = offsets[:-1], offsets[1:]
        follows = (follows[owners] | (owners == np.roll(owners, 1))) & (text[starts - 1] == LF)
        records = records[owners]
    return Unwrapped(text, offsets, records)
