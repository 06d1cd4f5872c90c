"""The GPU engine: CuPy's memory and streams, and the kernels that numba-cuda compiled.

Each host thread has a lane with its own stream and pinned buffers. So one batch's upload, another's kernels
and a third's download overlap, while the other threads compress and write.
"""

import contextlib
import importlib.util
import marshal
import mmap
import os
import re
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from logsearch.errors import LogsearchError
from logsearch.kernels.runtime import native, occupancy, source
from logsearch.kernels.runtime.cache import Build
from logsearch.kernels.runtime.cpu import CpuEngine
from logsearch.kernels.runtime.engine import Array, Buffer, Engine, Lane

THREADS_PER_BLOCK = 128
_BLOCKS_PER_PROCESSOR = 32
_MEMORY_PER_BYTE = 16  # of text in a batch; a batch that needs more is halved
LONGEST_RECORD = 256 << 10
"""One GPU thread takes a whole record, and a batch waits for its slowest. Past this, a core should be quicker."""
_INSTALL = 'install with `pip install ".[cu13]"` in the checkout, or ".[cu12]" for a CUDA 12 driver'
_COMPILERS = (
    "numba", "numba-cuda", "cuda-core",
    "nvidia-nvvm", "nvidia-nvjitlink", "nvidia-cuda-nvcc-cu12", "nvidia-nvjitlink-cu12",
)  # fmt: skip
_exclusive = threading.Lock()

# A device's context and kernels last as long as the process, so only its first engine takes time to start.
_opened: set[int] = set()
_loaded: dict[int, dict[str, Any]] = {}

Result = TypeVar("Result")


class DeviceKernel(NamedTuple):
    entry: str
    cubin: bytes
    ptx: str
    report: str  # the assembler's, on registers and spills

    def spills(self) -> bool:
        """In the kernel itself. The helpers that it calls always save some registers on the stack."""
        found = re.search(
            rf"properties for {self.entry}\s.*?(\d+) bytes spill stores", self.report, re.DOTALL
        )
        return found is not None and found[1] != "0"


def simulated() -> bool:
    """Numba's simulator runs the kernels as plain Python on NumPy arrays, for tests."""
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def _cause(error: BaseException) -> str:
    """CuPy wraps an ImportError in a page of advice."""
    return str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__


def _on(device: int, work: Callable[[], Result]) -> Result:
    """Does the work in a thread of its own, whose current device this is.

    Switching the caller's device and back would create a context on the one it had, which may be busy.
    """
    import cupy

    def run() -> Result:
        cupy.cuda.Device(device).use()
        return work()

    with ThreadPoolExecutor(1, "logsearch-device") as pool:
        return pool.submit(run).result()


def _visible_devices() -> list[int]:
    """The calling thread's current device comes first. This creates no context."""
    missing = [name for name in ("cupy", "numba_cuda") if importlib.util.find_spec(name) is None]
    if missing:
        raise LogsearchError(f"{' and '.join(missing).replace('_', '-')} not found; {_INSTALL}")
    try:
        import cupy

        if not (count := cupy.cuda.runtime.getDeviceCount()):
            raise LogsearchError("CUDA finds no device")
        current = cupy.cuda.runtime.getDevice()
    except (ImportError, RuntimeError, OSError) as error:
        raise LogsearchError(f"no usable NVIDIA driver and device ({_cause(error)})") from None
    return sorted(range(count), key=lambda device: device != current)


def _open(device: int) -> None:
    """A job may fill the device or hold it exclusively, and CuPy needs NVRTC and CUDA's headers."""
    import cupy

    def attempt() -> None:
        cupy.arange(2).cumsum().get()
        cupy.get_default_memory_pool().free_all_blocks()

    if device not in _opened:
        try:
            _on(device, attempt)
        except Exception as error:  # the driver, the compiler and the allocator each have their own
            raise LogsearchError(f"CuPy cannot use the device ({_cause(error)})") from None
        _opened.add(device)


def _gpus(devices: Sequence[int], state: str) -> str:
    numbers = ", ".join(map(str, devices))
    return f"GPUs {numbers} are {state}" if devices[1:] else f"GPU {numbers} is {state}"


