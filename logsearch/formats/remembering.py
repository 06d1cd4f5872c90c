"""Logs repeat a few templates, so what a regex makes of one record is kept for those that differ only in digits."""

import re
from re import _compiler as compiler  # type: ignore[attr-defined]
from re import _parser as parser  # type: ignore[attr-defined]
from typing import Any, TypeVar

ZEROED = bytes.maketrans(b"123456789", b"0" * 9)

_DIGITS = range(ord("0"), ord("9") + 1)
_ROOM = 32_768  # templates
_LONGEST = 2000  # bytes of one
_NO_LITERAL = re.compile(r"\\[^\dN]|(?P<set>\[\^?\]?(?:\\.|[^\]\\])*\])|\{\d*,?\d*\}", re.DOTALL)

Value = TypeVar("Value")


def template_of(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass").translate(ZEROED)


def without_numbers(text: str, more: bytes = b"") -> str:
    """Less its digits and spaces, and any `more` characters."""
    left = text.encode("utf-8", "surrogatepass").translate(None, b"0123456789 \t\v\f" + more)
    return left.decode("utf-8", "surrogatepass")


def remember(known: dict[bytes, Value], template: bytes, value: Value) -> Value:
    """Keeps `known` small."""
    if len(known) == _ROOM:
        known.clear()
    if len(template) <= _LONGEST:
        known[template] = value
    return value


def literals(pattern: str) -> str:
    """A regex less the parts that hold a digit without naming one: its escapes, counts and `0-9`."""
    return _NO_LITERAL.sub(lambda found: (found["set"] or "").replace("0-9", ""), pattern)


def is_blind(pattern: str) -> bool:
    """True only if it cannot tell one digit from another."""
    return not re.search(r"\d|\(\?P=|\\N", literals(pattern))


def _names_a_digit(node: Any) -> bool:
    """Takes any part of a parsed regex. A reference to a group may stand for one."""
    match node:
        case (parser.LITERAL | parser.NOT_LITERAL, int(code)):
            return code in _DIGITS
        case (parser.RANGE, (int(low), int(high))):
            return low in _DIGITS[1:] or high in _DIGITS[:-1]
        case (parser.GROUPREF | parser.GROUPREF_EXISTS, _):
            return True
    return isinstance(node, tuple | list | parser.SubPattern) and any(map(_names_a_digit, node))


def _widened(nodes: Any) -> Any:
    def widen(kind: Any, value: Any) -> Any:
        match kind:
            case _ if not _names_a_digit((kind, value)):
                return kind, value
            case parser.LITERAL | parser.NOT_LITERAL | parser.IN:
                return parser.BRANCH, (None, [one((kind, value)), parser.parse("[0-9]")])
            case parser.BRANCH:
                return kind, (None, list(map(_widened, value[1])))
            case parser.SUBPATTERN | parser.MAX_REPEAT | parser.MIN_REPEAT | parser.ASSERT:
                return kind, (*value[:-1], _widened(value[-1]))
            case parser.ASSERT_NOT:
                return parser.ASSERT, (1, one())
        raise NotImplementedError(kind)

    def one(*items: Any) -> Any:
        return parser.SubPattern(nodes.state, list(items))

    return one(*(widen(*node) for node in nodes))


def for_any_digits(pattern: str) -> re.Pattern[str]:
    """A regex that matches at least the texts which this one would match with other digits in them."""
    try:
        return compiler.compile(_widened(parser.parse(pattern)))  # type: ignore[no-any-return]
    except NotImplementedError:
        return re.compile("")
