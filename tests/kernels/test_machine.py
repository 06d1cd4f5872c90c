"""Both ways of loading machine code, whichever of them this processor uses."""

import struct

import llvmlite.binding as llvm
import pytest

from logsearch.kernels.runtime import machine, native

CODE = f"""
@primes = internal constant [4 x i64] [i64 2, i64 3, i64 5, i64 7]

define i64 @{machine.PREFIX}scaled(ptr %factor, i64 %i) {{
  %place = getelementptr i64, ptr @primes, i64 %i
  %prime = load i64, ptr %place
  %by = load i64, ptr %factor
  %product = mul i64 %prime, %by
  ret i64 %product
}}
"""


def _run(library):
    return [library.scaled(struct.pack("q", 10), i) for i in range(4)]


def test_linked_code_runs_and_finds_its_constants(monkeypatch):
    monkeypatch.setattr(machine, "FLAT", False)
    code = machine.target_machine().emit_object(llvm.parse_assembly(CODE))
    assert _run(native.Library(code, {"scaled": (2, 0)}, False)) == [20, 30, 50, 70]


@pytest.mark.skipif(not machine.FLAT, reason="only x86-64 Linux has flat code")
def test_flat_code_runs_and_finds_its_constants():
    code, (offset,) = machine.flattened(llvm.parse_assembly(CODE), ["scaled"], machine.target_machine())
    assert _run(native.Library(code, {"scaled": (2, offset)}, True)) == [20, 30, 50, 70]
