"""Reads a file's statements by line. Rules look at the same lines again and again, so the last blocks are kept."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from logsearch.runs.by_template import ByTemplate, Value
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Spoken, Statement
from logsearch.search.reading import read_block
from logsearch.search.text import Place
from logsearch.store.catalog import File, Snapshot
from logsearch.store.recent import Recent

_AT_ONCE = 64  # statements that are made together, where a reader may want only a few
_KEPT, _MOST_KEPT = 100_000, 700_000  # statements
_KEPT_OF_A_FILE = 60  # since rules go through all of a run's files several times
_BLOCK_COST = 20  # what keeping a block takes beside them, in the same unit


class Block:
    """All its statements, the silent ones too."""

    def __init__(self, snapshot: Snapshot, place: Place) -> None:
        self.spoken = Spoken(snapshot, read_block(place), silent=True)
        self.lines = memoryview(self.spoken.lines)
        self._heard = (~self.spoken.silent).tobytes() if np.count_nonzero(self.spoken.silent) else b""
        self._made: dict[int, list[Statement]] = {}
        self._columns: dict[ByTemplate[Any], Callable[[range], list[Any]]] = {}

    def between(self, first: int, last: int) -> range:
        """The numbers of the statements of these lines."""
        return range(bisect_left(self.lines, first), bisect_right(self.lines, last))

    def values(self, rule: ByTemplate[Value], numbers: range) -> list[Value | None]:
        if rule not in self._columns:
            self._columns[rule] = rule.column(self.spoken)
        return self._columns[rule](numbers)

    def statement(self, number: int) -> Statement:
        """One that is wanted without its neighbours."""
        made = self._made.get(number // _AT_ONCE * _AT_ONCE)
        return made[number % _AT_ONCE] if made else self.spoken.statements(slice(number, number + 1))[0]

    def statements(self, numbers: range, silent: bool = False) -> Iterator[Statement]:
        for at in range(numbers.start // _AT_ONCE * _AT_ONCE, numbers.stop, _AT_ONCE) if numbers else ():
            if at not in self._made:
                self._made[at] = self.spoken.statements(slice(at, at + _AT_ONCE))
            start = max(numbers.start, at)
            made = self._made[at][start - at : numbers.stop - at]
            yield from (
                made if silent or not self._heard else compress(made, self._heard[start : at + _AT_ONCE])
            )


def block_at(snapshot: Snapshot, place: Place) -> Block:
    data = RunData.of(snapshot, place.file.run)
    if "blocks" not in data.cache:
        data.cache["blocks"] = Recent(max(_KEPT, min(_KEPT_OF_A_FILE * len(data.files), _MOST_KEPT)))
    kept: Recent[Block] = data.cache["blocks"]
    if (block := kept.get(key := (place.segment.path, place.block))) is None:
        block = Block(snapshot, place)
        sizes = place.segment.blocks.size
        kept.put(
            key,
            block,
            _BLOCK_COST + max(len(block.lines), (sizes[place.block + 1] - sizes[place.block]) >> 8),
        )
    return block


def _blocks(snapshot: Snapshot, file: File, first: int, last: int) -> Iterator[tuple[Block, range]]:
    for place in RunData.of(snapshot, file.run).places(file, range(first, last + 1)):
        block = block_at(snapshot, place)
        yield block, block.between(first, last)


def read_lines(
    snapshot: Snapshot, file: File, first: int = 1, last: int | None = None, silent: bool = False
) -> Iterator[Statement]:
    """The statements of lines `first` to `last`."""
    for block, numbers in _blocks(snapshot, file, first, file.lines if last is None else last):
        yield from block.statements(numbers, silent)


def read_shown(snapshot: Snapshot, file: File, first: int, last: int) -> list[Statement]:
    """Likewise, but only what stays on a terminal of each line."""
    shown: list[Statement] = []
    for block, numbers in _blocks(snapshot, file, first, last):
        rows = numbers.start + np.flatnonzero(~block.spoken.silent[numbers.start : numbers.stop])
        if len(rows):
            lines = block.spoken.lines[rows]
            if shown and shown[-1].line == lines[0]:
                shown.pop()
            shown += block.spoken.statements(rows[np.append(lines[1:] != lines[:-1], True)])
    return shown


def read_only(
    snapshot: Snapshot, file: File, rule: ByTemplate[Any], first: int, last: int, among: int = sys.maxsize
) -> Iterator[Statement]:
    """The statements of these lines that a rule has something to say of, `among` so many of the first."""
    for block, numbers in _blocks(snapshot, file, first, last):
        if picks := list(compress(numbers, block.values(rule, numbers[:among]))):
            yield from block.spoken.statements(np.array(picks))
        if (among := among - len(numbers)) <= 0:
            return


def read_backwards(snapshot: Snapshot, file: File, first: int, last: int) -> Iterator[Statement]:
    """The statements of these lines, the last first."""
    for place in reversed(RunData.of(snapshot, file.run).places(file, range(first, last + 1))):
        numbers = (block := block_at(snapshot, place)).between(first, last)
        for at in reversed(range(numbers.start // _AT_ONCE * _AT_ONCE, numbers.stop, _AT_ONCE)):
            batch = range(max(at, numbers.start), min(at + _AT_ONCE, numbers.stop))
            yield from reversed(list(block.statements(batch)))


def last_of_each(
    snapshot: Snapshot, file: File, rule: ByTemplate[Value], first: int, last: int
) -> dict[Value, Callable[[], Statement]]:
    """The answers that a rule gives to these lines, each with a way to its last statement, in that order."""
    found: dict[Value, Callable[[], Statement]] = {}
    for block, numbers in _blocks(snapshot, file, first, last):
        lasts = dict(zip(block.values(rule, numbers), numbers, strict=True))
        for value, number in sorted(lasts.items(), key=itemgetter(1)):
            if value:
                found.pop(value, None)
                found[value] = partial(block.statement, number)
    return found
