"""The helpers that read or write eight bytes at once, for a GPU, which cannot do so at an odd address.

Two aligned loads take the place of eight single bytes. In `bits.load` each holds a byte that the caller may read, so
neither leaves the allocation. `bits.look` and `wide.word` may read on into the padding, which takes fewer instructions,
and neighbours then share a load, so that sixty-four bytes take nine.
"""

from collections.abc import Callable
from typing import Any

from logsearch.kernels.runtime import bits, wide
from logsearch.kernels.runtime.source import Bytes, Int


def _word_and_place(builder: Any, text: Any, i: Any) -> tuple[Any, Any]:
    """The address of the aligned word that holds a byte, and which of its bytes that is."""
    long = i.type
    place = builder.and_(builder.add(builder.ptrtoint(text, long), i), long(7))
    return builder.bitcast(builder.gep(text, [builder.sub(i, place)]), long.as_pointer()), place


def _joined(builder: Any, low: Any, high: Any, place: Any) -> Any:
    """Eight bytes from this place in the word at `low`, which go on in the word at `high`."""
    long = place.type
    low, high, shift = builder.load(low, align=8), builder.load(high, align=8), builder.shl(place, long(3))
    # In two steps, since a shift by 64 is undefined.
    high = builder.shl(builder.shl(high, long(1)), builder.sub(long(63), shift))
    return builder.or_(builder.lshr(low, shift), high)


def _span(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The bytes from `first` to `last`, which are at most eight, and then any others."""
    text, first, last = arguments
    low, place = _word_and_place(builder, text, first)
    return _joined(builder, low, _word_and_place(builder, text, last)[0], place)


def _word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    text, i, n = arguments
    first, place = _word_and_place(builder, text, i)
    low, high = builder.gep(first, [n]), builder.gep(first, [builder.add(n, n.type(1))])
    return _joined(builder, low, high, place)


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _word_and_place(builder, *arguments)[1]


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """At an aligned address."""
    target, to, eight = arguments
    builder.store(eight, builder.bitcast(builder.gep(target, [to]), eight.type.as_pointer()), align=8)
    return eight


def replacements(intrinsic: Callable[..., Any]) -> dict[Callable[..., Any], Callable[..., Any]]:
    """By the helper that each replaces. `intrinsic` is numba-cuda's, or Numba's own to run them on a CPU."""
    from numba import int64

    span = intrinsic(lambda typing, text, first, last: (int64(text, int64, int64), _span))
    nth = intrinsic(lambda typing, text, i, n: (int64(text, int64, int64), _word))
    place = intrinsic(lambda typing, text, i: (int64(text, int64), _place))
    store = intrinsic(lambda typing, target, to, eight: (int64(target, int64, int64), _store))

    def load(text: Bytes, i: int) -> Int:
        return span(text, i, i + 7)

    def look(text: Bytes, i: int, end: int) -> Int:
        if i + 8 <= end:
            return nth(text, i, 0)
        return bits.first_bytes(nth(text, i, 0), end - i) if i < end else 0

    def word(text: Bytes, i: int, n: int) -> Int:
        return nth(text, i, n)

    def copy(target: Bytes, to: int, source: Bytes, i: int, size: int) -> None:
        end = i + size
        while i < end and place(target, to):
            target[to], to, i = source[i], to + 1, i + 1
        while i + 8 <= end:
            store(target, to, span(source, i, i + 7))
            to, i = to + 8, i + 8
        while i < end:
            target[to], to, i = source[i], to + 1, i + 1

    return {bits.load: load, bits.look: look, wide.word: word, wide.copy: copy}