def choose_devices(idle_only: bool) -> tuple[tuple[int, ...], str]:
    """The visible devices, or those that no job is using, and the reason. A LogsearchError says why there are none.

    This creates no context.
    """
    if simulated():
        return (0,), describe()
    devices = _visible_devices()
    if not idle_only:
        return tuple(devices), describe(devices[0])
    import cupy

    by_obstacle: dict[str | None, list[int]] = {}
    for device in devices:
        # CUDA renumbers the devices that it shows and NVML does not, so they meet at the PCI address.
        obstacle = occupancy.obstacle(cupy.cuda.runtime.deviceGetPCIBusId(device), device in _opened)
        by_obstacle.setdefault(obstacle, []).append(device)
    passed = [_gpus(numbers, obstacle) for obstacle, numbers in by_obstacle.items() if obstacle]
    if idle := by_obstacle.get(None):
        return tuple(idle), "; ".join([_gpus(idle, f"idle ({describe(idle[0])})"), *passed])
    raise LogsearchError("; ".join([*passed, "--engine gpu uses busy GPUs too"]))


def takes_one_process(device: int) -> bool:
    """Whether its compute mode is exclusive, as on many Slurm clusters."""
    if simulated():
        return False
    from cupy.cuda import runtime

    return bool(runtime.deviceGetAttribute(runtime.cudaDevAttrComputeMode, device))


def usable_device(idle_only: bool) -> str:
    """Tries the first of `choose_devices`, and returns their reason. A LogsearchError says what is in the way."""
    devices, reason = choose_devices(idle_only)
    if not simulated():
        _open(devices[0])
    return reason


def problem() -> str | None:
    """What keeps the engine from running on the current device; None if nothing does."""
    try:
        usable_device(idle_only=False)
    except LogsearchError as error:
        return str(error)
    return None


def describe(device: int | None = None) -> str:
    """The name of a device, by default the current one."""
    if simulated():
        return "Numba's CUDA simulator"
    from cupy.cuda import runtime

    name: bytes = runtime.getDeviceProperties(runtime.getDevice() if device is None else device)["name"]
    return name.decode()


def _toolkit() -> list[object]:
    """What tells one CUDA compiler from another, whether wheels, conda or the system brought it."""
    from importlib.metadata import distributions

    marks: list[object] = [(name, found.version) for name in _COMPILERS for found in distributions(name=name)]
    with contextlib.suppress(ImportError, RuntimeError, OSError):  # the compile will say what is missing
        from cuda import pathfinder
        from cuda.bindings import nvjitlink

        marks.append(nvjitlink.version())
        for name in ("nvJitLink", "nvvm"):  # NVVM does not tell its release, but its size changes with it
            path = pathfinder.load_nvidia_dynamic_lib(name).abs_path
            marks.append(path and os.path.getsize(path))
    return marks


def build(architecture: str) -> Build:
    return Build("compile_gpu", (architecture,), repr(_toolkit()), f"sm_{architecture}")


def device_kernels(architecture: str, announce: Callable[[str], None]) -> dict[str, DeviceKernel]:
    """By name, for a compute capability such as "90"."""
    compiled = marshal.loads(build(architecture).code(announce))
    return {name: DeviceKernel(*parts) for name, parts in compiled.items()}


def compile_for(devices: Sequence[int], announce: Callable[[str], None]) -> None:
    """Puts these devices' kernels into the cache, and creates no context."""
    if not simulated():
        import cupy

        for architecture in sorted({cupy.cuda.Device(device).compute_capability for device in devices}):
            device_kernels(architecture, announce)


def _load(kernels: dict[str, DeviceKernel]) -> dict[str, Any]:
    """Onto the current device."""
    import cupy

    functions = {}
    try:
        for name, kernel in kernels.items():
            module = cupy.cuda.Module()
            module.load(kernel.cubin)
            functions[name] = module.get_function(kernel.entry)  # which keeps its module
    except RuntimeError as error:
        raise LogsearchError(f"the driver does not load the kernels ({_cause(error)})") from None
    return functions


class _Pinnable(mmap.mmap):
    """A buffer that is pinned by the first lane to upload it. The thread that fills it has no CUDA context."""

    pinned = False


class _SimulatedLane(Lane):
    xp, shares, has_warps, piece, tile, checks_itself = np, 3, True, 128, 2, True

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        from numba import cuda

        source.check_arguments(kernel, arguments)
        # The simulator keeps one launch's state per process. Its scalars warn when they wrap, as kernels intend.
        with _exclusive, warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            cuda.jit(source.with_loop(kernel, source.GRID_STRIDE, cuda=cuda))[1, 3](count, *arguments)

    def upload(self, text: memoryview) -> Array:
        return np.frombuffer(bytearray(text), np.uint8)

    def download(self, *arrays: Array) -> list[Array]:
        return [array.copy() for array in arrays]


