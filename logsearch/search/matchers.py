"""Matches one query string against records: as terms, as a substring or as a regular expression.

The kernels match bytes. Python's patterns highlight, and decide what bytes cannot, such as the case of `Ошибка`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

from logsearch.search.plan import all_of, cases_of, containing
from logsearch.search.program import Condition, Literal, has_digit
from logsearch.store.word_index import Need
from logsearch.words import LONGEST_COLOUR, SPELLED_COLOUR

ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\r\n]*+(?:\x07|\x1b\\)|(?![\[\]])[ -/]*+[0-~])"
)
"""An ANSI control sequence, operating system command or short escape, as the kernels strip them."""

_ALNUM = b"[0-9A-Za-z]"
_AFTER_COLOUR = SPELLED_COLOUR + rb"\Z"
_SPACE = re.compile(rb"\s|\Z")
_MOST_CHARACTERS = 4

REPLACEMENT = "\ufffd"
"""A query that holds this is compared with records as they are printed, where it stands for bad UTF-8."""


def as_printed(record: bytes) -> bytes:
    return record if record.isascii() else record.decode(errors="replace").encode()


def _visible(query: str) -> bytes:
    return ESCAPE.sub(b"", query.encode("utf-8", "surrogateescape"))


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class Matcher(ABC):
    need: Need
    condition: Condition  # that every match meets
    exact: bool  # every record that meets it is a match
    blind: bool  # one digit is as good as another

    @abstractmethod
    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        """Those of the slots whose records match."""

    def keep_templates(self, firsts: list[bytes]) -> list[int]:
        """The indices of the first records whose templates may have a match."""
        every = list(range(len(firsts)))
        return self.keep(firsts, every) if self.blind else every

    @abstractmethod
    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        """What to highlight."""


def _spellings(character: str, folds: bool) -> list[bytes]:
    cases = cases_of(character) if folds and not character.isascii() else [character]
    return [case.encode("utf-8", "surrogateescape") for case in cases]


def _traces(part: bytes, folds: bool) -> Condition:
    """What a match must hold where bytes alone do not decide: its ASCII, and some other characters in any case."""
    others = [each for each in dict.fromkeys(_text(part)) if not each.isascii() and each != REPLACEMENT]
    texts = [[run] for run in re.findall(rb"[\x00-\x7f]+", part)]
    texts += [_spellings(character, folds) for character in others[:_MOST_CHARACTERS]]
    return [[(Literal(text, folds),) for text in each] for each in texts]


def _literal(data: bytes, folds: bool, starts_word: bool, ends_word: bool) -> re.Pattern[bytes]:
    """The boundary before is checked behind the first character, which keeps `re`'s quick search for a prefix.

    It lets an `m` pass, for `_in_word` to judge.
    """
    pieces = []
    for character in _text(data.lower() if folds else data):
        spelled = list(map(re.escape, _spellings(character, folds)))
        pieces.append(spelled[0] if len(spelled) == 1 else b"(?:%s)" % b"|".join(spelled))
    if starts_word and data[:1].isalnum():
        run = len(data) - len(data.lstrip(bytes(range(128))))
        pieces.insert(run, b"(?<![0-9A-LN-Za-ln-z].{%d})" % run)
    if ends_word and data[-1:].isalnum():
        pieces.append(b"(?!%s)" % _ALNUM)
    return re.compile(b"".join(pieces))


def _in_word(record: bytes, at: int) -> bool:
    if record[at - 1 : at] not in (b"m", b"M"):
        return False
    return not re.search(_AFTER_COLOUR, record[max(at - LONGEST_COLOUR - 8, 0) : at])


class _Term:
    """Literal parts, with any run of non-space characters between them."""

    def __init__(self, parts: list[bytes], folds: bool, bounded: bool) -> None:
        ends = [(bounded and n == 0, bounded and n == len(parts) - 1) for n in range(len(parts))]
        self._kept, self._folds = [(part, *end) for part, end in zip(parts, ends, strict=True) if part], folds
        self.need = all_of(
            containing(_text(part), not starts, not stops) for part, starts, stops in self._kept
        )
        self.literals = tuple(
            Literal(part, folds, starts and part[:1].isalnum(), stops and part[-1:].isalnum())
            for part, starts, stops in self._kept
        )

    @cached_property
    def _patterns(self) -> list[re.Pattern[bytes]]:
        return [_literal(part, self._folds, *ends) for part, *ends in self._kept] or [re.compile(rb"\S")]

    def find(self, record: bytes, position: int = 0) -> tuple[int, int] | None:
        """Takes each part at its earliest place, which is enough for a match and keeps the time linear."""
        while first := self._patterns[0].search(record, position):
            if self.literals and self.literals[0].starts_word and _in_word(record, first.start()):
                position = first.start() + 1
                continue
            end = first.end()
            if len(self._patterns) == 1:
                return first.span()
            position = _SPACE.search(record, end).start()  # type: ignore[union-attr]
            for pattern in self._patterns[1:]:
                if not (part := pattern.search(record, end, position)):
                    break
                end = part.end()
            else:
                return first.start(), end
        return None


class Terms(Matcher):
    """Every term of the query, or with `fixed` the whole query as one substring."""

    def __init__(self, query: str, folds: bool, fixed: bool) -> None:
        self._printed = REPLACEMENT in query
        data = as_printed(_visible(query)) if self._printed else _visible(query)
        self._folds = folds
        if fixed:
            self._terms = [_Term([data], folds, bounded=False)]
        else:
            terms = sorted(dict.fromkeys(data.split()), key=len, reverse=True)
            self._terms = [_Term(term.split(b"*"), folds, bounded=True) for term in terms]
        self.need = all_of(term.need for term in self._terms)
        self.blind = not has_digit(data)
        self.exact = not self._printed and all(len(_spellings(each, folds)) == 1 for each in set(_text(data)))
        literals = [term.literals for term in self._terms if term.literals]
        if self.exact:
            self.condition = [[term] for term in literals]
        else:
            self.condition = [
                each for term in literals for part in term for each in _traces(part.text, folds)
            ]

    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        records = list(map(as_printed, records)) if self._printed else records
        records = list(map(bytes.lower, records)) if self._folds else records
        for term in self._terms:
            slots = [slot for slot in slots if term.find(records[slot])]
        return slots

    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        record = record.lower() if self._folds else record
        for term in self._terms:
            end = 0
            while span := term.find(record, end):
                yield span
                end = span[1]
