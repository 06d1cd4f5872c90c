"""Keeps glibc from hoarding freed memory. Its settings are the whole process's, so only commands change them."""

import contextlib
import ctypes

from logsearch.search.threads import usable_threads

_MMAP_THRESHOLD, _ARENA_MAX = -3, -8


def _set(option: int, value: int) -> None:
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.pythonapi.mallopt(option, value)


def share_arenas() -> None:
    """Each segment is indexed on new threads, and each would leave its freed memory in another arena."""
    _set(_ARENA_MAX, usable_threads() + 1)


def return_freed_buffers() -> None:
    """For a command that mostly waits. It gives up a little speed."""
    share_arenas()
    _set(_MMAP_THRESHOLD, 4 << 20)
