"""The stand-in for `cupy.ndarray`: NumPy's arithmetic over the arena, with no way into the host but CuPy's."""

import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.kernels.ptx import arena
from tests.kernels.ptx.machine import Machine, Stream


def empty(machine: Machine, shape: Any, dtype: Any = float) -> "DeviceArray":
    shape = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
    block = machine.allocate(math.prod(shape) * np.dtype(dtype).itemsize)
    return DeviceArray(machine, block.view(dtype).reshape(shape))


def holding(machine: Machine, values: Any) -> "DeviceArray":
    values = np.asarray(values)
    array = empty(machine, values.shape, values.dtype)
    array._values[...] = values
    return array


def _operand(value: Any) -> Any:
    if isinstance(value, DeviceArray):
        return value._values
    if isinstance(value, np.ndarray | list):
        raise TypeError(f"a host {type(value).__name__} where CuPy takes a device array or a scalar")
    return value


def computed(function: Callable[..., Any]) -> Callable[..., "DeviceArray"]:
    """NumPy's function as CuPy's: from device arrays to a device array, even for a single number."""

    def run(array: "DeviceArray", *arguments: Any, out: "DeviceArray | None" = None, **options: Any) -> Any:
        if not isinstance(array, DeviceArray):
            raise TypeError(f"a host {type(array).__name__} where CuPy takes a device array")
        array._machine.stream()
        result = function(array._values, *map(_operand, arguments), **options)
        if out is None:
            return holding(array._machine, result)
        assert out.shape == result.shape, f"an output of shape {out.shape} for a result of {result.shape}"
        np.copyto(_operand(out), result)
        return out

    return run


class DeviceArray:
    __array_ufunc__ = None

    def __init__(self, machine: Machine, values: NDArray[Any]) -> None:
        self._machine, self._values = machine, values
        self.shape, self.dtype, self.flags = values.shape, values.dtype, values.flags
        self.size, self.ndim = values.size, values.ndim
        self.nbytes, self.itemsize = values.nbytes, values.itemsize
        self.data = SimpleNamespace(ptr=values.ctypes.data)

    def __array__(self, *_: Any, **__: Any) -> None:
        raise TypeError("a device array where a host array is needed")

    def __len__(self) -> int:
        return len(self._values)

    def _derived(self, values: NDArray[Any]) -> "DeviceArray":
        is_view = 0 <= values.ctypes.data - arena.START < arena.SIZE
        return DeviceArray(self._machine, values) if is_view else holding(self._machine, values)

    def _key(self, key: Any) -> tuple[Any, ...]:
        parts = []
        for part in key if isinstance(key, tuple) else (key,):
            if isinstance(part, np.ndarray | list):
                self._machine.count("uploaded", np.asarray(part).nbytes)
            elif isinstance(part, DeviceArray):
                part = part._values
                if part.dtype == bool:
                    self._machine.wait("indexing by a mask")
            parts.append(part)
        return tuple(parts) if any(part is ... for part in parts) else (*parts, ...)  # never a host scalar

    def __getitem__(self, key: Any) -> "DeviceArray":
        return self._derived(np.asarray(self._values[self._key(key)]))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._machine.stream()
        self._values[self._key(key)] = _operand(value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def view(self, dtype: Any) -> "DeviceArray":
        return self._derived(self._values.view(dtype))

    def reshape(self, *shape: Any) -> "DeviceArray":
        return self._derived(self._values.reshape(*shape))

    def get(
        self, stream: Stream | None = None, order: str = "C", out: Any = None, blocking: bool = True
    ) -> NDArray[Any]:
        machine, stream = self._machine, self._machine.stream(stream)
        out = np.empty(self.shape, self.dtype) if out is None else out
        self._check_host(out)
        assert out.flags.c_contiguous
        machine.count("downloaded", self.nbytes)
        sent, pinned = np.frombuffer(self._values.tobytes(), np.uint8), machine.pinned(out)
        target = pinned or (lambda: out.reshape(-1).view(np.uint8))
        target().fill(arena.GARBAGE)
        stream.pending.append(lambda: np.copyto(target(), sent))
        if blocking:
            machine.wait("get", stream)
        elif self.size and not pinned:  # CUDA may hold the host up for this, but promises nothing
            machine.wait("get into pageable memory", Stream(machine))
        return out

    def set(self, arr: NDArray[Any], stream: Stream | None = None) -> None:
        stream = self._machine.stream(stream)
        self._check_host(arr)
        assert self.flags.c_contiguous
        self._machine.count("uploaded", self.nbytes)
        self._values[...] = arr
        if arr.flags.c_contiguous and (source := self._machine.pinned(arr)):
            sent = arr.tobytes()

            def check() -> None:
                assert source().tobytes() == sent, "pinned memory was changed while its upload was pending"

            stream.pending.append(check)

    def _check_host(self, array: Any) -> None:
        if not isinstance(array, np.ndarray) or array.dtype != self.dtype:
            raise TypeError(f"a copy needs a NumPy array of {self.dtype}")
        if array.shape != self.shape:
            raise ValueError(f"a copy between shapes {self.shape} and {array.shape}")


def _on_host(name: str) -> Callable[[DeviceArray], Any]:
    def convert(array: DeviceArray) -> Any:
        array._machine.count("downloaded", array.nbytes)
        array._machine.wait(name.strip("_"))
        return getattr(array._values, name)()

    return convert


for _name in "__int__ __bool__ __float__ item tolist tobytes".split():
    setattr(DeviceArray, _name, _on_host(_name))
for _name in "astype copy cumsum sum any all min max searchsorted".split():
    setattr(DeviceArray, _name, computed(getattr(np.ndarray, _name)))
for (
    _name
) in "add radd sub rsub mul rmul floordiv mod and or xor lshift rshift neg invert eq ne lt le gt ge".split():
    setattr(DeviceArray, f"__{_name}__", computed(getattr(np.ndarray, f"__{_name}__")))
for _name in "add sub mul and or xor".split():
    _operation = computed(getattr(np.ndarray, f"__{_name}__"))
    setattr(DeviceArray, f"__i{_name}__", lambda array, other, run=_operation: run(array, other, out=array))
