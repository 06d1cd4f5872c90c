"""Logs repeat a few templates, so what a regex makes of one record is kept for those that differ only in digits."""

import re
from typing import TypeVar

ZEROED = bytes.maketrans(b"123456789", b"0" * 9)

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


def is_blind(pattern: re.Pattern[str]) -> bool:
    """True only if it cannot tell one digit from another."""
    return not re.search(r"\d|\(\?P=|\\N", literals(pattern.pattern))
