"""Queries with operators (`-Q`): `OR`, `AND`, `NOT`, parentheses and phrases in double quotes."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NoReturn

from logsearch.errors import LogsearchError
from logsearch.search import plan
from logsearch.search.matchers import Matcher, Terms, visible
from logsearch.search.phrases import Phrase
from logsearch.search.program import Formula
from logsearch.store.needs import ANYTHING, Need

OPERATORS = "OR", "AND", "NOT"
_TOKEN = re.compile(r'[()]|"(?:[^"]|"")*+"?|[^\s()]+', re.ASCII)
_DEEPEST = 50
_SHOWN = 60  # characters of a query on either side of a mistake


class Combined(Matcher):
    """All or any of some matchers, or none of them."""

    def __init__(self, kind: Literal["all", "any", "not"], parts: Sequence[Matcher]) -> None:
        self._kind, self._parts = kind, parts
        needs, decisive = [part.need for part in parts], [part.decisive for part in parts]
        self.need = ANYTHING if kind == "not" else plan.all_of(needs) if kind == "all" else plan.any_of(needs)
        self.exact, self.blind = all(part.exact for part in parts), all(part.blind for part in parts)
        if None not in decisive:
            self.decisive = Need(kind, parts=tuple(filter(None, decisive)))

    @property
    def formula(self) -> Formula:
        return Formula(self._kind, tuple(part.formula for part in self._parts))

    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        left = slots
        for part in self._parts:
            kept = set(part.keep(records, left))
            left = [slot for slot in left if (slot in kept) == (self._kind == "all")]
        return sorted(set(slots).difference(left)) if self._kind == "any" else left

    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        """Those of the parts that make the record match."""
        for part in () if self._kind == "not" else self._parts:
            if part.keep([record], [0]):
                yield from part.spans(record)


class _Parser:
    def __init__(self, query: str, folds: bool) -> None:
        self._query, self._folds = query, folds
        self._tokens = [(token[0], token.start()) for token in _TOKEN.finditer(query)] + [("", len(query))]
        self._next = 0

    def _fail(self, problem: str, token: int) -> NoReturn:
        text, place = self._tokens[token]
        end = place + (1 if text.startswith('"') else len(text))
        before, after = self._query[max(end - _SHOWN, 0) : end], self._query[end : end + _SHOWN]
        shown = " ".join(f"{before} <-- here {after}".split())
        raise LogsearchError(f"bad query, at character {place + 1}: {problem}: {shown}")

    def _peek(self) -> str:
        return self._tokens[self._next][0]

    def _takes(self, token: str) -> bool:
        found = self._peek() == token
        self._next += found
        return found

    def _text(self, token: str) -> Matcher:
        """A term or a phrase."""
        if token.startswith('"'):
            if token.count('"') % 2:
                self._fail("this quote is never closed", self._next)
            token = token[1:-1].replace('""', '"')
        if not (terms := visible(token).split()):
            self._fail("this phrase is empty", self._next)
        self._next += 1
        return Phrase(token, self._folds) if terms[1:] else Terms(token, self._folds, fixed=False)

    def _operand(self, depth: int) -> Matcher:
        opening, token = self._next, self._peek()
        if depth > _DEEPEST:
            self._fail(f"it is nested more than {_DEEPEST} deep", opening)
        if self._takes("NOT"):
            return Combined("not", [self._operand(depth + 1)])
        if self._takes("("):
            inner = self._any(depth + 1)
            if not self._takes(")"):
                self._fail("this parenthesis is never closed", opening)
            return inner
        if token in ("", ")", *OPERATORS):
            where = f"after {self._tokens[opening - 1][0]}" if opening else f"before {token}"
            self._fail(f"a term is missing {where} (as text, that takes quotes)", opening)
        return self._text(token)

    def _all(self, depth: int) -> Matcher:
        parts = [self._operand(depth)]
        while self._takes("AND") or self._peek() not in ("", ")", "OR"):
            parts.append(self._operand(depth))
        return Combined("all", parts) if parts[1:] else parts[0]

    def _any(self, depth: int) -> Matcher:
        parts = [self._all(depth)]
        while self._takes("OR"):
            parts.append(self._all(depth))
        return Combined("any", parts) if parts[1:] else parts[0]

    def whole(self) -> Matcher:
        if not self._peek():
            return Terms("", self._folds, fixed=False)
        matcher = self._any(0)
        if self._peek():
            self._fail("this parenthesis was never opened", self._next)
        return matcher


def parse_query(query: str, folds: bool) -> Matcher:
    """`NOT` binds tightest and `OR` loosest. A mistake raises a LogsearchError that points at its place."""
    return _Parser(query, folds).whole()
