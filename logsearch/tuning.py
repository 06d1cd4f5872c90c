"""Settings of the interpreter and of the C library that hold for a whole process.

Only processes that are logsearch's own change them: commands and workers, and never a program that imports it.
"""

import contextlib
import ctypes
import gc
import sys

_MMAP_THRESHOLD, _ARENA_MAX = -3, -8


def tune_interpreter() -> None:
    sys.setswitchinterval(0.0005)  # a thread that needs the GIL only between two kernels should not wait 5 ms
    gc.set_threshold(100_000)


def _set(option: int, value: int) -> None:
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.pythonapi.mallopt(option, value)


def share_arenas(threads: int) -> None:
    """Each segment is indexed on new threads, and in glibc each would leave its freed memory in another arena."""
    _set(_ARENA_MAX, min(threads, 16) + 1)


def return_freed_buffers() -> None:
    """For a command that mostly waits. It gives up a little speed."""
    share_arenas(2)
    _set(_MMAP_THRESHOLD, 4 << 20)
