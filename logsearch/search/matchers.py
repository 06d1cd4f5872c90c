"""Matches one query string against records: as terms, as a substring or as a regular expression."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from logsearch.search.plan import all_of, cases_of, containing
from logsearch.search.text import ESCAPE
from logsearch.store.word_index import Need

_ALNUM = b"[0-9A-Za-z]"
_SPACE = re.compile(rb"\s|\Z")

Anchor = tuple[bytes, ...]
"""Texts of which every match holds one, for finding candidates quickly."""

REPLACEMENT = "\ufffd"
"""A query that holds this is compared with records as they are printed, where it stands for bad UTF-8."""


def as_printed(record: bytes) -> bytes:
    return record if record.isascii() else record.decode(errors="replace").encode()


def _visible(query: str) -> bytes:
    return ESCAPE.sub(b"", query.encode("utf-8", "surrogateescape"))


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class Matcher(ABC):
    """Records come to `keep` and `spans` in ASCII lower case if `folds`."""

    folds: bool
    need: Need
    anchors: list[Anchor]
    slow = False  # whether trying a record costs more than hopping to it

    @abstractmethod
    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        """Those of the slots whose records match."""

    @abstractmethod
    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        """What to highlight."""


def rarity(anchor: Anchor) -> tuple[int, int]:
    """A first guess: longer texts are rarer, and so are fewer."""
    return min(map(len, anchor)), -len(anchor)


def _anchors(part: bytes, folds: bool) -> list[Anchor]:
    return [(run,) for run in re.findall(rb"[\x00-\x7f]+", part.lower() if folds else part)]


def _literal(data: bytes, folds: bool, starts_word: bool, ends_word: bool) -> re.Pattern[bytes]:
    """The boundary before is checked behind the first character, which keeps `re`'s quick search for a prefix."""
    pieces = []
    for character in _text(data.lower() if folds else data):
        cases = cases_of(character) if folds and not character.isascii() else [character]
        spelled = [re.escape(case.encode("utf-8", "surrogateescape")) for case in cases]
        pieces.append(spelled[0] if len(spelled) == 1 else b"(?:%s)" % b"|".join(spelled))
    if starts_word and data[:1].isalnum():
        run = len(data) - len(data.lstrip(bytes(range(128))))
        pieces.insert(run, b"(?<!%s.{%d})" % (_ALNUM, run))
    if ends_word and data[-1:].isalnum():
        pieces.append(b"(?!%s)" % _ALNUM)
    return re.compile(b"".join(pieces))


class _Term:
    """Literal parts, with any run of non-space characters between them."""

    def __init__(self, parts: list[bytes], folds: bool, bounded: bool) -> None:
        ends = [(bounded and n == 0, bounded and n == len(parts) - 1) for n in range(len(parts))]
        kept = [(part, *end) for part, end in zip(parts, ends, strict=True) if part]
        self._patterns = [_literal(part, folds, starts, stops) for part, starts, stops in kept]
        self._patterns = self._patterns or [re.compile(rb"\S")]
        self.need = all_of(containing(_text(part), not starts, not stops) for part, starts, stops in kept)
        self.anchors = [anchor for part in parts for anchor in _anchors(part, folds)]
        self.search = self._patterns[0].search if len(self._patterns) == 1 else self.find

    def find(self, record: bytes, position: int = 0) -> tuple[int, int] | None:
        """Takes each part at its earliest place, which is enough for a match and keeps the time linear."""
        while first := self._patterns[0].search(record, position):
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
        self.folds = folds
        if fixed:
            self._terms = [_Term([data], folds, bounded=False)]
        else:
            terms = sorted(dict.fromkeys(data.split()), key=len, reverse=True)
            self._terms = [_Term(term.split(b"*"), folds, bounded=True) for term in terms]
        self.need = all_of(term.need for term in self._terms)
        self.anchors = [anchor for term in self._terms for anchor in term.anchors]

    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        records = list(map(as_printed, records)) if self._printed else records
        for term in self._terms:
            search = term.search
            slots = [slot for slot in slots if search(records[slot])]
        return slots

    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        for term in self._terms:
            end = 0
            while span := term.find(record, end):
                yield span
                end = span[1]
