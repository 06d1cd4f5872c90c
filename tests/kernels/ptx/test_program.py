"""The PTX runner itself: what it catches, and instructions whose results are worked out from their definitions."""

import numpy as np
import pytest

from tests.kernels.ptx import arena
from tests.kernels.ptx.instructions import UnknownPtx
from tests.kernels.ptx.program import KernelFault, program_of

pytestmark = pytest.mark.usefixtures("c_compiler")

MODULE = """.version 8.0
.global .align 16 .b8 table[16] = {7};
.func (.param .b32 result) fill(.param .b64 where)
{
    .reg .b64 %rd1;
    ld.param.u64 %rd1, [where];
    st.u64 [%rd1], 5;
    st.param.b32 [result+0], 6;
    ret;
}
.visible .entry test(.param .u64 memory)
{
    .local .align 16 .b8 depot[16];
    .reg .pred %p;
    .reg .b32 %r, %s;
    .reg .b64 %base, %rd, %re;
    ld.param.u64 %base, [memory];
    BODY
    ret;
}"""
RESULTS = {
    "popc.b64 %r, -2": 63,
    "clz.b64 %r, 1": 63,
    "clz.b32 %r, 0": 32,
    "brev.b32 %r, 6": 0x60000000,
    "brev.b64 %rd, 1": 1 << 63,
    "bfind.u64 %r, 256": 8,
    "bfind.shiftamt.u32 %r, 1": 31,
    "bfind.s32 %r, -1": 0xFFFFFFFF,
    "bfe.u32 %r, 0xABCD, 4, 8": 0xBC,
    "bfe.s32 %r, 0xABCD, 4, 8": 0xFFFFFFBC,
    "bfe.u64 %rd, -1, 60, 8": 15,
    "bfi.b64 %rd, 0xFF, 0x1001, 4, 4": 0x10F1,
    "prmt.b32 %r, 0x33221100, 0xF7665544, 0xF420": 0xFF442200,
    "lop3.b32 %r, 0xF0, 0xCC, 0xAA, 0x68": 0x68,
    "shf.l.wrap.b32 %r, 0x80000000, 1, 33": 3,
    "shf.r.clamp.b32 %r, 1, 2, 40": 2,
    "shl.b64 %rd, 1, 64": 0,
    "shr.s32 %r, -8, 99": 0xFFFFFFFF,
    "shr.u64 %rd, -1, 64": 0,
    "mul.hi.u64 %rd, -1, -1": (1 << 64) - 2,
    "mul.hi.s64 %rd, -1, -1": 0,
    "mul.wide.s32 %rd, -2, 3": (1 << 64) - 6,
    "mad.wide.u32 %rd, -1, 2, 2": 1 << 33,
    "mad.lo.s32 %r, 3, 4, -5": 7,
    "rem.s32 %r, -7, 4": (1 << 32) - 3,
    "min.u32 %r, -1, 2": 2,
    "max.s32 %r, -1, 2": 2,
    "cvt.s32.s8 %r, 0x180": 0xFFFFFF80,
    "cvt.rzi.s32.f64 %r, 0d7FF0000000000000": 0x7FFFFFFF,
    "cvt.rn.f64.s64 %rd, 1": 0x3FF << 52,
    "mov.b64 %rd, {1, 2}": 2 << 32 | 1,
    "{ .reg .b32 low; mov.b64 {low, %s}, 0x500000004; } mov.u32 %r, %s": 5,
    "setp.lt.u32 %p, -1, 0; selp.b32 %r, 1, 2, %p": 2,
    "setp.neu.f64 %p, 0d7FF8000000000000, 0d7FF8000000000000; selp.b32 %r, 1, 2, %p": 1,
    "st.u64 [%base], -3; atom.global.max.s64 %re, [%base], 2; ld.u64 %rd, [%base]": 2,
    "st.u64 [%base], -3; red.global.min.u64 [%base], 2; atom.cas.b64 %rd, [%base], 1, 9": 2,
    "st.local.v2.u32 [depot+8], {1, 2}; ld.local.u64 %rd, [depot+8]": 2 << 32 | 1,
    "ld.global.nc.v2.u64 {%re, %rd}, [table]; add.s64 %rd, %rd, %re": 7,
    "T: .branchtargets A, B; mov.u32 %r, 1; brx.idx %r, T; A: mov.u32 %r, 9; B: add.s32 %r, %r, 1": 2,
    "mov.u64 %re, depot; { .param .b64 p; st.param.b64 [p+0], %re; .param .b32 v; call.uni (v), fill, (p);"
    " ld.param.b32 %r, [v+0]; } ld.local.u64 %rd, [depot]": 11,
}


