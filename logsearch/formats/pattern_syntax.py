"""Parses the patterns of prefixes and measures: literal text, with placeholders and choices in braces."""

import re
import string
from functools import lru_cache
from typing import NamedTuple

from logsearch import columns
from logsearch.kernels.parse import grammar as g

_ANY = frozenset(range(1, 256))
_DIGITS = frozenset(string.digits.encode())
_LETTERS = frozenset(string.ascii_letters.encode())
_LONGEST_RUN = 320
_REPEATS = 6
TOO_INTRICATE = "it has too many choices, or nests them too deeply; write several patterns"

_SHORTHANDS = {
    "digit": "[0-9]",
    "number": "[0-9]+",
    "letters": "[A-Za-z]+",
    "word": "[A-Za-z0-9_]+",
    "name": "[A-Za-z0-9_.-]+",
    "spaces": "[ \t]*",
    "cell": "[^ \t]+",
}
_SCANNERS = {
    "time": (g.TIME, 0, _DIGITS | _LETTERS),
    "seconds": (g.TIME, 1, _DIGITS),
    "level": (g.LEVEL_NAME, 0, _LETTERS),
    "letter": (g.LEVEL_LETTER, 0, _LETTERS),
    "priority": (g.PRIORITY, 0, _DIGITS),
    "value": (g.NUMBER, 0, _DIGITS | frozenset(b"+-.nNiI")),
    "text": (g.UNTIL, 0, _ANY),
    "end": (g.END, 0, frozenset({0})),
}
FIELDS = {
    **{
        name: columns.NAMES.index(name)
        for name in "host pid task rank device channel peer step total".split()
    },
    "local_rank": columns.TEE,
    "worker_rank": g.WORKER_RANK,
}
_PLACEHOLDER = re.compile(r"(?:(\w+):)?(\w+|\[\^?(?:\\.|[^\]\\{}])+\][*+]?)\}")
_METRIC = re.compile(r"metric:([^\s{}|]+)(?: ([^{}|]+))?\}")


class Piece(NamedTuple):
    """One step of `grammar.py`."""

    code: int
    first: frozenset[int]  # the bytes that it can start with, or for a RUN holds
    text: bytes = b""
    way: int = 0  # of a TIME, or the digit of an EXACT
    sizes: tuple[int, int] = (1, 1)  # the least and the most of a RUN
    field: int = 0
    metric: tuple[str, str] | None = None


class Choice(NamedTuple):
    alternatives: "list[Pattern]"
    looks: str = (
        ""  # "=" or "&" if one must match here, "!" if none may; no text is taken, and only "&" sets fields
    )


Pattern = list[Piece | Choice]


@lru_cache(256)
def _run(spec: str, field: int) -> Piece:
    body, _, count = spec[1:].rpartition("]")
    members: set[int] = set()
    for low, high in re.findall(r"\\?(.)(?:-\\?(.))?", body.removeprefix("^"), re.DOTALL):
        if not (low + high).isascii():
            raise ValueError(f"a set holds only ASCII, unlike {spec}")
        if high and high < low:
            raise ValueError(f"the range {low}-{high} runs backwards")
        members.update(range(ord(low), ord(high or low) + 1))
    members |= _DIGITS if members & _DIGITS else set()
    sizes = {"": (1, 1), "*": (0, _LONGEST_RUN), "+": (1, _LONGEST_RUN)}[count]
    return Piece(g.RUN, _ANY - members if body[0] == "^" else frozenset(members), sizes=sizes, field=field)


