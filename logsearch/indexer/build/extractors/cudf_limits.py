"""Which patterns cuDF's regex compiler can take, going by its source, `cpp/src/strings/regex/regcomp.cpp`.

It has no empty branch, so `x|` is given to it as `(?:x)?`, and it refuses to repeat a group that holds only
anchors. It also follows every path that reads no text, which takes exponential time where such paths fork and
meet again. Both arise only where a part of the pattern can match no text in two ways.
"""

from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_MOST_ITEMS = 4000  # once counted repeats are written out, as cuDF does before it recurses through them


def _parts(nodes: Any, copies: int = 1) -> Iterator[tuple[int, int]]:
    """For each node at any depth: its copies, and how many of its own choices may match no text."""
    for kind, value in nodes:
        inner, times, skipped = [], 1, False
        match kind.name:
            case "BRANCH":
                inner = value[1]
            case "SUBPATTERN":
                inner = [value[3]]
            case "MAX_REPEAT" | "MIN_REPEAT":
                low, high, body = value
                inner, times, skipped = [body], max(low, 1) if high == _parser.MAXREPEAT else high, not low
        yield copies, skipped + sum(not choice.getwidth()[0] for choice in inner)
        for choice in inner:
            yield from _parts(choice, copies * times)


def suits_cudf(nodes: Any) -> bool:
    """`nodes` are from Python's regex parser."""
    parts = list(_parts(nodes))
    return sum(copies for copies, _ in parts) <= _MOST_ITEMS and all(empty < 2 for _, empty in parts)
