"""Compiles conditions on a record's bytes into the parts that `kernels/text/matching.py` follows."""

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


def compile_program(
    wanted: Sequence[Condition], unwanted: Sequence[Condition], required: Condition, any_digit: bool = False
) -> Program:
    """For records that meet `required` and any wanted condition, but no unwanted one.

    With `any_digit`, for the first records of all templates that may have such a record.
    """
    compiler, accept, entry = _Compiler(any_digit), ACCEPT, REJECT
    for condition in unwanted:
        if not (any_digit and names_digits(condition)):
            accept = compiler.condition(condition, REJECT, accept)
    for condition in reversed(wanted):
        entry = compiler.condition(condition, accept, entry)
    entry = compiler.condition(required, entry, REJECT)
    return Program(compiler.parts.tobytes(), bytes(compiler.spellings), entry)
