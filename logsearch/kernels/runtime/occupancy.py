"""Whether a job is using a GPU, from NVML, the management library that comes with NVIDIA's driver.

CUDA could say so only through a context, and that alone takes memory that the job may be about to need.
"""

import ctypes
import os
from typing import Any, NamedTuple

_MOST_IDLE_MEMORY = 2 << 30  # leaves room for the driver's own share, a desktop and this process's context
_MOST_IDLE_LOAD = 1  # percent
_MOST_PROCESSES = 1024


class _Memory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("total", "free", "used")]


class _Rates(ctypes.Structure):
    _fields_ = [("gpu", ctypes.c_uint32), ("memory", ctypes.c_uint32)]


class _Process(ctypes.Structure):
    _fields_ = [
        ("pid", ctypes.c_uint32),
        ("memory", ctypes.c_uint64),
        ("gpu_instance", ctypes.c_uint32),
        ("compute_instance", ctypes.c_uint32),
    ]


class _Usage(NamedTuple):
    pids: set[int]
    memory: int
    load: int | None  # percent of the time in which a kernel ran, where the memory in use does not tell


def _library() -> Any:
    return ctypes.CDLL("libnvidia-ml.so.1")


def _shares_memory(nvml: Any, device: ctypes.c_void_p) -> bool:
    """Whether the GPU is a NUMA node, as on Grace Hopper. The system then keeps files and dead jobs' pages there."""
    node_of = getattr(nvml, "nvmlDeviceGetNumaNodeId", None)  # which older drivers lack
    return node_of is not None and not node_of(device, ctypes.pointer(ctypes.c_uint32()))


def _usage(bus_id: str) -> _Usage:
    nvml = _library()

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(nvml, name)(*arguments):
            raise OSError(f"{name} gives error {status}")

    device, memory, rates = ctypes.c_void_p(), _Memory(), _Rates()
    count, processes = ctypes.c_uint32(_MOST_PROCESSES), (_Process * _MOST_PROCESSES)()
    call("nvmlInit_v2")
    try:
        call("nvmlDeviceGetHandleByPciBusId_v2", bus_id.encode(), ctypes.pointer(device))
        call("nvmlDeviceGetMemoryInfo", device, ctypes.pointer(memory))
        call("nvmlDeviceGetComputeRunningProcesses_v3", device, ctypes.pointer(count), processes)
        if shared := _shares_memory(nvml, device):
            call("nvmlDeviceGetUtilizationRates", device, ctypes.pointer(rates))
    finally:
        nvml.nvmlShutdown()
    return _Usage(
        {process.pid for process in processes[: count.value]}, memory.used, rates.gpu if shared else None
    )


def obstacle(bus_id: str, opened: bool) -> str | None:
    """Why the GPU at this PCI address should be left alone, as in "busy (...)"; None if it is idle.

    `opened` says that this process is known to have a context there.
    """
    try:
        pids, memory, load = _usage(bus_id)
    except (OSError, AttributeError) as error:  # an old library lacks a function
        return f"possibly busy (NVML cannot tell: {error})"
    # In a container, NVML may list this process by its number on the host, and others not at all.
    others = len(pids) - (opened or os.getpid() in pids)
    if others <= 0 and (memory <= _MOST_IDLE_MEMORY if load is None else load <= _MOST_IDLE_LOAD):
        return None
    users = f"{others} other process{'es' * (others > 1)}, " if others > 0 else ""
    use = f"{memory / (1 << 30):.1f} GiB in use" if load is None else f"{load}% load"
    return f"busy ({users}{use})"
