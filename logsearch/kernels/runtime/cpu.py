"""The CPU engine: the kernels as machine code, called from any number of threads without the GIL."""

from collections.abc import Callable
from typing import Any

import numpy as np

from logsearch.kernels.runtime import native
from logsearch.kernels.runtime.engine import Array, Engine, Lane
from logsearch.kernels.runtime.source import check_arguments, library_of


def pointer(array: Array) -> int:
    """`ctypes` takes three times as long as `native.address`, which needs bytes to write to."""
    return native.address(array) if array.size and array.flags.writeable else int(array.ctypes.data)


class CpuLane(Lane):
    xp = np

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        check_arguments(kernel, arguments)
        loop = getattr(native.library(library_of(kernel)), kernel.__name__)
        loop(count, *[each if isinstance(each, int) else pointer(each) for each in arguments])

    def add_up(self, array: Array) -> None:
        """NumPy would copy the array first."""
        native.library(native.INDEXING).add_up(pointer(array), len(array))

    def upload(self, text: memoryview) -> Array:
        return np.frombuffer(text, np.uint8)

    def download(self, *arrays: Array) -> list[Array]:
        return list(arrays)


class CpuEngine(Engine):
    name = "cpu"

    def __init__(self, reason: str, announce: Callable[[str], None]) -> None:
        super().__init__(reason)
        native.load_libraries(announce)

    def _new_lane(self) -> Lane:
        return CpuLane()
