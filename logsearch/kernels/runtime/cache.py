"""Compiled kernels, kept on disk. Numba runs only in another process, once for each kind of processor."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_digest

from logsearch.errors import LogsearchError

_KERNELS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_FOLDERS = "runtime", "text", "parse"
_PACKAGE = os.path.dirname(_KERNELS)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


@functools.cache
def source_digest() -> bytes:
    names = [f"{folder}/{name}" for folder in _FOLDERS for name in sorted(os.listdir(f"{_KERNELS}/{folder}"))]
    names = [name for name in names if name.endswith(".py")]
    return xxh3_64_digest(
        b"".join(_read(f"{_KERNELS}/{name}") for name in [*names, "../columns.py", "../words.py"])
    )


class Build(NamedTuple):
    compiler: str  # the module of this package that writes the code to stdout
    arguments: tuple[str, ...]
    target: str  # all else that the code depends on
    label: str  # of the processor, for users

    def path(self) -> str:
        """Named by the kernels' source and the target, so that a home folder can serve a mixed cluster."""
        key = xxh3_64(repr(self[:3]).encode() + source_digest())
        folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        return os.path.join(folder, "logsearch", f"kernels-{key.hexdigest()}")

    def _compile(self) -> bytes:
        import subprocess

        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment["PYTHONPATH"] = os.pathsep.join([os.path.dirname(_PACKAGE), *filter(None, sys.path)])
        command = [sys.executable, "-P", "-m", f"{__package__}.{self.compiler}", *self.arguments]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise LogsearchError(f"cannot compile the kernels: {cause}; `{' '.join(command)}` shows more")
        return done.stdout

    def code(self, announce: Callable[[str], None]) -> bytes:
        path = self.path()
        with contextlib.suppress(OSError):
            cached = _read(path)
            if cached[-8:] == xxh3_64_digest(cached[:-8]):
                return cached[:-8]
        announce(f"compiling the kernels for {self.label}, once (kept in {os.path.dirname(path)})")
        code = self._compile()
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(f"{path}.{os.urandom(4).hex()}", "wb") as draft:
                draft.write(code + xxh3_64_digest(code))
            os.replace(draft.name, path)
        except OSError as error:
            announce(
                f"cannot keep the compiled kernels ({error.strerror}); set XDG_CACHE_HOME to a writable folder"
            )
        return code
