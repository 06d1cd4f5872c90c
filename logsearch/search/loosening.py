"""Makes a parsed regular expression take any digit where it takes one, so that it can be tried on templates."""

from re import _parser  # type: ignore[attr-defined]
from typing import Any

_ZERO, _NINE = b"09"
_ANY_DIGIT = _parser.RANGE, (_ZERO, _NINE)
_BLIND = _parser.ANY, _parser.AT, _parser.FAILURE


class _Unfit(Exception):
    pass


def _tells_digits_apart(items: list[Any]) -> bool:
    """For the members of a set."""
    ranges = [
        (value, value) if kind is _parser.LITERAL else value
        for kind, value in items
        if kind in (_parser.LITERAL, _parser.RANGE)
    ]
    return (
        0 < sum(any(low <= digit <= high for low, high in ranges) for digit in range(_ZERO, _NINE + 1)) < 10
    )


def _loosened(nodes: Any) -> bool:
    changed = False
    for place, (kind, value) in enumerate(nodes):
        if kind in (_parser.LITERAL, _parser.NOT_LITERAL, _parser.IN):
            items = value if kind is _parser.IN else [(_parser.LITERAL, value)]
            if _tells_digits_apart(items):
                negated = kind is _parser.NOT_LITERAL or items[0][0] is _parser.NEGATE
                nodes[place], changed = (
                    (_parser.ANY, None) if negated else (_parser.IN, [*items, _ANY_DIGIT]),
                    True,
                )
        elif kind is _parser.BRANCH:
            changed |= any([_loosened(branch) for branch in value[1]])
        elif kind in (_parser.SUBPATTERN, _parser.ASSERT):
            changed |= _loosened(value[-1])
        elif kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT) and value[1] <= 1:
            changed |= _loosened(value[2])
        elif kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT, _parser.ASSERT_NOT):
            if _loosened(value[-1]):  # it could then match less, or take far longer to fail
                raise _Unfit
        elif kind not in _BLIND:
            raise _Unfit
    return changed


def loosen(nodes: Any) -> bool | None:
    """Changes the nodes in place, and returns whether it had to. None if no such expression can stand in for them."""
    try:
        return _loosened(nodes)
    except _Unfit:
        return None
