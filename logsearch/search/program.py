"""Compiles conditions on a record's bytes into the parts that `kernels/text/matching.py` follows."""

import typing
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from logsearch.kernels.text.layout import ACCEPT, ENDS_WORD, GOES_ON, PART, REJECT, STARTS_WORD

_DIGITS = b"0123456789"


class Literal(NamedTuple):
    text: bytes  # not empty
    folds: bool  # ASCII letters may have either case
    starts_word: bool = False  # no letter or digit may come before it
    ends_word: bool = False


Term = tuple[Literal, ...]
"""In this order, with any run of non-space characters between them."""

Condition = list[list[Term]]
"""Every one of the lists has a term that the record holds."""


class Formula(NamedTuple):
    """All, any or none of its parts. A "loose" one has one part, which a match meets but which does not make one."""

    kind: typing.Literal["all", "any", "not", "loose"]
    parts: tuple["Formula | Condition", ...]


class Program(NamedTuple):
    parts: bytes
    spellings: bytes
    entry: int


def has_digit(text: bytes) -> bool:
    return len(text.translate(None, _DIGITS)) < len(text)


def names_digits(condition: Condition) -> bool:
    return any(has_digit(literal.text) for terms in condition for term in terms for literal in term)


@lru_cache(4096)
def _spelling(literal: Literal, any_digit: bool) -> bytes:
    folds = bytearray(256)
    if literal.folds:
        folds[0x41:0x5B] = folds[0x61:0x7B] = b"\x20" * 26
    if any_digit:
        folds[0x30:0x3A] = b"\x0f" * 10
    bits = literal.text.translate(folds)
    return bytes(map(int.__or__, literal.text, bits)) + bits


class _Compiler:
    """Works backwards, so that each part knows where it leads."""

    def __init__(self, any_digit: bool) -> None:
        self.parts, self.spellings, self._any_digit = array("i"), bytearray(), any_digit

    def _term(self, term: Term, found: int, otherwise: int) -> int:
        entry = len(self.parts) // PART
        for number, literal in enumerate(term, 1):
            edges = (
                literal.starts_word * STARTS_WORD
                | literal.ends_word * ENDS_WORD
                | (number < len(term)) * GOES_ON
            )
            self.parts.extend((len(self.spellings), len(literal.text), edges, found, otherwise))
            self.spellings += _spelling(literal, self._any_digit)
        return entry

    def condition(self, condition: Condition, holds: int, fails: int) -> int:
        for terms in reversed(condition):
            entry = fails
            for term in reversed(terms):
                entry = self._term(term, holds, entry)
            holds = entry
        return holds

    def formula(self, formula: Formula | Condition, holds: int, fails: int, negated: bool = False) -> int:
        """A part that cannot be decided counts as whatever lets the record through."""
        if not isinstance(formula, Formula):
            undecided = negated and self._any_digit and names_digits(formula)
            return fails if undecided else self.condition(formula, holds, fails)
        if formula.kind == "loose" and negated:
            return fails
        if formula.kind == "not":
            return self.formula(formula._replace(kind="any"), fails, holds, not negated)
        for part in reversed(formula.parts):
            entry = self.formula(part, holds, fails, negated)
            holds, fails = (holds, entry) if formula.kind == "any" else (entry, fails)
        return fails if formula.kind == "any" else holds


def compile_program(
    wanted: Sequence[Formula | Condition],
    unwanted: Sequence[Formula | Condition],
    required: Condition,
    any_digit: bool = False,
) -> Program:
    """For records that meet `required` and any wanted formula, but no unwanted one.

    With `any_digit`, for the first records of all templates that may have such a record.
    """
    compiler = _Compiler(any_digit)
    whole = Formula("all", (required, Formula("any", tuple(wanted)), Formula("not", tuple(unwanted))))
    entry = compiler.formula(whole, ACCEPT, REJECT)
    return Program(compiler.parts.tobytes(), bytes(compiler.spellings), entry)
