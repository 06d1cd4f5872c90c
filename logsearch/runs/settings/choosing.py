"""Chooses what to read for settings: the runs that mention a key, and the records near flagged ones."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np

from logsearch import columns
from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.finding import formats_of, matches
from logsearch.runs.run_data import RunData
from logsearch.runs.settings.reader import SettingsReader
from logsearch.runs.statements import statements_of
from logsearch.search.query import Query
from logsearch.search.reading import file_places, read_block
from logsearch.store.catalog import File, Run, Snapshot

_OPENING = 100  # lines of each attempt that are read whatever their flags
_NEAR = 2  # lines around a flagged one that are read too: a title, or a key with no value


def _terms(pattern: str) -> str:
    """The words of the longest part of a dotted key, as a query. Its other parts may be on other lines."""
    if "[" in pattern or not pattern.isascii():
        return ""
    part = max(re.finditer(r"[^.*?]*", pattern), key=lambda found: len(found[0]))
    before, after = pattern[: part.start()].endswith(("*", "?")), pattern[part.end() :].startswith(("*", "?"))
    words = " ".join(re.findall("[0-9A-Za-z]+", part[0]))
    return words and "*" * before + words + "*" * after


def own_sentences(snapshot: Snapshot) -> Messages:
    """The user's messages of settings. The kernels flag only the built-in ones, so these are searched for."""
    return messages(tuple(file for file in formats_of(snapshot) if not file.built_in), Role.SETTING)


def runs_that_mention(snapshot: Snapshot, runs: list[Run], keys: Sequence[str]) -> list[Run]:
    """Leaves out the runs that can have none of these keys."""
    queries = list(map(_terms, keys))
    if not queries or not all(queries):
        return runs
    queries += [query for known in own_sentences(snapshot).all if known.key for query in known.find]
    mentioning: dict[Run, None] = {}
    for found in matches(snapshot, Query(queries).as_spoken(), runs, done=mentioning):
        mentioning[found.place.file.run] = None
    return list(mentioning)


class FileText:
    """The part of one file that may hold settings."""

    def __init__(self, data: RunData, file: File) -> None:
        places = list(file_places(data.snapshot, file))
        self._firsts = [place.first_line for place in places]
        self._block = lru_cache(maxsize=2)(
            lambda number: statements_of(data.snapshot, read_block(places[number]))
        )
        flagged = [
            stretch.lines[(stretch["flags"] & columns.SETTING != 0) & (stretch["step"] < 0)]
            for stretch in data.stretches(file)
        ]
        self._flagged = np.concatenate([np.zeros(0, np.int64), *flagged])

    def _near_flagged(self, first: int, last: int) -> set[int]:
        start, stop = np.searchsorted(self._flagged, [first - _NEAR, last + _NEAR + 1])
        return set((self._flagged[start:stop, None] + np.arange(-_NEAR, _NEAR + 1)).ravel().tolist())

    def feed(self, reader: SettingsReader, lines: range) -> None:
        """Gives the reader the records of these lines that are near flagged ones, or that it asks for."""
        firsts, opening = self._firsts, lines.start + _OPENING
        for number in range(max(bisect_left(firsts, lines.start) - 1, 0), bisect_right(firsts, lines[-1])):
            first, last = firsts[number], firsts[number + 1] if number + 1 < len(firsts) else lines[-1]
            near = self._near_flagged(max(first, lines.start), min(last, lines[-1]))
            if not near and first >= opening and not reader.wants(first):
                reader.flush()
                continue
            block, by_line = self._block(number), attrgetter("line")  # kept, since attempts share blocks
            rows = slice(
                bisect_left(block, lines.start, key=by_line), bisect_left(block, lines.stop, key=by_line)
            )
            for said in block[rows]:
                if said.line in near or said.line < opening or reader.wants(said.line):
                    reader.feed(said)
                else:
                    reader.flush()
        reader.flush()
