"""Every kernel compiles for an H100, within its registers. This needs the compiler, and no GPU."""

import re

import numba
import numpy as np
import pytest

from logsearch.kernels.runtime import aligned, bits, source, wide

MOST_STACK = 1536  # bytes for each thread of a kernel that calls helpers, which save registers there
SPACIOUS = {"parse_records": 128}  # registers, and they may spill some; the others have at most 96


@pytest.mark.parametrize("kernel", source.all_kernels(), ids=lambda kernel: kernel.__name__)
def test_a_kernel_compiles_as_the_engine_launches_it(build, kernel):
    entry, cubin, ptx, report = build[kernel.__name__]
    assert cubin.startswith(b"\x7fELF") and entry.encode() in cubin and ".target sm_90" in ptx
    parameters = re.search(rf"\.entry {entry}\((.*?)\)", ptx, re.DOTALL)[1]
    assert re.findall(r"\.param \.\w(\d+)", parameters) == ["64"] * (1 + len(source.element_types(kernel)))
    assert not re.search(r"\b(?:fma|mad)\.\w*\.?f(?:32|64)", ptx), "a fused operation rounds unlike the CPU's"

    registers, stack = map(int, re.findall(r"used (\d+) registers.* (\d+) stack", report)[-1])
    assert registers <= SPACIOUS.get(kernel.__name__, 96)
    assert stack <= (MOST_STACK if "call" in re.findall(r"^\s*(\w+)", ptx, re.MULTILINE) else 0)
    assert "bytes spill stores" in report
    assert kernel.__name__ in SPACIOUS or not build[kernel.__name__].spills()


def test_wide_helpers_move_whole_words(build):
    assert len(re.findall(r"ld\.global\.\w+", build["count_ends"].ptx)) <= 2 * 9
    assert len(re.findall(r"st\.global\.u8", build["check_rebuilt"].ptx)) < 20


def test_bits_are_counted_by_one_instruction(build):
    ptx = "".join(kernel.ptx for kernel in build.values())
    assert "popc.b64" in ptx and str(0x33 * bits.ONES) not in ptx


def test_aligned_accesses_move_the_same_bytes():
    """They are written in LLVM's IR, so the CPU can run them."""
    numba.extending.register_jitable(bits.shift_down)
    numba.extending.register_jitable(bits.first_bytes)
    own = {
        helper: numba.njit(body) for helper, body in aligned.replacements(numba.extending.intrinsic).items()
    }
    look, load, word, copy = (own[helper] for helper in (bits.look, bits.load, wide.word, wide.copy))
    pointer = numba.types.CPointer(numba.uint8)
    as_pointer = numba.extending.intrinsic(
        lambda typing, address: (
            pointer(address),
            lambda c, builder, _, a: builder.inttoptr(a[0], c.get_value_type(pointer)),
        )
    )
    run_look = numba.njit(lambda address, i, end: look(as_pointer(address), i, end))
    run_load = numba.njit(lambda address, i: load(as_pointer(address), i))
    run_word = numba.njit(lambda address, i, n: word(as_pointer(address), i, n))
    run_copy = numba.njit(
        lambda target, to, text, size: copy(as_pointer(target), to, as_pointer(text), 1, size)
    )
    buffer = np.arange(200, 256, dtype=np.uint8)
    for text in (buffer[shift:] for shift in range(8)):
        for i in range(20):
            assert run_load(text.ctypes.data, i) == bits.load(text, i)
            assert [run_look(text.ctypes.data, i, end) for end in range(30)] == [
                bits.look(text, i, end) for end in range(30)
            ]
            assert run_word(text.ctypes.data, i, 1) == wide.word(text, i, 1)
            for size in range(30):
                run_copy((target := np.zeros(56, np.uint8)).ctypes.data, i, text.ctypes.data, size)
                assert target.tobytes() == (bytes(i) + text[1 : 1 + size].tobytes()).ljust(56, b"\0")
