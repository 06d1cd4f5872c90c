"""The GPU engine: CuPy's memory and streams, and the kernels that numba-cuda compiled.

Each host thread has a lane with its own stream and pinned buffers. So one batch's upload, another's kernels
and a third's download overlap, while the other threads compress and write.
"""

import contextlib
import importlib.util
import marshal
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from logsearch.errors import LogsearchError
from logsearch.kernels import pipeline, source  # noqa: F401  (pipeline defines the kernels)
from logsearch.kernels.cache import Build
from logsearch.kernels.engine import PADDING, Array, Engine, Lane

GRID_STRIDE = "range(cuda.grid(1), count, cuda.gridsize(1))"
THREADS_PER_BLOCK = 128
_BLOCKS_PER_PROCESSOR = 32
_MEMORY_PER_BYTE = 16  # of text in a batch; a batch that needs more is halved
_INSTALL = 'install with `pip install ".[cu13]"` in the checkout, or ".[cu12]" for a CUDA 12 driver'
_exclusive = threading.Lock()


class DeviceKernel(NamedTuple):
    entry: str
    cubin: bytes
    ptx: str
    report: str  # the assembler's, on registers and spills


def simulated() -> bool:
    """Numba's simulator runs the kernels as plain Python on NumPy arrays, for tests."""
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def _cause(error: BaseException) -> str:
    """CuPy wraps an ImportError in a page of advice."""
    return str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__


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
        return f"no usable NVIDIA driver and device ({_cause(error)})"
    try:  # A job may fill the device or hold it exclusively, and CuPy needs NVRTC and CUDA's headers.
        cupy.arange(2).cumsum().get()
    except Exception as error:  # the driver, the compiler and the allocator each have their own
        return f"CuPy cannot use the device ({_cause(error)})"
    return None


def describe() -> str:
    """The device that the engine would use."""
    if simulated():
        return "Numba's CUDA simulator"
    import cupy

    name: bytes = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"]
    return name.decode()


def device_kernels(architecture: str, announce: Callable[[str], None]) -> dict[str, DeviceKernel]:
    """By name, for a compute capability such as "90"."""
    from importlib.metadata import distributions

    # A cubin needs a driver of its toolkit's major version, and the toolkit comes with CuPy's variant.
    names = "numba-cuda", "cupy-cuda12x", "cupy-cuda13x"
    stack = [(name, found.version) for name in names for found in distributions(name=name)]
    build = Build("compile_gpu", (architecture,), repr(stack), f"sm_{architecture}")
    return {name: DeviceKernel(*parts) for name, parts in marshal.loads(build.code(announce)).items()}


class _SimulatedLane(Lane):
    xp = np

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        from numba import cuda

        source.check_arguments(kernel, arguments)
        # The simulator keeps one launch's state per process. Its scalars warn when they wrap, as kernels intend.
        with _exclusive, warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            cuda.jit(source.with_loop(kernel, GRID_STRIDE, cuda=cuda))[1, 3](count, *arguments)

    def upload(self, text: memoryview, keep: bool) -> Array:
        return np.frombuffer(bytearray(text[:-PADDING]) + bytes(PADDING), np.uint8)

    def download(self, array: Array) -> Array:
        return array.copy()


class _DeviceLane(Lane):
    most_records = 1 << 22

    def __init__(self, device: Any, functions: dict[str, Any]) -> None:
        import cupy

        super().__init__()
        self.xp, self._functions = cupy, functions
        device.use()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._most_blocks = device.attributes["MultiProcessorCount"] * _BLOCKS_PER_PROCESSOR

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        source.check_arguments(kernel, arguments)
        if count:
            values = tuple(np.int64(a if isinstance(a, int) else a.data.ptr) for a in (count, *arguments))
            blocks = min(-(-count // THREADS_PER_BLOCK), self._most_blocks)
            self._functions[kernel.__name__]((blocks,), (THREADS_PER_BLOCK,), values, stream=self.stream)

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
        super().__init__(describe())
        self._device = None
        if simulated():
            return
        import cupy

        self._device, self._functions = cupy.cuda.Device(), {}
        with _exclusive:
            kernels = device_kernels(self._device.compute_capability, announce)
        try:
            for name, kernel in kernels.items():
                module = cupy.cuda.Module()
                module.load(kernel.cubin)
                self._functions[name] = module.get_function(kernel.entry)  # which keeps its module
        except RuntimeError as error:
            raise LogsearchError(f"the driver does not load the kernels ({_cause(error)})") from None

    def _new_lane(self) -> Lane:
        return _SimulatedLane() if self._device is None else _DeviceLane(self._device, self._functions)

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
