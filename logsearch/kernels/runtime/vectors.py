"""The helpers of `wide.py`, `bits.load` and `bits.prefetch`, in LLVM's vector types, which it fits to any processor."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from logsearch.kernels.runtime import bits, wide
from logsearch.words import MIX

_BYTE, _LONG = ir.IntType(8), ir.IntType(64)
_BYTES, _LONGS = ir.VectorType(_BYTE, 64), ir.VectorType(_LONG, 8)


def _address(builder: Any, text: Any, i: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(text, [i]), kind.as_pointer())


def _load(builder: Any, text: Any, i: Any, kind: Any = _BYTES) -> Any:
    return builder.load(_address(builder, text, i, kind), align=1)


def _repeated(builder: Any, byte: Any) -> Any:
    one = builder.insert_element(_BYTES(None), builder.trunc(byte, _BYTE), ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 64)(None))


def _between(builder: Any, text: Any, i: Any, fold: Any, low: Any, high: Any) -> Any:
    above = builder.sub(
        builder.or_(_load(builder, text, i), _repeated(builder, fold)), _repeated(builder, low)
    )
    return builder.bitcast(
        builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(high, low))), _LONG
    )


def _unlike(builder: Any, text: Any, i: Any, other: Any, j: Any) -> Any:
    return builder.bitcast(
        builder.icmp_unsigned("!=", _load(builder, text, i), _load(builder, other, j)), _LONG
    )


def _digitless_hash(builder: Any, text: Any, i: Any, count: Any) -> Any:
    loaded, zero = _load(builder, text, i), _BYTES([0x30] * 64)
    digits = builder.icmp_unsigned("<", builder.sub(loaded, zero), _BYTES([10] * 64))
    count = builder.select(builder.icmp_signed("<", count, _LONG(64)), count, _LONG(64))
    counted = builder.icmp_signed("<", _BYTES(list(range(64))), _repeated(builder, count))
    kept = builder.select(counted, builder.select(digits, zero, loaded), _BYTES(None))
    eights = builder.bitcast(kept, _LONGS)
    keys = _LONGS([int(bits.signed(MIX**power)) for power in range(1, 9)])
    keyed = builder.xor(
        eights, keys
    )  # AVX2 multiplies only halves, and `eights` keeps what a zero half would lose
    products = builder.mul(
        builder.and_(keyed, _LONGS([(1 << 32) - 1] * 8)), builder.lshr(keyed, _LONGS([32] * 8))
    )
    add = get_or_insert_function(
        builder.module, ir.FunctionType(_LONG, [_LONGS]), "llvm.vector.reduce.add.v8i64"
    )
    return builder.call(add, [builder.add(products, eights)])


def _move(size: int) -> Callable[..., None]:
    def emit(builder: Any, target: Any, to: Any, source: Any, i: Any) -> None:
        kind = ir.VectorType(_BYTE, size)
        builder.store(_load(builder, source, i, kind), _address(builder, target, to, kind), align=1)

    return emit


def _prefetch(builder: Any, array: Any, i: Any) -> None:
    flag, pointer = ir.IntType(32), _BYTE.as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
    hint = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(
        hint, [_address(builder, array, i, _BYTE), flag(0), flag(3), flag(1)]
    )  # to read, into every cache


def _helper(emit: Callable[..., Any], result: Any) -> Callable[..., Any]:
    """Takes pointers and int64s, and passes them to `emit` after a builder."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *(builder.extract_value(arguments[0], n) for n in range(len(signature.args[0]))))

    call = intrinsic(lambda typing, arguments: (result(arguments), generate))
    return lambda *arguments: call(arguments)


def replacements() -> dict[Callable[..., Any], Callable[..., Any]]:
    """By the helper that each replaces."""
    return {
        bits.load: _helper(lambda builder, text, i: _load(builder, text, i, _LONG), int64),
        bits.prefetch: _helper(_prefetch, void),
        wide.marks_equal: _helper(
            lambda b, text, i, fold, byte: _between(b, text, i, fold, byte, byte), int64
        ),
        wide.marks_between: _helper(_between, int64),
        wide.marks_unlike: _helper(_unlike, int64),
        wide.digitless_hash: _helper(_digitless_hash, int64),
        wide.move_8: _helper(_move(8), void),
        wide.move_32: _helper(_move(32), void),
    }
