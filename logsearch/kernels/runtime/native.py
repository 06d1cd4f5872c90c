"""Loads and calls the CPU's machine code. It imports neither NumPy nor LLVM, either of which outlasts a search.

There are several libraries, so that a command compiles only what it takes, and on several cores.
"""

import contextlib
import ctypes
import functools
import marshal
import mmap
import os
import threading
from collections.abc import Callable
from typing import Any

from logsearch.errors import LogsearchError
from logsearch.kernels.runtime.cache import Build, source_digest

LIBRARIES = READING, VALUES, INDEXING, PARSING = "reading", "values", "indexing", "parsing"

_locks = {name: threading.Lock() for name in LIBRARIES}
_libraries: dict[str, "Library"] = {}


def _unheard(message: str) -> None:
    pass


announce_compile: Callable[[str], None] = _unheard
"""Hears of a compile that a reader sets off."""


BASELINE = "x86-64-v3"
"""The processors that the package is built for. Code for AVX-512 is no faster: see docs/benchmarks.md."""
_BASELINE_FLAGS = {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "popcnt", "sse4_2", "xsave"}


@functools.cache
def _processor() -> tuple[str, ...]:
    """The first core's model and features."""
    try:
        with open("/proc/cpuinfo", "rb", buffering=0) as file:
            lines = file.read(4096).decode().partition("\n\n")[0].splitlines()
    except OSError:
        return tuple(os.uname())
    return tuple(
        line for line in lines if line.startswith(("model", "flags", "Features", "CPU part", "cpu\t"))
    )


def baseline_build(name: str) -> Build:
    return Build("compile_cpu", (name, BASELINE), "", f"{name} on this processor")


def build(name: str) -> Build:
    """A library that this processor can run."""
    if any(line.startswith("flags") and _BASELINE_FLAGS <= set(line.split()) for line in _processor()):
        return baseline_build(name)
    return Build("compile_cpu", (name, "native"), repr(_processor()), f"{name} on this processor")


def address(buffer: Any) -> int:
    """Of writable memory, which the caller keeps alive."""
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def address_of_bytes(data: bytes) -> int:
    """Likewise of bytes, which nothing may change."""
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0


class Library:
    """Its attributes are the kernels' loops and the routines. They take integers, addresses and bytes, and
    release the GIL. `functions` gives each one's count of arguments and its offset in the code."""

    def __init__(self, code: bytes, functions: dict[str, tuple[int, int]], flat: bool) -> None:
        self.functions, self._holding_gil = functions, dict[str, Callable[..., int]]()
        if flat:
            self._memory = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
            self._memory.write(code)
            start = address(self._memory)
            protection = mmap.PROT_READ | mmap.PROT_EXEC
            if ctypes.CDLL(None, use_errno=True).mprotect(
                ctypes.c_void_p(start), ctypes.c_size_t(len(code)), protection
            ):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "cannot run the kernels")
            self._address: Callable[[str], int] = lambda name: start + functions[name][1]
        else:
            from logsearch.kernels.runtime.machine import linked

            self._address = linked(code)

    def holding_gil(self, name: str) -> Callable[..., int]:
        """For a routine that is over sooner than another thread could take the GIL and give it back."""
        if name not in self._holding_gil:
            prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * self.functions[name][0])
            self._holding_gil[name] = prototype(self._address(name))
        return self._holding_gil[name]

    def __getattr__(self, name: str) -> Callable[..., int]:
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * self.functions[name][0])
        function: Callable[..., int] = vars(self).setdefault(name, prototype(self._address(name)))
        return function


def library(name: str = READING, announce: Callable[[str], None] | None = None) -> Library:
    if name not in _libraries:
        with _locks[name]:
            if name not in _libraries:
                own = build(name)
                _libraries[name] = Library(
                    *marshal.loads(own.shipped() or own.code(announce or announce_compile))
                )
    return _libraries[name]


def load_libraries(announce: Callable[[str], None]) -> None:
    """Loads the library for indexing, and meanwhile compiles any other that needs it, each on a core of its own.

    Others that were built with the package load when they are first used.
    """
    source_digest()  # here, or each thread would read the source
    others = [name for name in LIBRARIES if name != INDEXING and not build(name).is_shipped()]
    loaders = [threading.Thread(target=_try_loading, args=[name], daemon=True) for name in others]
    for loader in loaders:
        loader.start()
    library(INDEXING, announce)
    for loader in loaders:
        loader.join()


def _try_loading(name: str) -> None:
    """A failure comes again, and is reported, when the library is needed."""
    with contextlib.suppress(LogsearchError, OSError):
        library(name, lambda message: None)


class Memory:
    """Named buffers that grow, for one thread. They hold whatever was last put there."""

    def __init__(self) -> None:
        self._buffers: dict[str, tuple[memoryview, int]] = {}

    def __call__(self, name: str, size: int) -> int:
        """The address of at least this many bytes. If the buffer has to grow, its contents are lost."""
        held = self._buffers.get(name)
        if held is None or len(held[0]) < size:
            # Mapped, so that only the pages that are used cost anything.
            buffer = mmap.mmap(-1, 2 * size + mmap.PAGESIZE, mmap.MAP_PRIVATE)
            held = self._buffers[name] = memoryview(buffer), address(buffer)
        return held[1]

    def zeros(self, name: str, size: int) -> int:
        start = self(name, size)
        self._buffers[name][0][:size] = bytes(size)
        return start

    def view(self, name: str, size: int) -> memoryview:
        return self._buffers[name][0][:size]
