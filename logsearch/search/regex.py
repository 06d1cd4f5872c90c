"""Regular expressions: Python's, with POSIX classes, pruned by the literal text that every match holds."""

import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, count
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from logsearch.errors import LogsearchError
from logsearch.search.automaton import Automaton, Backtracking, Unfit
from logsearch.search.loosening import loosen
from logsearch.search.matchers import REPLACEMENT, Matcher
from logsearch.search.plan import all_of, any_of, containing
from logsearch.search.program import Literal, names_digits
from logsearch.store.needs import ANYTHING, Need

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
# Ignoring case, `re` lets these match ASCII letters. They become a letter that has no case, so that they never
# do, and the word index stays right.
_STAND_IN = "\u00aa"
_LOOKALIKE = re.compile("[\u0130\u0131\u017f\u212a]")
# It changes no answer, but when backtracking it takes quadratic time on a long record that does not match.
_LEADING_ANYTHING = re.compile(r"\A\.\*\??(?![*+?{])")


_MOST_ANCHORS = 6

Anchor = tuple[bytes, ...]
"""Texts of which every match holds one."""


def rarity(anchor: Anchor) -> tuple[int, int]:
    """A guess: longer texts are rarer, and so are fewer."""
    return min(map(len, anchor)), -len(anchor)


def _is_plain(character: str) -> bool:
    """Whether folding ASCII is all it takes to find this character in any case."""
    caseless = character.lower() == character.upper() and character not in (REPLACEMENT, _STAND_IN)
    return character.isascii() or (caseless and character.isprintable())


def _required(nodes: Any, anchors: list[Anchor]) -> Need:
    """What a sequence of parsed nodes needs. Adds its anchors, in lower case, to `anchors`."""
    needs, run, open_start = [], "", True
    closed: list[Any] = [*nodes, (None, None)]
    for kind, value in closed:
        if kind is _parser.LITERAL and _is_plain(chr(value)):
            run += chr(value)
            continue
        edge = kind is _parser.AT and value in _EDGES
        if run:
            needs.append(containing(run, open_start, not edge))
            anchors.append((run.encode().lower(),))
        run, open_start = "", not edge
        if kind is _parser.SUBPATTERN:
            needs.append(_required(value[3], anchors))
        elif kind in _REPEATS and value[0] > 0:
            needs.append(_required(value[2], anchors))
        elif kind is _parser.BRANCH:
            inner: list[list[Anchor]] = [[] for _ in value[1]]
            needs.append(any_of(list(map(_required, value[1], inner))))
            if all(inner):
                anchors.append(tuple(text for each in inner for text in max(each, key=rarity)))
    return all_of(needs)


def _automaton(nodes: Any) -> Automaton | None:
    try:
        return Automaton(nodes)
    except Unfit:
        return None


class Regex(Matcher):
    exact = False

    def __init__(self, query: str, ignore_case: bool) -> None:
        source = _POSIX_CLASS.sub(lambda found: _POSIX_CLASSES[found[1]], query)
        flags = re.IGNORECASE if ignore_case else re.NOFLAG
        anchors: list[Anchor] = []
        try:
            with warnings.catch_warnings(action="ignore"):
                self.need = _required(_parser.parse(source, flags), anchors)
                self._source = re.compile(_LEADING_ANYTHING.sub("", source), flags).pattern
                self._flags = flags
                self._nodes, loose = (_parser.parse(self._source, flags) for _ in range(2))
                changed = loosen(loose)
                self._exact, self._loose = _automaton(self._nodes), _automaton(loose) if changed else None
        except (re.error, RecursionError, OverflowError, ValueError) as error:
            raise LogsearchError(f"bad regular expression {query!r}: {error}") from None
        self._errors = "replace" if REPLACEMENT in query else "surrogateescape"
        caseless = ignore_case or "(?" in source
        self._guarded = caseless and not _LOOKALIKE.search(source)
        if caseless and not self._guarded:
            self.need, anchors = ANYTHING, []
        anchors = sorted(dict.fromkeys(anchors), key=rarity, reverse=True)[:_MOST_ANCHORS]
        self.condition = [[(Literal(text, True),) for text in anchor] for anchor in anchors]
        self.blind = changed is False and not names_digits(self.condition)

    def _decoded(self, record: bytes) -> str:
        text = record.decode("utf-8", self._errors)
        return _LOOKALIKE.sub(_STAND_IN, text) if self._guarded and not text.isascii() else text

    @cached_property
    def _as_written(self) -> Backtracking:
        """For what no automaton fits."""
        return Backtracking(self._source, self._flags, self._nodes)

    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        texts = [self._decoded(records[slot]) for slot in slots]
        with contextlib.suppress(Unfit):
            if self._exact is not None:
                return list(compress(slots, self._exact.matching(texts)))
        return list(compress(slots, map(self._as_written.matches, texts)))

    def keep_templates(self, firsts: list[bytes]) -> list[int]:
        with contextlib.suppress(Unfit):
            if self._loose is not None:
                return list(compress(count(), self._loose.matching(map(self._decoded, firsts))))
        return super().keep_templates(firsts)

    def _spans(self, text: str) -> Iterable[tuple[int, int]]:
        with contextlib.suppress(Unfit):
            if self._exact is not None:
                return self._exact.spans(text)
        return self._as_written.spans(text)

    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        text = record.decode("utf-8", "surrogateescape")
        position = size = 0
        for first, end in self._spans(text):
            start = size + len(text[position:first].encode("utf-8", "surrogateescape"))
            position, size = end, start + len(text[first:end].encode("utf-8", "surrogateescape"))
            yield start, size