def _placeholder(field: str | None, kind: str) -> Piece:
    if field is None and kind in FIELDS:
        field, kind = kind, "name" if kind == "host" else "number"
    if field is not None and field not in FIELDS:
        raise ValueError(f"{field!r} is no field; they are {', '.join(FIELDS)}")
    if kind in _SCANNERS and field is None:
        code, way, first = _SCANNERS[kind]
        return Piece(code, first, way=way)
    if not _SHORTHANDS.get(kind, kind).startswith("["):
        known = ", ".join([*FIELDS, *_SHORTHANDS, *_SCANNERS] if field is None else _SHORTHANDS)
        raise ValueError(f"{{{kind}}} is unknown here; there are {known}, and sets such as [a-z]+")
    run = _run(_SHORTHANDS.get(kind, kind), FIELDS[field] if field else 0)
    if field not in (None, "host") and run.first != _DIGITS:
        raise ValueError(f"{field} is a number")
    return run


def _literal(text: bytes) -> Piece:
    """A digit is a step of its own, since it can tell the records of one template apart."""
    return (
        Piece(g.EXACT, _DIGITS, way=text[0]) if text.isdigit() else Piece(g.BYTES, frozenset(text[:1]), text)
    )


class _Parser:
    def __init__(self, source: str) -> None:
        self._source, self._at = source, 0

    def _braces(self, depth: int) -> Pattern:
        for form in (_METRIC, _PLACEHOLDER):
            if found := form.match(self._source, self._at):
                self._at = found.end()
                if form is _PLACEHOLDER:
                    return [_placeholder(found[1], found[2])]
                return [_placeholder(None, "value")._replace(metric=(found[1], found[2] or ""))]
        if re.match(r"(?:\w+:)?\[[^\]{}|]*\}", self._source[self._at :]):
            raise ValueError("a set has no ] before its }")
        if depth > g.DEEPEST:
            raise ValueError(TOO_INTRICATE)
        mark = (
            self._source[self._at : self._at + 1] if self._source.startswith(tuple("=&!*"), self._at) else ""
        )
        self._at += len(mark)
        alternatives = [self.sequence("|}", depth + 1)]
        while self._source[self._at - 1] == "|":
            alternatives.append(self.sequence("|}", depth + 1))
        parts = [part for each in alternatives for part in each]
        if all(isinstance(part, Piece) and part.code in (g.BYTES, g.EXACT) for part in parts):
            alternatives.sort(
                key=lambda each: -sum(len(part.text) or 1 for part in each if isinstance(part, Piece))
            )
        if mark == "*":
            return [Choice([*alternatives, []])] * _REPEATS
        if not mark and len(alternatives) == 1:
            raise ValueError(
                "braces hold a placeholder, or choices with | between them; write \\{ for a brace"
            )
        return [Choice(alternatives, mark)]

    def sequence(self, stops: str = "", depth: int = 0) -> Pattern:
        pattern: Pattern = []
        literal = ""
        while True:
            character = self._source[self._at : self._at + 1]
            self._at += 1
            if not character and stops:
                raise ValueError("a { is not closed")
            if character == "\\":
                if self._at == len(self._source):
                    raise ValueError("it ends in a \\; write \\\\ for a backslash")
                literal, self._at = literal + self._source[self._at : self._at + 1], self._at + 1
            elif character and character not in "{" + stops:
                literal += character
            else:
                pattern += map(_literal, re.findall(rb"[0-9]|[^0-9]+", literal.encode()))
                literal = ""
                if character != "{":
                    return pattern
                pattern += self._braces(depth)


def parse(source: str) -> Pattern:
    """A ValueError says what is wrong with it."""
    return _Parser(source).sequence()


def first_bytes(pattern: Pattern) -> tuple[frozenset[int], bool]:
    """Those that a match can start with, and whether it can be empty."""
    first: frozenset[int] = frozenset()
    for part in pattern:
        if isinstance(part, Piece):
            first, empty = first | part.first, part.sizes[0] == 0 or part.code in (g.UNTIL, g.END)
        elif part.looks:
            continue
        else:
            own = list(map(first_bytes, part.alternatives))
            first, empty = first.union(*(each for each, _ in own)), any(each for _, each in own)
        if not empty:
            return first, False
    return first, True
