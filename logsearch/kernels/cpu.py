"""The CPU engine: the kernels as machine code, called from any number of threads without the GIL.

Numba compiles them once per machine type, in another process. Later runs load the cached object file
with llvmlite alone, which takes a tenth of the time that importing Numba does.
"""

import contextlib
import ctypes
import functools
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from xxhash import xxh3_64, xxh3_64_digest

from logsearch.errors import LogsearchError
from logsearch.kernels import pipeline  # noqa: F401  (defines the kernels)
from logsearch.kernels.engine import PADDING, Array, Engine, Lane
from logsearch.kernels.source import HELPERS, KERNELS, element_types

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


def cache_path() -> Path:
    """Named by the kernels' source and the processor, so that a home folder can serve a mixed cluster."""
    package = Path(__file__).parent
    key = xxh3_64(repr((_processor(), llvmlite.__version__)).encode())
    sources = {Path(function.__code__.co_filename) for function in HELPERS}
    sources |= {
        package / "source.py",
        package / "compile_cpu.py",
        package.parent / "columns.py",
        package.parent / "words.py",
    }
    for source in sorted(sources):
        key.update(source.read_bytes())
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(folder, "logsearch", f"kernels-{key.hexdigest()}.o")


def _object_file(announce: Callable[[str], None]) -> bytes:
    path = cache_path()
    with contextlib.suppress(OSError):
        cached = path.read_bytes()
        if cached[-8:] == xxh3_64_digest(cached[:-8]):
            return cached[:-8]
    announce(f"compiling the kernels for this processor, once (kept in {path.parent})")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    command = [sys.executable, "-P", "-m", "logsearch.kernels.compile_cpu"]
    compiler = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if compiler.returncode:
        cause = compiler.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise LogsearchError(f"cannot compile the kernels: {cause}; `{' '.join(command)}` shows more")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_bytes(compiler.stdout + xxh3_64_digest(compiler.stdout))
        draft.replace(path)
    except OSError as error:
        announce(
            f"cannot keep the compiled kernels ({error.strerror}); set XDG_CACHE_HOME to a writable folder"
        )
    return compiler.stdout


def _load(announce: Callable[[str], None]) -> None:
    with _loading:
        if _code:
            return
        linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        linker.add_object_file(llvm.ObjectFileRef.from_data(_object_file(announce)))
        linker.finalize_object()
        for kernel in KERNELS:
            types = [ctypes.c_void_p if element else ctypes.c_int64 for element in element_types(kernel)]
            prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, *types)
            _code[kernel.__name__] = prototype(linker.get_function_address(f"logsearch_{kernel.__name__}"))
        _code[""] = linker  # owns the code's memory


class _CpuLane(Lane):
    xp = np

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        for argument, element in zip(arguments, element_types(kernel), strict=True):
            assert element is None or (argument.dtype == element and argument.flags.c_contiguous)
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
