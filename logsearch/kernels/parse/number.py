"""Decimal text to the bits of the nearest float64, by the Eisel-Lemire method.

A GPU fuses floating-point operations where a CPU does not, and the two must agree. So short numbers take
one division, which both round correctly, and the rest use only integers.
"""

from __future__ import annotations

import numpy as np

from logsearch.columns import ABSENT, COUNT_LIMIT
from logsearch.kernels.parse.row import LONGEST_STRING, UNDECIDED
from logsearch.kernels.runtime.bits import (
    LOWER,
    at,
    begins,
    below,
    count_ones,
    literal,
    look,
    plus,
    shift_down,
    signed,
)
from logsearch.kernels.runtime.source import Bytes, Int, large, shared
from logsearch.kernels.text.chars import (
    ALNUM,
    COMMA,
    DIGIT,
    DOT,
    MINUS,
    PLUS,
    ZERO,
    has,
    is_a,
    peek,
    skip,
    whole,
)

INFINITY = 0x7FF << 52
NAN = 0x7FF8 << 48

_SIGN = signed(1 << 63)
_LEAST_POWER, _GREATEST_POWER = -342, 308
_NAN, _INF, _INFINITY = literal(b"nan"), literal(b"inf"), literal(b"infinity")
_MILLISECONDS, _INFO = literal(b"ms"), literal(b"info")
_TENS = np.array([float(10**power) for power in range(23)])  # those that a float64 holds exactly


def _leading_bits_of_five_to(power: int) -> int:
    value: int = 5 ** abs(power)
    if power < 0:
        bits = value.bit_length()
        value = (1 << (bits + 127 if power >= -27 else 2 * bits + 128)) // value + 1
    return value << 128 >> value.bit_length()


_FIVES = (
    np.array(
        [
            divmod(_leading_bits_of_five_to(power), 1 << 64)
            for power in range(_LEAST_POWER, _GREATEST_POWER + 1)
        ],
        np.uint64,
    )
    .ravel()
    .view(np.int64)
)


@shared
def _high_product(a: Int, b: Int) -> Int:
    """The upper half of an unsigned 128-bit product."""
    a0, a1, b0, b1 = a & 0xFFFFFFFF, shift_down(a, 32), b & 0xFFFFFFFF, shift_down(b, 32)
    middle = plus(a1 * b0, shift_down(a0 * b0, 32))
    other = plus(a0 * b1, middle & 0xFFFFFFFF)
    return plus(a1 * b1, shift_down(middle, 32) + shift_down(other, 32))


@shared
def _nearest(digits: Int, power: int) -> Int:
    """The float64 nearest to `digits * 10**power`, where `digits` is unsigned."""
    if digits == 0 or power < _LEAST_POWER:
        return np.int64(0)
    if power > _GREATEST_POWER:
        return np.int64(INFINITY)
    smeared = digits
    for doubling in range(6):
        smeared |= shift_down(smeared, 1 << doubling)
    zeros = 64 - count_ones(smeared)
    digits <<= zeros
    entry = 2 * (power - _LEAST_POWER)
    high, low = _high_product(digits, _FIVES[entry]), digits * _FIVES[entry]
    if high & 0x1FF == 0x1FF:
        carry = _high_product(digits, _FIVES[entry + 1])
        low = plus(low, carry)
        if below(low, carry):
            high = plus(high, 1)
    top = shift_down(high, 63)
    mantissa = shift_down(high, top + 9)
    exponent = (217706 * power >> 16) + 63 + top - zeros + 1023
    if exponent <= 0:
        mantissa = mantissa >> min(1 - exponent, 63)
        return (mantissa + (mantissa & 1)) >> 1
    if below(low, 2) and -4 <= power <= 23 and mantissa & 3 == 1 and mantissa << (top + 9) == high:
        mantissa -= 1  # a tie goes to the even neighbour
    if exponent >= 0x7FF:
        return np.int64(INFINITY)
    return ((exponent - 1) << 52) + ((mantissa + (mantissa & 1)) >> 1)


@shared
def _integer_end(text: Bytes, start: int, end: int) -> int:
    """The end of the digits at `start`, taking in thousands separators."""
    i = skip(text, start, end, DIGIT)
    if 0 < i - start <= 3 and at(text, start) != ZERO:
        while peek(text, i, end) == COMMA and skip(text, i + 1, end, DIGIT) == i + 4:
            i += 4
    return i


