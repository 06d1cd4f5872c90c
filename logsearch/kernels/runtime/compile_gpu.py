"""Compiles the kernels for one NVIDIA architecture, such as 90, and writes them to stdout. It needs no GPU.

The output is a marshalled dict of `DeviceKernel` tuples by name. Arrays are bare pointers, as on the CPU.
"""

import gc
import marshal
import re
import sys
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import overload

from logsearch.kernels.runtime import aligned, bits, source
from logsearch.kernels.runtime.gpu import DeviceKernel

_REGISTERS = 64, 80, 96, 128
"""A kernel gets the fewest with which it spills none. At 128, sixteen warps still fit a multiprocessor."""
_LONG_PTX = 10_000  # lines. Such a kernel needs the most, and takes seconds to assemble.


def _atomic(operation: str) -> Callable[..., Any]:
    """numba-cuda's own atomics take arrays only."""
    from numba import int64
    from numba.cuda.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place, value = builder.gep(arguments[0], [arguments[1]]), arguments[2]
        if operation == "claim":
            return builder.extract_value(
                builder.cmpxchg(place, value.type(0), value, "monotonic", "monotonic"), 0
            )
        return builder.atomic_rmw(operation, place, value, "monotonic")

    atomic = intrinsic(lambda typing, array, index, value: (int64(array, int64, int64), generate))
    return lambda array, index, value: atomic(array, index, value)


def _count_ones() -> Callable[..., Any]:
    """One `popc`, for `bits.first_one` too. NVVM's LLVM is too old to find it in the portable arithmetic."""
    from numba import int64
    from numba.cuda.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    count = intrinsic(lambda typing, value: (int64(int64), generate))
    return lambda value: count(np.int64(value))


def _outlined(helper: Callable[..., Any]) -> Callable[..., Any]:
    """The helper inside a function that is called, where NVVM would copy it into each of its callers."""
    from numba import void
    from numba.cuda.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")

    mark = intrinsic(lambda typing: (void(), generate))
    body = FunctionType(helper.__code__, helper.__globals__)
    overload(body, strict=False)(source.implemented_by(helper))

    def call(*arguments: Any) -> Any:
        mark()
        return body(*arguments)

    return call


def _device_kernel(kernel: Callable[..., None], architecture: int) -> DeviceKernel:
    import numba
    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba import cuda

    looped = source.with_loop(kernel, source.GRID_STRIDE, cuda=cuda)
    ptx, _ = cuda.compile_ptx(looped, numba.void(*source.argument_types(kernel)), cc=divmod(architecture, 10))
    # Numba puts tables in constant memory, which holds 64 KiB and serves a warp one address at a time.
    ptx = re.sub(r"\.const\b", ".global", ptx)
    (entry,) = re.findall(r"\.entry (\w+)", ptx)
    for most in _REGISTERS[-1:] if ptx.count("\n") > _LONG_PTX else _REGISTERS:
        options = LinkerOptions(
            arch=f"sm_{architecture}", max_register_count=most, verbose=True, no_cache=True
        )
        linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
        compiled = DeviceKernel(entry, bytes(linker.link("cubin").code), ptx, linker.get_info_log())
        if not compiled.spills():
            break
    return compiled


def compile_kernels(architecture: int) -> bytes:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda looks up this alias, which NumPy 2.5 removed
    from numba.cuda import dispatcher
    from numba.cuda.cpython import numbers
    from numba.cuda.extending import intrinsic

    # Helpers are compiled for "the current device", which would take a driver and a context.
    device = SimpleNamespace(compute_capability=divmod(architecture, 10))
    dispatcher.get_current_device = lambda: device
    # Numba tells NVVM that no signed product or sum overflows, and NVVM then drops bits. The hashes rely on wrapping.
    assert callable(numbers._int_arith_flags)
    numbers._int_arith_flags = lambda kind: []
    kernels = source.all_kernels()
    own: dict[Callable[..., Any], Callable[..., Any]] = {
        **{helper: _outlined(helper) for helper in source.LARGE},
        **aligned.replacements(intrinsic),
        bits.count_ones: _count_ones(),
        source.together: lambda first, end: first + 1,
        source.fetch_add: _atomic("add"),
        source.fetch_or: _atomic("or"),
        source.fetch_max: _atomic("max"),
        source.claim: _atomic("claim"),
    }
    for function, body in ({helper: helper for helper in source.HELPERS} | own).items():
        overload(function, strict=False)(source.implemented_by(body))
    return marshal.dumps({kernel.__name__: tuple(_device_kernel(kernel, architecture)) for kernel in kernels})


if __name__ == "__main__":
    gc.disable()
    sys.stdout.buffer.write(compile_kernels(int(sys.argv[1])))
