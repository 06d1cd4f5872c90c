"""The GPU engine: CuPy's memory and streams, and the kernels compiled by numba-cuda.

Each host thread has a lane with its own stream and pinned buffers. So one batch's upload, another's kernels
and a third's download overlap, while the other threads compress and write.
"""

import contextlib
import functools
import importlib.util
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from logsearch.kernels import pipeline, source  # noqa: F401  (pipeline defines the kernels)
from logsearch.kernels.engine import PADDING, Array, Engine, Lane

THREADS_PER_BLOCK = 128
_BLOCKS_PER_PROCESSOR = 32
_MEMORY_PER_BYTE = 16  # of text in a batch; a batch that needs more is halved
_INSTALL = 'install with `pip install ".[cu13]"` in the checkout, or ".[cu12]" for a CUDA 12 driver'
_compiling = threading.Lock()


def simulated() -> bool:
    """Numba's simulator runs the kernels as plain Python on NumPy arrays, for tests."""
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def problem() -> str | None:
    if simulated():
        return None
    missing = [name for name in ("cupy", "numba_cuda") if importlib.util.find_spec(name) is None]
    if missing:
        return f"{' and '.join(missing).replace('_', '-')} not found; {_INSTALL}"
    try:
        import cupy

        if not cupy.cuda.runtime.getDeviceCount():
            return "CUDA finds no device"
    except (ImportError, RuntimeError, OSError) as error:
        return f"no usable NVIDIA driver and device ({str(error).strip().splitlines()[0]})"
    return None


@functools.cache
def _register() -> None:
    from numba import cuda
    from numba.extending import overload

    # numba-cuda still looks up this alias, which NumPy 2.5 removed.
    vars(np).setdefault("row_stack", np.vstack)
    atomics = {
        source.fetch_add: lambda array, index, amount: cuda.atomic.add(array, index, amount),
        source.fetch_or: lambda array, index, bits: cuda.atomic.or_(array, index, bits),
        source.claim: lambda array, index, value: cuda.atomic.cas(array, index, 0, value),
    }
    for function, body in [*atomics.items(), *((helper, helper) for helper in source.HELPERS)]:
        overload(function, strict=False)(source.implemented_by(body))


def device_loop(kernel: Callable[..., None]) -> tuple[Callable[..., None], tuple[Any, ...]]:
    """The kernel in a grid-stride loop, and its argument types."""
    import numba
    from numba import cuda

    if not simulated():
        _register()
    types = [
        getattr(numba, element)[::1] if element else numba.int64 for element in source.element_types(kernel)
    ]
    looped = source.with_loop(kernel, "range(cuda.grid(1), count, cuda.gridsize(1))", cuda=cuda)
    return looped, (numba.int64, *types)


@functools.cache
def _compiled() -> dict[str, Any]:
    from numba import cuda

    kernels = {}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        for kernel in source.KERNELS:
            looped, types = device_loop(kernel)
            kernels[kernel.__name__] = cuda.jit(looped) if simulated() else cuda.jit(types)(looped)
    return kernels


class _SimulatedLane(Lane):
    xp = np

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        # The simulator keeps one launch's state per process. Its scalars warn when they wrap, as kernels intend.
        with _compiling, warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            _compiled()[kernel.__name__][1, 3](count, *arguments)

    def upload(self, text: memoryview, keep: bool) -> Array:
        return np.frombuffer(bytearray(text[:-PADDING]) + bytes(PADDING), np.uint8)

    def download(self, array: Array) -> Array:
        return array.copy()


class _DeviceLane(Lane):
    def __init__(self, device: Any) -> None:
        import cupy
        from numba import cuda

        super().__init__()
        self.xp, self._cuda = cupy, cuda
        device.use()
        cuda.select_device(device.id)
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._numba_stream = cuda.external_stream(self.stream.ptr)
        self._most_blocks = device.attributes["MultiProcessorCount"] * _BLOCKS_PER_PROCESSOR

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        if count:
            # Everything is ordered by this lane's stream, so Numba need not wait for it at each argument.
            views = [a if isinstance(a, int) else self._cuda.as_cuda_array(a, sync=False) for a in arguments]
            blocks = min(-(-count // THREADS_PER_BLOCK), self._most_blocks)
            _compiled()[kernel.__name__][blocks, THREADS_PER_BLOCK, self._numba_stream](count, *views)

    def _pinned(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Page-locked memory from CuPy's pool, which the device copies at full speed."""
        import cupyx

        return cupyx.empty_pinned(shape, dtype)

    def upload(self, text: memoryview, keep: bool) -> Array:
        self._staged = self._pinned((len(text),), np.uint8)  # kept until the copy has run
        np.copyto(self._staged, np.frombuffer(text, np.uint8))
        self._staged[-PADDING:] = 0
        array = self.scratch("text", len(text), np.uint8)
        array.set(self._staged, stream=self.stream)
        return array

    def download(self, array: Array) -> Array:
        if not array.size:
            return np.empty(array.shape, array.dtype)
        return array.get(stream=self.stream, out=self._pinned(array.shape, array.dtype))

    def release(self) -> None:
        self.stream.synchronize()
        super().release()
        self.xp.get_default_memory_pool().free_all_blocks(self.stream)


class GpuEngine(Engine):
    name = "gpu"

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._device = None
        if simulated():
            super().__init__("Numba's CUDA simulator")
            return
        import cupy
        from numba import cuda

        self._device = cupy.cuda.Device()
        super().__init__(cupy.cuda.runtime.getDeviceProperties(self._device.id)["name"].decode())
        cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0  # a small batch is a small grid
        with _compiling:
            if not _compiled.cache_info().currsize:
                announce(f"compiling the kernels for {self.reason}")
            cuda.select_device(self._device.id)
            _compiled()

    def _new_lane(self) -> Lane:
        return _SimulatedLane() if self._device is None else _DeviceLane(self._device)

    @contextlib.contextmanager
    def lane(self) -> Iterator[Lane]:
        with super().lane() as lane, getattr(lane, "stream", contextlib.nullcontext()):
            yield lane

    def batch_size(self, wanted: int, lanes: int) -> int:
        """Larger than the CPU's, to fill the device, as far as half its free memory allows."""
        if self._device is None:
            return wanted
        free: int = self._device.mem_info[0]
        return max(min(4 * wanted, free // 2 // lanes // _MEMORY_PER_BYTE), wanted // 8)
