"""`python -P bench/gil.py REPORT MODULE ARGUMENT...` runs a module, and reports its CPU time under the GIL.

A timer of the process's CPU time interrupts whichever thread is running, and a native handler counts whether
that thread holds the GIL. A profiler that samples by the wall clock would also count the time for which the
holder waits for a core. Linux only. It can measure any checkout. With `--jobs` among the arguments
it measures this checkout's indexing workers too.
"""

import ctypes
import functools
import json
import mmap
import os
import runpy
import signal
import struct
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

INTERVAL = 0.001  # the kernel rounds it up to a tick

_kept: list[object] = []  # what the handler needs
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


def _sample(counts: Any) -> None:
    """From now on, counts the samples without the GIL and those with it in two int64s."""
    holds_gil = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    code = llvm.create_mcjit_compiler(
        llvm.parse_assembly(_HANDLER.format(holds_gil=holds_gil, counts=ctypes.addressof(counts))),
        llvm.Target.from_default_triple().create_target_machine(jit=True),
    )
    code.finalize_object()
    _kept.append((code, counts))
    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(code.get_function_address("handler")))
    signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)


def start_worker(folder: str, setup: Any) -> Any:
    """Runs in a worker, in place of its start. Its counts are in a file, since it ends by being killed."""
    from logsearch.indexer.schedule import processes

    started = processes._start(setup)
    (path := Path(folder, str(os.getpid()))).write_bytes(struct.pack("3q", 0, 0, setup.threads))
    with path.open("r+b") as file:
        _sample((ctypes.c_int64 * 2).from_buffer(mmap.mmap(file.fileno(), 0)))
    return started


def _watch_workers(folder: str) -> list[dict[str, float]]:
    """The list gains each indexing worker's figures as it is stopped."""
    from bench import gil
    from logsearch import pool
    from logsearch.indexer.schedule import processes, runner

    # Only small jobs fork their workers, and jobs of two sizes are to be compared.
    runner.ready_to_fork = lambda modules: False
    workers, kill = [], pool.Worker.kill

    def measured(worker: Any) -> None:
        if not (counts := Path(folder, str(pid := worker._process.pid))).exists():
            return kill(worker)  # it has only read logs for joining, or has been measured
        free, held, threads = struct.unpack("3q", counts.read_bytes())
        counts.unlink()
        memory = 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        workers.append({"share": held / max(free + held, 1), "threads": threads, "memory": memory})
        kill(worker)

    processes._start, pool.Worker.kill = functools.partial(gil.start_worker, folder), measured
    return workers


def main(report: str, module: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        workers = _watch_workers(folder) if "--jobs" in arguments else []
        start_up = time.process_time()  # the interpreter's and llvmlite's, which all counts as held
        _sample(counts := (ctypes.c_int64 * 2)())
        sys.argv = [module, *arguments]
        start = time.process_time()
        try:
            runpy.run_module(module, run_name="__main__")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            sampled, samples = time.process_time() - start, sum(counts)
            held = start_up + sampled * counts[1] / max(samples, 1)
            total = start_up + sampled + sum(os.times()[2:4])
            Path(report).write_text(
                json.dumps({"held": held, "total": total, "samples": samples, "workers": workers})
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