@large
def any_number(text: Bytes, start: int, end: int, decimal_mark: int) -> tuple[Int, int, bool]:
    """As `read_number`, but slower. The `decimal_mark` is a dot or a comma."""
    first = peek(text, start, end)
    sign = _SIGN if first == MINUS else np.int64(0)
    i = start + 1 if first == MINUS or first == PLUS else start
    point = _integer_end(text, i, end) if decimal_mark == DOT else skip(text, i, end, DIGIT)
    stop = point
    if peek(text, point, end) == decimal_mark and is_a(peek(text, point + 1, end), DIGIT):
        stop = skip(text, point + 1, end, DIGIT)
    if stop == i:
        eight = look(text, i, end) | LOWER
        stop = i + (8 if begins(eight, _INFINITY) else 3)
        longer = is_a(peek(text, stop, end), ALNUM) and not has(text, stop, end, _MILLISECONDS)
        if longer or not (begins(eight, _NAN) or begins(eight, _INF)):
            return np.int64(0), start, False
        return (np.int64(NAN) if begins(eight, _NAN) else sign | INFINITY), stop, False
    digits, power, cut = np.int64(0), min(point + 1 - stop, 0), False
    while i < stop:
        digit = at(text, i) - ZERO
        if digit >= 0 and below(digits, 10**18):
            digits = plus(digits * 10, digit)
        elif digit >= 0:
            power += 1
            cut = cut or digit > 0
        i += 1
    if peek(text, stop, end) | 0x20 == 0x65:
        mark = peek(text, stop + 1, end)
        i = stop + 2 if mark == MINUS or mark == PLUS else stop + 1
        scale, after = whole(text, i, end)
        if after > i:
            scale = scale if scale >= 0 else 1 << 31
            power, stop = power + (-scale if mark == MINUS else scale), after
    bits = _nearest(digits, power)
    if cut and bits != _nearest(plus(digits, 1), power):
        if stop - start > LONGEST_STRING:
            return np.int64(0), start, False
        return np.int64(UNDECIDED + (start << 8) + stop - start), stop, False
    return sign | bits, stop, stop == point


@shared
def _digits(text: Bytes, i: int, end: int, digits: Int) -> tuple[Int, int, int]:
    """Appends the digits at `i` to `digits`. Also returns their end, and the byte there."""
    while i < end:
        byte = at(text, i)
        if not below(byte - ZERO, 10):
            return digits, i, byte
        digits, i = plus(digits * 10, byte - ZERO), i + 1
    return digits, i, 0


@large
def read_number(text: Bytes, start: int, end: int) -> tuple[Int, int, bool]:
    """The number at `start`: its bits, its end (`start` if there is none) and whether it is all digits."""
    first = start + 1 if peek(text, start, end) == MINUS else start
    digits, point, after = _digits(text, first, end, np.int64(0))
    stop, power = point, 0
    if after == DOT and is_a(peek(text, point + 1, end), DIGIT):
        digits, stop, after = _digits(text, point + 1, end, digits)
        power = point + 1 - stop
    size = point - first - power
    grouped = after == COMMA and is_a(peek(text, stop + 1, end), DIGIT)
    if after | 0x20 == 0x65:  # the usual exponent has a sign
        mark = peek(text, stop + 1, end)
        scale, last, _ = _digits(text, stop + 2, end, np.int64(0))
        if (mark == MINUS or mark == PLUS) and 2 < last - stop <= 5:
            power, stop = power + (-scale if mark == MINUS else scale), last
        else:
            size = 0
    if size == 0 or size > 19 or grouped:
        return any_number(text, start, end, DOT)
    if below(digits, 1 << 53) and -22 <= power <= 0:
        bits = np.float64(np.float64(digits) / _TENS[np.uint64(-power)]).view(np.int64)
    else:
        bits = _nearest(digits, power)
    return (bits | _SIGN if first > start else bits), stop, stop == point


@shared
def has_decimal_comma(text: Bytes, start: int, end: int) -> bool:
    """Whether the number may be written as `0,25` is, with so few digits that the host need not round it."""
    first = start + 1 if peek(text, start, end) == MINUS else start
    comma = skip(text, first, end, DIGIT)
    if comma == first or peek(text, comma, end) != COMMA:
        return False
    stop = skip(text, comma + 1, end, DIGIT)
    return comma + 1 < stop <= first + 20 and peek(text, stop, end) != DOT and peek(text, stop, end) != COMMA


@shared
def is_special(eight: int) -> bool:
    """Whether a word begins with `nan` or `inf`, and is not the most common such word."""
    eight |= LOWER
    return begins(eight, _NAN) or (begins(eight, _INF) and not begins(eight, _INFO))


@shared
def starts_number(text: Bytes, i: int, end: int) -> bool:
    eight = look(text, i, end)
    if eight & 255 == MINUS or eight & 255 == PLUS:
        eight = shift_down(eight, 8)
    if eight & 255 == DOT:
        return is_a(eight >> 8 & 255, DIGIT)
    return is_a(eight & 255, DIGIT) or is_special(eight)


@shared
def as_count(value: Int) -> int:
    """The value as a step or a rank, or ABSENT."""
    number = np.int64(value).view(np.float64)
    return np.int64(number) if 0 <= number < COUNT_LIMIT and np.int64(number) == number else ABSENT  # type: ignore[return-value]
