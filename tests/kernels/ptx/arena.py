"""The memory that kernels may touch. No address is used twice, so a pointer to freed memory is out of bounds."""

import ctypes
import mmap
import threading
import weakref

import numpy as np
from numpy.typing import NDArray

GARBAGE = 0xA5
SIZE = 1 << 38
_PAGE = 4096  # as in runtime.h
_GAP = 64 << 10  # at least, between allocations
_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | getattr(mmap, "MAP_NORESERVE", 0x4000)

_bytes = mmap.mmap(-1, SIZE, _FLAGS)
_lock, _end = threading.Lock(), _GAP
START = ctypes.addressof(ctypes.c_char.from_buffer(_bytes))
LIVE = np.frombuffer(mmap.mmap(-1, SIZE // _PAGE * 2, _FLAGS), np.uint16)
"""For each page, how many of its first bytes are allocated."""


def _free(offset: int, size: int) -> None:
    LIVE[offset // _PAGE : (offset + size) // _PAGE + 1] = 0
    _bytes.madvise(mmap.MADV_DONTNEED, offset, size + 1)


def allocate(size: int) -> NDArray[np.uint8]:
    """Bytes of garbage, which are live until this array and all its views are dropped."""
    global _end
    with _lock:
        offset = _end
        _end += (size // _GAP + 2) * _GAP
    block = np.frombuffer(_bytes, np.uint8, size, offset)
    block.fill(GARBAGE)
    first, last = offset // _PAGE, (offset + size) // _PAGE
    LIVE[first:last], LIVE[last] = _PAGE, size % _PAGE
    weakref.finalize(block, _free, offset, size)
    return block
