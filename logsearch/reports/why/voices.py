"""Reads what one process said in a file that thousands may share, without going through the lines of the others."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from logsearch.runs.lines import block_at, read_lines
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Statement
from logsearch.search.text import Place
from logsearch.store.catalog import File, Snapshot
from logsearch.store.recent import Recent

HOOK = re.compile(r"\[rank\d+\]: (?=Traceback)")
"""How PyTorch labels an uncaught exception."""

_KEPT = 1_000_000  # statements

_Turns = dict[str, list[tuple[int, int]]]
"""For each speaker in a block, the line and the number of each statement that is not empty."""


def _spoken_by(statements: Iterator[Statement]) -> Iterator[tuple[Statement, str]]:
    """A label stands only before the first record of a line, but a header may be glued to a progress bar."""
    line, label = 0, ""
    for hit in statements:
        if hit.line != line:
            line, label = hit.line, hit.speaker
        glued = "Traceback (" in hit.message and HOOK.search(hit.message)
        yield hit, (hit.speaker or label) + (glued[0].strip() if glued else "")


class Voices:
    def __init__(self, snapshot: Snapshot, file: File, lines: range) -> None:
        self._snapshot, self._file, self._lines = snapshot, file, lines
        self._data = RunData.of(snapshot, file.run)

    def _turns(self, place: Place) -> _Turns:
        cache = self._data.cache
        kept: Recent[_Turns] = cache.get("turns") or cache.setdefault("turns", Recent(_KEPT))
        if (turns := kept.get(key := (place.segment.path, place.block))) is None:
            block, turns = block_at(self._snapshot, place), defaultdict(list)
            for number, (hit, speaker) in enumerate(
                _spoken_by(block.statements(range(len(block.lines)), True))
            ):
                if hit.message and not hit.message.isspace():
                    turns[speaker].append((hit.line, number))
            kept.put(key, turns, len(block.lines))
        return turns

    def _places(self, first: int, last: int) -> tuple[range, list[Place]]:
        lines = range(max(first, self._lines.start), min(last + 1, self._lines.stop))
        return lines, self._data.places(self._file, lines)

    def _said(self, speaker: str, place: Place, lines: range) -> list[tuple[int, int]]:
        own = self._turns(place).get(speaker, [])
        return own[bisect_left(own, (lines.start,)) : bisect_right(own, (lines.stop,))]

    def _statement(self, place: Place, number: int) -> Statement:
        return next(block_at(self._snapshot, place).statements(range(number, number + 1), True))

    def of_header(self, header: Statement) -> str:
        said = _spoken_by(read_lines(self._snapshot, self._file, header.line, header.line, silent=True))
        return next((speaker for hit, speaker in said if "Traceback (" in hit.message), "")

    def after(self, speaker: str, line: int, patience: int, reach: int) -> Iterator[Statement]:
        """Within `reach` lines, and until it is silent for more than `patience` lines."""
        lines, places = self._places(line + 1, line + reach)
        for place in places:
            if place.first_line - line > patience + 1:
                return
            for own, number in self._said(speaker, place, lines):
                if own - line > patience + 1:
                    return
                line = own
                yield self._statement(place, number)

    def before(self, speaker: str, line: int, reach: int) -> Iterator[Statement]:
        """Within `reach` lines, the last first."""
        lines, places = self._places(line - reach, line - 1)
        for place in reversed(places):
            for _, number in reversed(self._said(speaker, place, lines)):
                yield self._statement(place, number)
