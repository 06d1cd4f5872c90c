"""`bits.load` and `bits.look` for a GPU, which cannot load eight bytes from an odd address.

Two aligned loads take the place of eight single bytes. Each holds a byte that the caller may read, so neither
leaves the allocation.
"""

from collections.abc import Callable
from typing import Any

from logsearch.kernels.runtime import bits
from logsearch.kernels.runtime.source import Bytes, Int


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The bytes from `first` to `last`, which are at most eight, and then any others."""
    text, first, last = arguments
    long = first.type

    def word_and_place(i: Any) -> tuple[Any, Any]:
        place = builder.and_(builder.add(builder.ptrtoint(text, long), i), long(7))
        address = builder.bitcast(builder.gep(text, [builder.sub(i, place)]), long.as_pointer())
        return builder.load(address, align=8), builder.shl(place, long(3))

    (low, shift), (high, _) = word_and_place(first), word_and_place(last)
    # In two steps, since a shift by 64 is undefined.
    high = builder.shl(builder.shl(high, long(1)), builder.sub(long(63), shift))
    return builder.or_(builder.lshr(low, shift), high)


def replacements(intrinsic: Callable[..., Any]) -> dict[Callable[..., Any], Callable[..., Any]]:
    """By the helper that each replaces. `intrinsic` is numba-cuda's, or Numba's own to run them on a CPU."""
    from numba import int64

    span = intrinsic(lambda typing, text, first, last: (int64(text, int64, int64), _generate))

    def load(text: Bytes, i: int) -> Int:
        return span(text, i, i + 7)

    def look(text: Bytes, i: int, end: int) -> Int:
        count = min(end - i, 8)
        return bits.first_bytes(span(text, i, i + count - 1), count) if count > 0 else 0

    return {bits.load: load, bits.look: look}
