"""Every kernel compiles for an H100, within its registers. This needs the compiler, and no GPU."""

import re

import numba
import numpy as np
import pytest

from logsearch.kernels.runtime import aligned, bits, source

MOST_REGISTERS = {"parse_records": 128, "find_words": 96}  # others: 48
MOST_STACK = (
    1024  # bytes for each thread of parse_records, whose calls save registers there. Others use none.
)


@pytest.mark.parametrize("kernel", source.all_kernels(), ids=lambda kernel: kernel.__name__)
def test_a_kernel_compiles_as_the_engine_launches_it(build, kernel):
    entry, cubin, ptx, report = build[kernel.__name__]
    assert cubin.startswith(b"\x7fELF") and entry.encode() in cubin and ".target sm_90" in ptx
    parameters = re.search(rf"\.entry {entry}\((.*?)\)", ptx, re.DOTALL)[1]
    assert re.findall(r"\.param \.\w(\d+)", parameters) == ["64"] * (1 + len(source.element_types(kernel)))
    assert not re.search(r"\b(?:fma|mad)\.\w*\.?f(?:32|64)", ptx), "a fused operation rounds unlike the CPU's"

    registers, stack = map(int, re.findall(r"used (\d+) registers.* (\d+) stack", report)[-1])
    assert registers <= MOST_REGISTERS.get(kernel.__name__, 48)
    assert stack <= (MOST_STACK if kernel.__name__ == "parse_records" else 0)
    spilled = re.search(rf"properties for {entry}\s.*?(\d+) bytes spill stores", report, re.DOTALL)[1]
    assert spilled == "0"


def test_bits_are_counted_by_one_instruction(build):
    ptx = "".join(kernel.ptx for kernel in build.values())
    assert "popc.b64" in ptx and str(0x33 * bits.ONES) not in ptx


def test_aligned_loads_read_the_same_bytes():
    """They are written in LLVM's IR, so the CPU can run them."""
    numba.extending.register_jitable(bits.shift_down)
    numba.extending.register_jitable(bits.first_bytes)
    own = {
        helper: numba.njit(body) for helper, body in aligned.replacements(numba.extending.intrinsic).items()
    }
    look, load = own[bits.look], own[bits.load]
    pointer = numba.types.CPointer(numba.uint8)
    as_pointer = numba.extending.intrinsic(
        lambda typing, address: (
            pointer(address),
            lambda c, builder, _, a: builder.inttoptr(a[0], c.get_value_type(pointer)),
        )
    )
    run_look = numba.njit(lambda address, i, end: look(as_pointer(address), i, end))
    run_load = numba.njit(lambda address, i: load(as_pointer(address), i))
    buffer = np.arange(200, 248, dtype=np.uint8)
    for text in (buffer[shift:] for shift in range(8)):
        for i in range(20):
            assert run_load(text.ctypes.data, i) == bits.load(text, i)
            assert [run_look(text.ctypes.data, i, end) for end in range(30)] == [
                bits.look(text, i, end) for end in range(30)
            ]
