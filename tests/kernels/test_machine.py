"""Both ways of loading machine code, whichever of them this processor uses."""

import struct
import subprocess
import sys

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


def test_indexing_with_compiled_kernels_imports_no_parser(tmp_path):
    (log := tmp_path / "a.log").write_text("2025-04-12 10:00:00,000 INFO step 1 loss 2.5\n")
    script = "import sys; from logsearch import Archive; Archive(sys.argv[1]).index(sys.argv[2]); print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "index", log]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "logsearch.kernels.parse.parsing" in modules
    assert not {f"logsearch.kernels.parse.{name}" for name in ("number", "patterns", "stamp")} & set(modules)
