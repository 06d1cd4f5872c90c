"""What an engine offers the pipeline."""

import contextlib
import mmap
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from types import ModuleType
from typing import Any

from logsearch.kernels.runtime.native import Memory

Array = Any  # NumPy's or CuPy's
Buffer = bytearray | mmap.mmap


class Lane(ABC):
    """One host thread's share of an engine: its scratch memory and, on a GPU, its stream."""

    xp: ModuleType  # numpy or cupy
    most_records = 1 << 19
    """A batch of very short records is halved, since memory goes by records as well as by bytes."""
    shares = 1
    """How many threads rank the records of one stretch."""
    has_warps = False
    """Whether its threads run in lockstep, so that `balancing.py` pays."""
    piece = 1 << 31
    """The most bytes of a record that one thread takes, in the kernels that can share a record."""
    tile = 128
    """How many records one thread takes, in the kernels that go through them template by template."""
    checks_itself = False
    """Whether it rebuilds and compares all that it encodes, so that the host need only check a sample."""

    def __init__(self) -> None:
        self._scratch: dict[str, Array] = {}
        self.memory = Memory()  # the host's

    def scratch(self, name: str, count: int, dtype: Any = "int64") -> Array:
        """Uninitialised memory that is reused from batch to batch, since fresh pages are slow."""
        if name not in self._scratch or len(self._scratch[name]) < count:
            self._scratch.pop(name, None)
            self._scratch[name] = self.xp.empty(count + count // 4, dtype)
        return self._scratch[name][:count]

    def zeros(self, name: str, count: int, dtype: Any = "int64") -> Array:
        array = self.scratch(name, count, dtype)
        array.view("uint8").fill(0)  # NumPy clears bytes twice as fast
        return array

    def counting(self, count: int) -> Array:
        """The int64s from 0 up to `count`, which nothing may change."""
        if len(self._scratch.get("counting", ())) <= count:
            self._scratch["counting"] = self.xp.arange(2 * count + 1)
        return self._scratch["counting"][:count]

    def add_up(self, array: Array) -> None:
        """Replaces each int64 with the sum up to it."""
        self.xp.cumsum(array, out=array)

    def release(self) -> None:
        self._scratch.clear()
        self.memory = Memory()

    @abstractmethod
    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Runs the kernel on items 0 to `count`."""

    @abstractmethod
    def upload(self, text: memoryview) -> Array:
        """The text as the lane's array. It may share the memory."""

    @abstractmethod
    def download(self, *arrays: Array) -> list[Array]:
        """The arrays as NumPy's, which may share their memory. It waits for the device once."""


class Engine(ABC):
    name: str

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self._lanes: dict[Hashable, Lane] = {}

    @abstractmethod
    def _new_lane(self) -> Lane: ...

    @contextlib.contextmanager
    def lane(self, owner: Hashable = None) -> Iterator[Lane]:
        """That of this owner, which one thread uses at a time; by default the calling thread's."""
        owner = threading.current_thread() if owner is None else owner
        if owner not in self._lanes:
            self._lanes[owner] = self._new_lane()
        yield self._lanes[owner]

    def close(self) -> None:
        """Gives back the memory of every lane. None may be in use, and a later call of `lane` starts afresh."""
        while self._lanes:
            self._lanes.popitem()[1].release()

    def buffer(self, size: int) -> Buffer:
        """Memory to read text into, which lanes upload with no copy on the host. It is meant to be reused."""
        buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with contextlib.suppress(AttributeError, OSError):  # Linux alone has them, and not every build
            buffer.madvise(mmap.MADV_HUGEPAGE)
        return buffer

    def suited_to(self, longest: int) -> "Engine":
        """The engine for a batch whose longest block has this many bytes."""
        return self

    def batch_size(self, wanted: int, lanes: int) -> int:
        """How many bytes a batch should have, when this many threads use the engine at once."""
        return wanted