class _DeviceLane(Lane):
    most_records, shares, has_warps, piece, tile, checks_itself = 1 << 22, 256, True, 128, 1, True

    def __init__(self, device: Any, functions: dict[str, Any]) -> None:
        import cupy

        super().__init__()
        self.xp, self._device, self._functions = cupy, device, functions
        self._staged: Array = None
        self.registered: list[_Pinnable] = []  # which must stay mapped while they are
        device.use()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._pool = cupy.cuda.MemoryPool()
        self._done = cupy.cuda.Event(block=True, disable_timing=True)
        self._most_blocks = device.attributes["MultiProcessorCount"] * _BLOCKS_PER_PROCESSOR

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Makes CuPy use its stream and its pool. Importing cuDF gives CuPy an allocator that waits at every call."""
        self._device.use()
        with self.stream, self.xp.cuda.using_allocator(self._pool.malloc):
            yield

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

    def upload(self, text: memoryview) -> Array:
        array, host = self.scratch("text", len(text), np.uint8), np.frombuffer(text, np.uint8)
        if not (isinstance(text.obj, _Pinnable) and self._pin(text.obj)):
            self._staged = self._pinned(host.shape, np.uint8)  # kept until the copy has run
            np.copyto(self._staged, host)
            host = self._staged
        array.set(host, stream=self.stream)
        return array

    def _pin(self, buffer: _Pinnable) -> bool:
        if not buffer.pinned:
            with contextlib.suppress(RuntimeError):  # some sandboxes do not allow it
                self.xp.cuda.runtime.hostRegister(native.address(buffer), len(buffer), 0)
                buffer.pinned = True
                self.registered.append(buffer)
        return buffer.pinned

    def unpin(self) -> None:
        """No lane may be at work, since any may be uploading from these buffers."""
        while self.registered:
            self.xp.cuda.runtime.hostUnregister(native.address(self.registered[-1]))
            self.registered.pop().pinned = False

    def download(self, *arrays: Array) -> list[Array]:
        copies = [
            self._pinned(array.shape, array.dtype) if array.size else np.empty(0, array.dtype)
            for array in arrays
        ]
        for array, copy in zip(arrays, copies, strict=True):
            if array.size:
                array.get(stream=self.stream, out=copy, blocking=False)
        # Waiting for the stream itself would spin on a core, and the host's cores are what bounds indexing.
        self._done.record(self.stream)
        self._done.synchronize()
        return copies

    def release(self) -> None:
        self.stream.synchronize()
        super().release()
        self._staged = None
        self._pool.free_all_blocks()


class GpuEngine(Engine):
    name = "gpu"

    def __init__(self, device: int, reason: str, announce: Callable[[str], None]) -> None:
        super().__init__(reason)
        self._device, self._announce = None, announce
        self._cpu: Engine | None = None
        if simulated():
            return
        import cupy

        self._device = cupy.cuda.Device(device)
        with _exclusive:
            _open(device)
            if device not in _loaded:
                kernels = device_kernels(self._device.compute_capability, announce)
                _loaded[device] = _on(device, lambda: _load(kernels))
        self._functions = _loaded[device]

    def _new_lane(self) -> Lane:
        return _SimulatedLane() if self._device is None else _DeviceLane(self._device, self._functions)

    @contextlib.contextmanager
    def lane(self, owner: Hashable = None) -> Iterator[Lane]:
        with (
            super().lane(owner) as lane,
            lane.current() if isinstance(lane, _DeviceLane) else contextlib.nullcontext(),
        ):
            yield lane

    def buffer(self, size: int) -> Buffer:
        return _Pinnable(-1, size, mmap.MAP_PRIVATE)

    def suited_to(self, longest: int) -> Engine:
        if longest <= LONGEST_RECORD:
            return self
        with _exclusive:
            self._cpu = self._cpu or CpuEngine("a record is too long for one GPU thread", self._announce)
        return self._cpu

    def _empty_pools(self) -> None:
        import cupy

        with contextlib.suppress(RuntimeError):  # after a fault in a kernel, every call repeats its error
            lanes = [lane for lane in self._lanes.values() if isinstance(lane, _DeviceLane)]
            super().close()
            for lane in lanes:
                lane.unpin()
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()

    def close(self) -> None:
        if self._cpu:
            self._cpu.close()
        if self._device is None:
            super().close()
        else:
            _on(self._device.id, self._empty_pools)

    def batch_size(self, wanted: int, lanes: int) -> int:
        """Larger than the CPU's, to fill the device, as far as half its free memory allows."""
        if self._device is None:
            return wanted
        device = self._device
        free: int = _on(device.id, lambda: device.mem_info[0])
        return max(min(4 * wanted, free // 2 // lanes // _MEMORY_PER_BYTE), wanted // 8)
