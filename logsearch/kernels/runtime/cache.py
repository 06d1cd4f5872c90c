"""Compiled kernels on disk: those that were built with the package, and those compiled on demand.

Numba runs only in another process, once for each kind of processor however many commands need the result.
"""

import contextlib
import fcntl
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_digest

from logsearch.errors import LogsearchError

_KERNELS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_FOLDERS = "runtime", "text", "parse"
_HOST_ONLY = {
    f"runtime/{name}.py"
    for name in ("cache", "choosing", "cpu", "cudf_strings", "engine", "gpu", "native", "occupancy")
}
_PACKAGE = os.path.dirname(_KERNELS)
SHIPPED = os.path.join(_KERNELS, "compiled")
"""The folder that `hatch_build.py` fills."""


def digest_of(paths: Iterable[str]) -> bytes:
    """Of these files, end to end. Every command waits for it, and `open` would take twice as long."""
    state, buffer = xxh3_64(), memoryview(bytearray(1 << 16))
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            while count := os.readv(descriptor, [buffer]):
                state.update(buffer[:count])
        finally:
            os.close(descriptor)
    return state.digest()


@functools.cache
def source_digest() -> bytes:
    """Of all the source that goes into compiled code."""
    names = [f"{folder}/{name}" for folder in _FOLDERS for name in sorted(os.listdir(f"{_KERNELS}/{folder}"))]
    names = [name for name in names if name.endswith(".py") and name not in _HOST_ONLY]
    return digest_of(
        f"{_KERNELS}/{name}" for name in [*names, "../columns.py", "../words.py", "../vocabulary.toml"]
    )


def sealed(code: bytes) -> bytes:
    """As it is kept in a file."""
    return code + xxh3_64_digest(code)


def _unsealed(path: str) -> bytes | None:
    """None if the file is missing or damaged."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read()
    except OSError:
        return None
    return data[:-8] if data[-8:] == xxh3_64_digest(data[:-8]) else None


def shipped(name: str) -> bytes | None:
    """The file of this name that was built with the package, if there is one."""
    return _unsealed(os.path.join(SHIPPED, name))


class _Stopwatch:
    """Adds up the time during which any thread is inside it."""

    def __init__(self) -> None:
        self.seconds, self._inside, self._since, self._lock = 0.0, 0, 0.0, threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            self._since = self._since if self._inside else time.monotonic()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            self.seconds += 0 if self._inside else time.monotonic() - self._since


compiling = _Stopwatch()
"""How long this process has waited for compiles."""


def clock_without_compiles() -> float:
    """Seconds on a clock that skips the time spent waiting for compiles, for measuring a rate."""
    return time.monotonic() - compiling.seconds


@contextlib.contextmanager
def _turn(path: str, waiting: Callable[[], None]) -> Iterator[None]:
    """Holds the lock on compiling one file. Where the file system has no locks, each process compiles."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            lock = stack.enter_context(open(f"{path}.lock", "ab"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                waiting()
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Build(NamedTuple):
    compiler: str  # the module of this package that writes the code to stdout
    arguments: tuple[str, ...]
    target: str  # all else that the code depends on
    label: str  # of the processor, for users

    def name(self) -> str:
        """By the kernels' source and the target, so that a home folder can serve a mixed cluster."""
        return f"kernels-{xxh3_64(repr(self[:3]).encode() + source_digest()).hexdigest()}"

    def path(self) -> str:
        """In the user's cache."""
        folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        return os.path.join(folder, "logsearch", self.name())

    def is_shipped(self) -> bool:
        return os.path.exists(os.path.join(SHIPPED, self.name()))

    def shipped(self) -> bytes | None:
        """The code that was built with the package, unless the kernels have changed since."""
        return shipped(self.name())

    def _compile(self) -> bytes:
        import subprocess

        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(path) for path in sys.path if path)
        environment.pop(
            "PYTHONSAFEPATH", None
        )  # it starts beside this very package, which pip's builds would hide
        command = [sys.executable, "-m", f"{__package__}.{self.compiler}", *self.arguments]
        done = subprocess.run(
            command,
            cwd=os.path.dirname(_PACKAGE),
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise LogsearchError(f"cannot compile the kernels: {cause}; `{' '.join(command)}` shows more")
        return done.stdout

    def code(self, announce: Callable[[str], None]) -> bytes:
        """From the user's cache, where it is put first if need be."""
        if code := _unsealed(path := self.path()):
            return code
        notice = f"waiting for another command that is compiling the kernels for {self.label}"
        with compiling, _turn(path, lambda: announce(notice)):
            if code := _unsealed(path):
                return code
            announce(f"compiling the kernels for {self.label}, once (kept in {os.path.dirname(path)})")
            code = self._compile()
            try:
                with open(f"{path}.{os.urandom(4).hex()}", "wb") as draft:
                    draft.write(sealed(code))
                os.replace(draft.name, path)
            except OSError as error:
                announce(
                    f"cannot keep the compiled kernels ({error.strerror}); set XDG_CACHE_HOME to a writable folder"
                )
        return code
