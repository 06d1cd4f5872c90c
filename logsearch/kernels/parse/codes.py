"""What has stood in for plain characters on the way.

Control characters are spelled out as syslog's and CloudWatch's `#015`, or JSON's `\\u001b`. A page or a chat
that a log is copied from turns spaces into no-break spaces.
"""

from __future__ import annotations

from logsearch.kernels.runtime.bits import at, literal
from logsearch.kernels.runtime.source import Bytes, shared
from logsearch.kernels.text.chars import (
    CR,
    DIGIT,
    ESC,
    LETTER,
    LF,
    OPEN_SQUARE,
    SPACE,
    TAB,
    has,
    is_a,
    peek,
    peek_back,
    skip,
)

NUMBER_SIGN = 0x23
NO_BREAK_START = 0xC2  # the first byte of a no-break space
_NO_BREAK = literal("\N{NO-BREAK SPACE}".encode())
_TAB, _LF, _CR, _ESC, _JSON_ESC = map(literal, (b"#011", b"#012", b"#015", b"#033[", b"\\u001b["))


@shared
def is_no_break_space(text: Bytes, i: int, end: int) -> bool:
    return has(text, i, end, _NO_BREAK)


@shared
def code_size(text: Bytes, start: int, i: int, end: int) -> int:
    """That of what may be a code at a `#` or a backslash, whatever its digits are; else 0. `Step #015` is none."""
    if at(text, i) != NUMBER_SIGN:
        digits = peek(text, i + 1, end) == 0x75 and skip(text, i + 2, end, DIGIT) == i + 5
        return 6 if digits and peek(text, i + 5, end) == 0x62 else 0
    counts = (  # after a word, which the `Z` that ends a stamp is not
        peek_back(text, i, start) == SPACE
        and is_a(peek_back(text, i - 1, start), LETTER)
        and is_a(peek_back(text, i - 2, start), LETTER)
    )
    if skip(text, i + 1, end, DIGIT) < i + 4 or (counts and peek(text, i + 4, end) != OPEN_SQUARE):
        return 0
    return 4


@shared
def coded_byte(text: Bytes, i: int, end: int) -> int:
    """0 for none."""
    if has(text, i, end, _ESC) or has(text, i, end, _JSON_ESC):
        return ESC
    return (
        CR
        if has(text, i, end, _CR)
        else LF
        if has(text, i, end, _LF)
        else TAB
        if has(text, i, end, _TAB)
        else 0
    )
