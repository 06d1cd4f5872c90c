"""`python -P bench/gil.py REPORT MODULE ARGUMENT...` runs a module, and reports its CPU time under the GIL.

A timer of the process's CPU time interrupts whichever thread is running, and a native handler counts whether
that thread holds the GIL. A profiler that samples by the wall clock would also count the time for which the
holder waits for a core. Linux only. It imports nothing from `bench`, so that it can measure any checkout.
"""

import ctypes
import json
import runpy
import signal
import sys
import time
from pathlib import Path

import llvmlite.binding as llvm

INTERVAL = 0.001  # the kernel rounds it up to a tick

_HANDLER = """
define void @handler(i32 %signal) {{
  %holds_gil = inttoptr i64 {holds_gil} to ptr
  %counts = inttoptr i64 {counts} to ptr
  %held = call i32 %holds_gil()
  %count = getelementptr i64, ptr %counts, i32 %held
  atomicrmw add ptr %count, i64 1 monotonic
  ret void
}}
"""


def main(report: str, module: str, *arguments: str) -> None:
    start_up = time.process_time()  # the interpreter's and llvmlite's, which all counts as held
    counts = (ctypes.c_int64 * 2)()
    holds_gil = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    code = llvm.create_mcjit_compiler(
        llvm.parse_assembly(_HANDLER.format(holds_gil=holds_gil, counts=ctypes.addressof(counts))),
        llvm.Target.from_default_triple().create_target_machine(jit=True),
    )
    code.finalize_object()
    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(code.get_function_address("handler")))
    sys.argv = [module, *arguments]
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        sampled, samples = time.process_time() - start, sum(counts)
        held = start_up + sampled * counts[1] / max(samples, 1)
        Path(report).write_text(json.dumps({"held": held, "total": start_up + sampled, "samples": samples}))


if __name__ == "__main__":
    main(*sys.argv[1:])