def run(body, memory, blocks=1, threads=1):
    program_of("test", MODULE.replace("BODY", body)).run(blocks, threads, [memory.ctypes.data])


def test_instructions():
    memory = arena.allocate(8 + 8 * len(RESULTS))
    case = "mov.u32 %r, 0; mov.u64 %rd, 0; {}; cvt.u64.u32 %re, %r; add.s64 %rd, %rd, %re; st.u64 [%base+{}], %rd;"
    run("\n".join(case.format(text, 8 + 8 * number) for number, text in enumerate(RESULTS)), memory)
    assert dict(zip(RESULTS, memory.view(np.uint64)[1:].tolist(), strict=True)) == RESULTS


def test_every_thread_runs_once_and_atomics_lose_nothing():
    (memory := arena.allocate(8)).fill(0)
    number = "mov.u32 %r, %tid.x; mad.lo.s32 %r, %ctaid.x, %ntid.x, %r; cvt.u64.u32 %rd, %r;"
    run(number + "atom.global.add.u64 %re, [%base], %rd;", memory, 1000, 128)
    assert memory.view(np.int64)[0] == sum(range(128_000))


@pytest.mark.parametrize(
    "text",
    [
        "shfl.sync.up.b32 %r, %r, 1, 0, -1",
        "add.sat.s32 %r, 1, 2",
        "ld.shared.u32 %r, [%rd]",
        "mov.u32 %r, %tid.y",
    ],
)
def test_what_is_unknown_fails(text):
    with pytest.raises(UnknownPtx):
        run(f"{text};", arena.allocate(8))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("ld.global.u64 %rd, [%base+4]", "misaligned load"),
        ("ld.global.v2.u64 {%rd, %re}, [%base+8]", "misaligned load"),
        ("st.u32 [%base+2], 0", "misaligned store"),
        ("ld.u8 %r, [%base+20]", "load out of bounds"),
        ("ld.u8 %r, [%base+-1]", "load out of bounds"),
        ("ld.u64 %rd, [%base+24]", "load out of bounds"),
        ("st.global.u64 [%base+16], 0", "store out of bounds"),
        ("atom.global.or.b64 %rd, [%base+4096], 1", "store out of bounds"),
        ("ld.local.u8 %r, [depot+16]", "load out of bounds"),
        ("ld.global.u8 %r, [depot]", "load out of bounds"),
        ("ld.global.u8 %r, [table+16]", "load out of bounds"),
        ("st.global.u8 [table], 1", "store out of bounds"),
    ],
)
def test_a_bad_access_fails(text, fault):
    with pytest.raises(KernelFault, match=f"test: {fault} .* at line 18 "):
        run(f"{text};", arena.allocate(20), 2, 32)


def test_host_memory_and_freed_memory_are_out_of_bounds():
    program, memory = program_of("test", MODULE.replace("BODY", "ld.u8 %r, [%base];")), arena.allocate(8)
    address, host = memory.ctypes.data, np.zeros(1)
    program.run(1, 1, [address])
    del memory
    for stale in (address, host.ctypes.data):
        with pytest.raises(KernelFault, match="out of bounds"):
            program.run(1, 1, [stale])
