"""Builds a kernel's PTX with the C compiler, and runs it on racing threads.

This shows what the real compiler's code computes. It says nothing of speed, warps, or a GPU's weaker ordering
of memory accesses.
"""

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tests.kernels.ptx import arena
from tests.kernels.ptx.translate import translate

# Optimising the largest kernel would take longer than all the tests that run it.
_COMPILE = "cc", "-O0", "-w", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC", "-pthread", "-x", "c", "-"


class KernelFault(AssertionError):
    """Not a RuntimeError or a MemoryError, which the engine would handle."""


def _built(code: str) -> Path:
    digest = hashlib.sha256(repr((code, _COMPILE, platform.machine())).encode()).hexdigest()[:24]
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "logsearch-tests", f"{digest}.so")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        done = subprocess.run([*_COMPILE, "-o", draft, "-lm"], input=code, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr[:4000]
        draft.replace(path)
    return path


class Program:
    def __init__(self, name: str, ptx: str) -> None:
        code, self._parameters = translate(ptx)
        self.name = name
        self._run = ctypes.CDLL(str(_built(Path(__file__).with_name("runtime.h").read_text() + code))).run
        self._run.argtypes = [*[ctypes.c_uint64] * 5, ctypes.c_void_p, ctypes.c_char_p]

    def run(self, blocks: int, threads: int, arguments: Sequence[int]) -> None:
        """Pointers among the arguments must be into the arena."""
        assert len(arguments) == self._parameters, f"{self.name} takes {self._parameters} arguments"
        values, fault = (ctypes.c_int64 * len(arguments))(*arguments), ctypes.create_string_buffer(512)
        if self._run(arena.START, arena.SIZE, arena.LIVE.ctypes.data, blocks, threads, values, fault):
            raise KernelFault(f"{self.name}: {fault.value.decode()}")


program_of = functools.cache(Program)
