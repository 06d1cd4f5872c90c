"""Settings of the interpreter and of the C library that hold for a whole process.

Only processes that are logsearch's own change them: commands and workers, and never a program that imports it.
That gets only `keep_freed_pages`, which changes no setting itself, and for the length of a call `rare_collections`.
"""

import contextlib
import ctypes
import functools
import gc
import sys
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_YOUNG_OBJECTS = 100_000  # new objects between two collections of garbage
_BETWEEN_FULL_PASSES = 1000  # collections of the middle generation, where 10 are usual
_tuned = False


def tune_interpreter() -> None:
    global _tuned
    _tuned = True
    sys.setswitchinterval(0.0005)  # a thread that needs the GIL only between two kernels should not wait 5 ms
    gc.set_threshold(_YOUNG_OBJECTS)
    _set(_MMAP_THRESHOLD, 32 << 20)  # fresh pages are slow, so glibc keeps what is freed
    _set(_TRIM_THRESHOLD, 128 << 20)


def is_tuned() -> bool:
    """Whether this process is one of logsearch's own."""
    return _tuned


@functools.cache
def keep_freed_pages() -> None:
    """In another program's process, freeing one large allocation makes glibc keep smaller ones for reuse.

    It is done once, since a second one would come from the heap, where it has to be filled with zeros.
    """
    if not is_tuned():
        bytes(16 << 20)


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """For work that keeps millions of objects and makes no cycles.

    In another program's process it only puts off the passes over all objects, so new garbage goes as promptly as ever.
    """
    young, middle, full = before = gc.get_threshold()
    gc.set_threshold(50 * _YOUNG_OBJECTS if is_tuned() else young, middle, max(full, _BETWEEN_FULL_PASSES))
    during = gc.get_threshold()  # some versions of Python ignore the last value
    try:
        yield
    finally:
        if before != during == gc.get_threshold():  # unless another thread has a say in them
            gc.set_threshold(*before)


def _set(option: int, value: int) -> None:
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.pythonapi.mallopt(option, value)


def reuse_memory(threads: int) -> None:
    """For indexing. tantivy takes new threads for each segment, which in few arenas find what the last ones freed."""
    _set(_ARENA_MAX, min(threads, 16) + 1)


def return_freed_buffers() -> None:
    """For a command that mostly waits. It gives up a little speed."""
    _set(_ARENA_MAX, 3)
    _set(_MMAP_THRESHOLD, 4 << 20)
    _set(_TRIM_THRESHOLD, 128 << 10)
