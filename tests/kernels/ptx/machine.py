"""The state behind the stand-in for CuPy: devices, their memory and streams, and counts of what the host asks.

Work on the device is done at once, but the host is held to the rules of work that is not: it sees a download,
and may reuse the pinned source of an upload, only after it has waited for the stream.
"""

import contextlib
import ctypes
import dataclasses
import sys
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tests.kernels.ptx import arena
from tests.kernels.ptx.program import Warps

_OWN = {f"tests.kernels.ptx.{name}" for name in ("arrays", "machine", "stand_in")}


class OutOfMemoryError(MemoryError):
    pass


@dataclasses.dataclass
class Counts:
    waits: list[str] = dataclasses.field(default_factory=list)  # each as "get at gpu.py:12"
    launches: list[str] = dataclasses.field(default_factory=list)  # of the project's kernels, by name
    downloaded: int = 0  # bytes
    uploaded: int = 0
    modules: int = 0  # loaded
    unpooled: int = 0  # allocations on a stream by the process's allocator, which importing cuDF makes slow


class Pool:
    """Only the accounts of one: freed memory stays held, for the stream that had it, until it is given back."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # the collector may free a block at any time
        self._used, self._kept = 0, Counter[object]()

    def track(self, block: NDArray[np.uint8], stream: object = None) -> None:
        with self._lock:
            self._used += block.size
            self._kept[stream] -= min(self._kept[stream], block.size)
        weakref.finalize(block, self._free, block.size, stream)

    def _free(self, size: int, stream: object) -> None:
        with self._lock:
            self._used -= size
            self._kept[stream] += size

    def free_all_blocks(self, stream: object = None) -> None:
        with self._lock:
            for owner in [stream] if stream else list(self._kept):
                self._kept[owner] = 0

    def used_bytes(self) -> int:
        return self._used

    def total_bytes(self) -> int:
        return self._used + self._kept.total()


class OwnPool:
    """`cupy.cuda.MemoryPool`. It keeps its accounts in the machine's pool, under its own name."""

    def __init__(self, machine: "Machine") -> None:
        self._machine = machine

    def malloc(self, size: int) -> None:
        raise AssertionError("only CuPy calls an allocator")

    def free_all_blocks(self) -> None:
        self._machine.pool.free_all_blocks(self)


class Stream:
    def __init__(self, machine: "Machine", null: bool = False, non_blocking: bool = False) -> None:
        self._machine, self.device_id = machine, None if null else machine.touch()
        self.pending: list[Callable[[], None]] = []  # the ends of copies

    def __enter__(self) -> Self:
        self._machine.thread.streams.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._machine.thread.streams.pop()

    def synchronize(self) -> None:
        self._machine.wait("synchronize", self)

    def finish(self) -> None:
        while self.pending:
            self.pending.pop(0)()


class Event:
    def __init__(self, machine: "Machine", block: bool = False, disable_timing: bool = False) -> None:
        self._machine, self._cause = machine, "sleep" if block else "spin"

    def record(self, stream: Stream | None = None) -> None:
        stream = self._machine.stream(stream)
        self._before = Stream(self._machine)
        self._before.pending, stream.pending = stream.pending, [self._before.finish]

    def synchronize(self) -> None:
        self._machine.wait(self._cause, self._before)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.device = 0
        self.streams: list[Stream] = []
        self.pool: OwnPool | None = None


def _caller() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals["__name__"] in _OWN:
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


class Machine:
    def __init__(self) -> None:
        self.bus_ids = ["0000:19:00.0"]  # of the visible devices
        self.exclusive: set[int] = set()  # the devices whose compute mode allows one process
        self.capacity, self.peak = 8 << 30, 0  # bytes of device memory: what there is, and the most in use
        self.multiprocessors = 1  # so that even small inputs go round the grid-stride loops
        self.warps: dict[str, Warps] | None = None  # by kernel, once they are counted
        self.contexts: set[int] = set()  # the devices that have one
        self.counts, self.thread = Counts(), _Thread()
        self.pool, self.pinned_pool = Pool(), Pool()
        self.registered: dict[int, NDArray[np.uint8]] = {}  # the host's own memory, pinned, by its address
        self._null, self._lock = Stream(self, null=True), threading.RLock()
        self._pinned: weakref.WeakValueDictionary[int, NDArray[np.uint8]] = weakref.WeakValueDictionary()

    def reset_counts(self) -> Counts:
        self.counts = Counts()
        return self.counts

    def count_warps(self) -> dict[str, Warps]:
        """From now on, on as many multiprocessors as an H100 has. It makes launches slower."""
        self.multiprocessors, self.warps = 132, defaultdict(Warps)
        return self.warps

    def count(self, name: str, amount: int) -> None:
        with self._lock:
            setattr(self.counts, name, getattr(self.counts, name) + amount)

    def touch(self) -> int:
        """As in CUDA, almost any call creates a context on the calling thread's current device."""
        self.contexts.add(self.thread.device)
        return self.thread.device

    def stream(self, named: Stream | None = None) -> Stream:
        """The stream for new work. CuPy's own operations go to the current one, and nothing orders two."""
        current, device = self.thread.streams[-1] if self.thread.streams else self._null, self.touch()
        assert named in (None, current), "work on a stream that is not the current one"
        assert current.device_id in (None, device), "work on a stream of another device"
        return current

    def wait(self, cause: str, stream: Stream | None = None) -> None:
        stream = stream or self.stream()
        self.counts.waits.append(f"{cause} at {_caller()}")
        stream.finish()

    @contextlib.contextmanager
    def using_allocator(self, malloc: Any) -> Iterator[None]:
        outer, self.thread.pool = self.thread.pool, malloc.__self__
        try:
            yield
        finally:
            self.thread.pool = outer

    def allocate(self, size: int) -> NDArray[np.uint8]:
        if self.pool.used_bytes() + size > self.capacity:
            raise OutOfMemoryError(f"no room for {size:,} bytes")
        stream = self.stream()
        self.count("unpooled", stream is not self._null and not self.thread.pool)
        self.pool.track(block := arena.allocate(size), self.thread.pool or stream)
        self.peak = max(self.peak, self.pool.used_bytes())
        return block

    def allocate_pinned(self, size: int) -> NDArray[np.uint8]:
        self.touch()
        self.pinned_pool.track(block := np.full(size, arena.GARBAGE, np.uint8))
        with self._lock:
            self._pinned[block.ctypes.data] = block
        return block

    def register(self, pointer: int, size: int, flags: int) -> None:
        self.touch()
        assert pointer not in self.registered, "memory that is pinned already"
        block = np.frombuffer((ctypes.c_char * size).from_address(pointer), np.uint8)
        with self._lock:
            self.registered[pointer] = self._pinned[pointer] = block

    def unregister(self, pointer: int) -> None:
        self.touch()
        del self.registered[pointer]

    def pinned(self, array: NDArray[Any]) -> Callable[[], NDArray[np.uint8]] | None:
        """If the array is pinned, a way to its bytes that does not keep them alive, as a pending copy does not."""
        with self._lock:
            blocks = list(self._pinned.items())
        for address, block in blocks:
            if 0 <= (start := array.ctypes.data - address) < block.size:
                break
        else:
            return None
        reference, end = weakref.ref(block), start + array.nbytes

        def find() -> NDArray[np.uint8]:
            alive = reference()
            assert alive is not None, "pinned memory was freed while a copy was pending"
            return alive[start:end]

        return find
