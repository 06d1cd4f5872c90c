"""Regular expressions: Python's, with POSIX classes, pruned by the literal text that every match holds."""

import re
import warnings
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from logsearch.errors import LogsearchError
from logsearch.search.matchers import Matcher, ascii_runs
from logsearch.search.plan import all_of, any_of, containing
from logsearch.store.word_index import Need

_POSIX_CLASSES = {
    "alpha": "A-Za-z",
    "digit": "0-9",
    "alnum": "0-9A-Za-z",
    "upper": "A-Z",
    "lower": "a-z",
    "xdigit": "0-9A-Fa-f",
    "space": r"\s",
    "blank": r" \t",
    "punct": r"!-/:-@\[-`{-~",
}
_POSIX_CLASS = re.compile(rf"(?<!\\)\[:({'|'.join(_POSIX_CLASSES)}):\]")
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
_EDGES = (_parser.AT_BOUNDARY, _parser.AT_BEGINNING, _parser.AT_END)
# Ignoring case, `re` lets these match ASCII letters. Here they never do, so that the word index stays right.
_LOOKALIKES = str.maketrans(dict.fromkeys("\u0130\u0131\u017f\u212a", "\ufffd"))


def _required(nodes: Any, anchors: list[str]) -> Need:
    """What a sequence of parsed nodes needs. Adds to `anchors` the literal runs that are in every match."""
    needs, run, open_start = [], "", True
    closed: list[Any] = [*nodes, (None, None)]
    for kind, value in closed:
        if kind is _parser.LITERAL and value < 128:
            run += chr(value)
            continue
        edge = kind is _parser.AT and value in _EDGES
        if run:
            needs.append(containing(run, open_start, not edge))
            anchors.append(run)
        run, open_start = "", not edge
        if kind is _parser.SUBPATTERN:
            needs.append(_required(value[3], anchors))
        elif kind in _REPEATS and value[0] > 0:
            needs.append(_required(value[2], anchors))
        elif kind is _parser.BRANCH:
            needs.append(any_of(_required(branch, []) for branch in value[1]))
    return all_of(needs)


class Regex(Matcher):
    folds = False

    def __init__(self, query: str, ignore_case: bool) -> None:
        source = _POSIX_CLASS.sub(lambda found: _POSIX_CLASSES[found[1]], query)
        flags = re.IGNORECASE if ignore_case else re.NOFLAG
        anchors: list[str] = []
        try:
            with warnings.catch_warnings(action="ignore"):
                self._pattern = re.compile(source, flags)
                self.need = _required(_parser.parse(source, flags), anchors)
        except (re.error, RecursionError, OverflowError) as error:
            raise LogsearchError(f"bad regular expression {query!r}: {error}") from None
        self._caseless = ignore_case or "(?" in source
        self._guarded = self._caseless and source.translate(_LOOKALIKES) == source
        if self._caseless and not self._guarded:
            self.need, anchors = all_of([]), []
        self.anchors = [run for anchor in anchors for run in ascii_runs(anchor, True)]

    def _decoded(self, record: bytes) -> str:
        text = record.decode("utf-8", "surrogateescape")
        return text.translate(_LOOKALIKES) if self._guarded and not text.isascii() else text

    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        search, decoded = self._pattern.search, self._decoded
        return [slot for slot in slots if search(decoded(records[slot]))]

    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        text = record.decode("utf-8", "surrogateescape")
        position = size = 0
        for found in self._pattern.finditer(text):
            start = size + len(text[position : found.start()].encode("utf-8", "surrogateescape"))
            position, size = found.end(), start + len(found[0].encode("utf-8", "surrogateescape"))
            yield start, size
