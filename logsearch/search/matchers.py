"""Matches one query string against records: as terms, as a substring or as a regular expression.

The kernels match bytes. Python's patterns highlight, and decide what bytes cannot, such as the case of `Ошибка`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, lru_cache

from logsearch.search.plan import all_of, cases_of, containing
from logsearch.search.program import Condition, Formula, Literal, has_digit
from logsearch.store.needs import Need
from logsearch.words import ESCAPE, LONG_WORD, LONGEST_COLOUR, SPELLED_ESCAPE

_ALNUM = b"[0-9A-Za-z]"
_AFTER_ESCAPE = SPELLED_ESCAPE + rb"\Z"
_REST_OF_WORD = re.compile(_ALNUM + b"*")
_SPACE = re.compile(rb"\s|\Z")
_MOST_CHARACTERS = 4

REPLACEMENT = "\ufffd"
"""A query that holds this is compared with records as they are printed, where it stands for bad UTF-8."""


def as_printed(record: bytes) -> bytes:
    return record if record.isascii() else record.decode(errors="replace").encode()


def visible(query: str) -> bytes:
    text = query.encode("utf-8", "surrogateescape")
    return re.sub(ESCAPE, b"", text) if b"\x1b" in text else text  # which spares compiling it


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class Matcher(ABC):
    need: Need
    condition: Condition  # that every match meets
    exact: bool  # every record that meets it is a match
    blind: bool  # one digit is as good as another
    decisive: Need | None = None  # of plain words, if just the records that satisfy it match

    @property
    def formula(self) -> Formula | Condition:
        """What the kernels are to look for."""
        return self.condition if self.exact else Formula("loose", (self.condition,))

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


def spellings(character: str, folds: bool) -> list[bytes]:
    cases = cases_of(character) if folds and not character.isascii() else [character]
    return [case.encode("utf-8", "surrogateescape") for case in cases]


def _traces(part: bytes, folds: bool) -> Condition:
    """What a match must hold where bytes alone do not decide: its ASCII, and some other characters in any case."""
    others = [each for each in dict.fromkeys(as_text(part)) if not each.isascii() and each != REPLACEMENT]
    texts = [[run] for run in re.findall(rb"[\x00-\x7f]+", part)]
    texts += [spellings(character, folds) for character in others[:_MOST_CHARACTERS]]
    return [[(Literal(text, folds),) for text in each] for each in texts]


def _literal(data: bytes, folds: bool, starts_word: bool, ends_word: bool) -> re.Pattern[bytes]:
    """The boundary before is checked behind the first character, which keeps `re`'s quick search for a prefix.

    It lets pass what may be the end of an escape, for `in_word` to judge.
    """
    pieces = []
    for character in as_text(data.lower() if folds else data):
        spelled = list(map(re.escape, spellings(character, folds)))
        pieces.append(spelled[0] if len(spelled) == 1 else b"(?:%s)" % b"|".join(spelled))
    if starts_word and data[:1].isalnum():
        run = len(data) - len(data.lstrip(bytes(range(128))))
        befores = rb"(?<![0-9A-LN-Za-ln-z].{%d})", rb"(?<=\\..{%d})", rb"(?<=\\.{5}.{%d})"
        pieces.insert(run, b"(?:%s)" % b"|".join(before % run for before in befores))
    if ends_word and data[-1:].isalnum():
        pieces.append(b"(?!%s)" % _ALNUM)
    return re.compile(b"".join(pieces))


def in_word(record: bytes, at: int) -> bool:
    """Whether no word can start here. `kernels/text/word_edges.py` says the same."""
    return record[at - 1 : at].isalnum() and not re.search(
        _AFTER_ESCAPE, record[max(at - LONGEST_COLOUR - 8, 0) : at]
    )


def widened(record: bytes, span: tuple[int, int], floor: int, term: bytes) -> tuple[int, int]:
    """A term's match, with the rest of the word where the term starts or ends in `*`, but not before `floor`."""
    start, end = span
    while term.startswith(b"*") and start > floor and in_word(record, start):
        start -= 1
    return start, _REST_OF_WORD.match(record, end).end() if term.endswith(b"*") else end  # type: ignore[union-attr]


class _Term:
    """Literal parts, with any run of non-space characters between them."""

    def __init__(self, parts: list[bytes], folds: bool, bounded: bool) -> None:
        ends = [(bounded and n == 0, bounded and n == len(parts) - 1) for n in range(len(parts))]
        self.text = b"*".join(parts) if bounded else b""
        self._kept, self._folds = [(part, *end) for part, end in zip(parts, ends, strict=True) if part], folds
        self.need = all_of(
            containing(as_text(part), not starts, not stops) for part, starts, stops in self._kept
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
            if self.literals and self.literals[0].starts_word and in_word(record, first.start()):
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


@lru_cache(4096)  # the formats' queries share many
def _bounded_term(term: bytes, folds: bool) -> _Term:
    return _Term(term.split(b"*"), folds, bounded=True)


class Terms(Matcher):
    """Every term of the query, or with `fixed` the whole query as one substring."""

    def __init__(self, query: str, folds: bool, fixed: bool) -> None:
        self._printed = REPLACEMENT in query
        data = as_printed(visible(query)) if self._printed else visible(query)
        self._folds = folds
        if fixed:
            self._terms = [_Term([data], folds, bounded=False)]
        else:
            terms = sorted(dict.fromkeys(data.split()), key=len, reverse=True)
            self._terms = [_bounded_term(term, folds) for term in terms]
        self.need = all_of(term.need for term in self._terms)
        if folds and not fixed and all(word.isalpha() and len(word) < LONG_WORD for word in data.split()):
            self.decisive = Need(
                "all", parts=tuple(Need("word", word) for word in data.decode().lower().split())
            )
        self.blind = not has_digit(data)
        self.exact = data.isascii() or (
            not self._printed and all(len(spellings(each, folds)) == 1 for each in set(as_text(data)))
        )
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
                yield (span := widened(record, span, end, term.text))
                end = span[1]
