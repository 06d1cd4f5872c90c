"""The CPU engine: the kernels as machine code, called from any number of threads without the GIL.

Numba compiles them once per machine type, in another process. Later runs load the cached object file
with llvmlite alone, which takes a tenth of the time that importing Numba does.
"""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from logsearch.kernels import pipeline  # noqa: F401  (defines the kernels)
from logsearch.kernels.cache import Build
from logsearch.kernels.engine import PADDING, Array, Engine, Lane
from logsearch.kernels.source import KERNELS, check_arguments, element_types

_loading = threading.Lock()
_code: dict[str, Any] = {}


@functools.cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine() -> Any:
    name, features = _processor()
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


def build() -> Build:
    return Build("compile_cpu", (), repr((_processor(), llvmlite.__version__)), "this processor")


def _load(announce: Callable[[str], None]) -> None:
    with _loading:
        if _code:
            return
        linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        linker.add_object_file(llvm.ObjectFileRef.from_data(build().code(announce)))
        linker.finalize_object()
        for kernel in KERNELS:
            types = [ctypes.c_void_p if element else ctypes.c_int64 for element in element_types(kernel)]
            prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, *types)
            _code[kernel.__name__] = prototype(linker.get_function_address(f"logsearch_{kernel.__name__}"))
        _code[""] = linker  # owns the code's memory


class _CpuLane(Lane):
    xp = np

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        check_arguments(kernel, arguments)
        _code[kernel.__name__](count, *(a if isinstance(a, int) else a.ctypes.data for a in arguments))

    def upload(self, text: memoryview, keep: bool) -> Array:
        array = np.frombuffer(text, np.uint8)
        array = array.copy() if keep else array
        array[-PADDING:] = 0
        return array

    def download(self, array: Array) -> Array:
        return array


class CpuEngine(Engine):
    name = "cpu"

    def __init__(self, reason: str, announce: Callable[[str], None]) -> None:
        super().__init__(reason)
        _load(announce)

    def _new_lane(self) -> Lane:
        return _CpuLane()
