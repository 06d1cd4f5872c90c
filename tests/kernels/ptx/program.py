"""Builds a kernel's PTX with the C compiler, and runs it on racing threads.

This shows what the real compiler's code computes. It can count each warp's instructions, but says nothing of speed,
or of a GPU's weaker ordering of memory accesses.
"""

import ctypes
import dataclasses
import functools
import hashlib
import os
import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tests.kernels.ptx import arena
from tests.kernels.ptx.translate import translate

WARP = 32
# Optimising the largest kernel would take longer than all the tests that run it.
_COMPILE = "cc", "-O0", "-w", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC", "-pthread", "-x", "c", "-"


class KernelFault(AssertionError):
    """Not a RuntimeError or a MemoryError, which the engine would handle."""


@dataclasses.dataclass
class Warps:
    """The instructions of one kernel's launches.

    The 32 lanes of a warp run together, so it issues each basic block at least as often as any one lane runs it.
    """

    executed: int = 0  # by all lanes
    issued: int = 0  # by all warps
    slowest: int = 0  # by the slowest warp of each launch

    @property
    def lanes_in_use(self) -> float:
        """An upper bound, from 0 to 1."""
        return self.executed / (WARP * self.issued)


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
        code, self._parameters, self._basic_blocks = translate(ptx)
        self.name, runtime = name, Path(__file__).with_name("runtime.h").read_text()
        self._run = ctypes.CDLL(
            str(_built(f"#define BASIC_BLOCKS {self._basic_blocks}\n{runtime}{code}"))
        ).run
        self._run.argtypes = [*[ctypes.c_uint64] * 5, *[ctypes.c_void_p] * 3, ctypes.c_char_p]

    def run(self, blocks: int, threads: int, arguments: Sequence[int], warps: Warps | None = None) -> None:
        """Pointers among the arguments must be into the arena. The launch's instructions are added to `warps`."""
        assert len(arguments) == self._parameters, f"{self.name} takes {self._parameters} arguments"
        values, fault = (ctypes.c_int64 * len(arguments))(*arguments), ctypes.create_string_buffer(512)
        lanes = blocks * threads if warps else 0
        most, executed = (
            np.zeros((-(lanes // -WARP), self._basic_blocks), np.uint32),
            np.zeros(lanes, np.int64),
        )
        counts = (most.ctypes.data, executed.ctypes.data) if warps else (None, None)
        if self._run(
            arena.START, arena.SIZE, arena.LIVE.ctypes.data, blocks, threads, values, *counts, fault
        ):
            raise KernelFault(f"{self.name}: {fault.value.decode()}")
        if warps:
            issued = most.sum(axis=1, dtype=np.int64)
            warps.executed += int(executed.sum())
            warps.issued += int(issued.sum())
            warps.slowest += int(issued.max())


program_of = functools.cache(Program)
