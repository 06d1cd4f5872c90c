"""Modules that stand in for `cupy` and `cupyx`, so that the GPU engine's own host code drives its compiled PTX.

They have only what the engine uses, with the parameter names of CuPy's source.
"""

import functools
import importlib.machinery
import math
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pytest

from logsearch.kernels.runtime import gpu
from tests.kernels.ptx import arrays
from tests.kernels.ptx.arrays import DeviceArray
from tests.kernels.ptx.machine import Event, Machine, OwnPool, Stream
from tests.kernels.ptx.program import Program, program_of

NAME = "a stand-in that runs PTX on the CPU"


class _Device:
    compute_capability = "90"

    def __init__(self, machine: Machine, device: int | None = None) -> None:
        self._machine, self.id = machine, machine.thread.device if device is None else device
        self.attributes = {"MultiProcessorCount": machine.multiprocessors}

    def use(self) -> None:
        self._machine.thread.device = self.id
        self._machine.touch()

    @property
    def mem_info(self) -> tuple[int, int]:
        self._machine.contexts |= {self.id, self._machine.touch()}  # CuPy switches to the device and back
        return self._machine.capacity - self._machine.pool.total_bytes(), self._machine.capacity


class _Function:
    def __init__(self, machine: Machine, program: Program) -> None:
        self._machine, self._program, self._device = machine, program, machine.touch()

    def __call__(
        self,
        grid: tuple[int],
        block: tuple[int],
        args: Any,
        shared_mem: int = 0,
        stream: Stream | None = None,
    ) -> None:
        (blocks,), (threads,) = grid, block
        self._machine.stream(stream)
        assert self._machine.touch() == self._device, "a kernel that was loaded on another device"
        assert 0 < blocks < 1 << 31 and 0 < threads <= 1024
        assert all(type(value) is np.int64 for value in args), "the kernels take only 64-bit values"
        self._machine.counts.launches.append(self._program.name)
        warps = None if self._machine.warps is None else self._machine.warps[self._program.name]
        self._program.run(blocks, threads, [int(value) for value in args], warps)


class _Module:
    def __init__(self, machine: Machine, kernels: dict[str, gpu.DeviceKernel]) -> None:
        self._machine, self._kernels = machine, kernels

    def load(self, cubin: bytes) -> None:
        self._machine.count("modules", 1)
        (self._name,) = (name for name, kernel in self._kernels.items() if kernel.cubin == cubin)

    def get_function(self, name: str) -> _Function:
        kernel = self._kernels[self._name]
        assert name == kernel.entry
        return _Function(self._machine, program_of(self._name, kernel.ptx))


def _module(name: str, **contents: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(contents, __spec__=importlib.machinery.ModuleSpec(name, None))
    return module


def _cuda(machine: Machine, kernels: dict[str, gpu.DeviceKernel]) -> ModuleType:
    runtime = SimpleNamespace(
        getDeviceCount=lambda: len(machine.bus_ids),
        getDevice=lambda: machine.thread.device,
        getDeviceProperties=lambda device: {"name": NAME.encode()},
        cudaDevAttrComputeMode=20,
        deviceGetAttribute=lambda attrib, device: {20: 3 * (device in machine.exclusive)}[attrib],
        hostRegister=machine.register,
        hostUnregister=machine.unregister,
        deviceGetPCIBusId=lambda device: machine.bus_ids[device],
    )
    return _module(
        "cupy.cuda",
        runtime=runtime,
        Device=functools.partial(_Device, machine),
        Stream=functools.partial(Stream, machine),
        Event=functools.partial(Event, machine),
        MemoryPool=functools.partial(OwnPool, machine),
        using_allocator=machine.using_allocator,
        Module=lambda: _Module(machine, kernels),
        get_current_stream=lambda: machine.stream(),
    )


def modules(machine: Machine, kernels: dict[str, gpu.DeviceKernel]) -> list[ModuleType]:
    def asarray(a: Any, dtype: Any = None) -> DeviceArray:
        if isinstance(a, DeviceArray):
            return a if dtype in (None, a.dtype) else a.astype(dtype)
        array = arrays.holding(machine, np.asarray(a, dtype))
        machine.count("uploaded", array.nbytes)
        return array

    def flatnonzero(a: DeviceArray) -> DeviceArray:
        machine.wait("flatnonzero")  # for the size of its result
        return arrays.computed(np.flatnonzero)(a)

    def empty_pinned(shape: Any, dtype: Any = float) -> Any:
        shape = (shape,) if isinstance(shape, int) else tuple(shape)
        return machine.allocate_pinned(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    cuda = _cuda(machine, kernels)
    cupy = _module(
        "cupy",
        cuda=cuda,
        ndarray=DeviceArray,
        empty=functools.partial(arrays.empty, machine),
        zeros=lambda shape, dtype=float: arrays.holding(machine, np.zeros(shape, dtype)),
        arange=lambda *bounds, dtype=None: arrays.holding(machine, np.arange(*bounds, dtype=dtype)),
        asarray=asarray,
        flatnonzero=flatnonzero,
        cumsum=arrays.computed(np.cumsum),
        searchsorted=arrays.computed(np.searchsorted),
        get_default_memory_pool=lambda: machine.pool,
        get_default_pinned_memory_pool=lambda: machine.pinned_pool,
    )
    return [cupy, cuda, _module("cupyx", empty_pinned=empty_pinned)]


def install(patch: pytest.MonkeyPatch, kernels: dict[str, gpu.DeviceKernel]) -> Machine:
    """From now on, the GPU engine of this process runs on a new machine."""
    machine = Machine()
    for module in modules(machine, kernels):
        patch.setitem(sys.modules, module.__name__, module)
    patch.setitem(sys.modules, "pylibcudf", None)  # as if not installed, since it would need the real device
    patch.setattr(gpu, "_opened", set())
    patch.setattr(gpu, "_loaded", {})
    return machine
