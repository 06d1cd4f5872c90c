"""Compiled kernels, kept on disk. Numba runs only in another process, once for each kind of processor."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_digest

from logsearch.errors import LogsearchError

_KERNELS = Path(__file__).parent


class Build(NamedTuple):
    compiler: str  # the module of this package that writes the code to stdout
    arguments: tuple[str, ...]
    target: str  # all else that the code depends on
    label: str  # of the processor, for users

    def path(self) -> Path:
        """Named by the kernels' source and the target, so that a home folder can serve a mixed cluster."""
        key = xxh3_64(repr(self[:3]).encode())
        for source in (
            *sorted(_KERNELS.glob("*.py")),
            _KERNELS.parent / "columns.py",
            _KERNELS.parent / "words.py",
        ):
            key.update(source.read_bytes())
        folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        return Path(folder, "logsearch", f"kernels-{key.hexdigest()}")

    def _compile(self) -> bytes:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment["PYTHONPATH"] = os.pathsep.join([str(_KERNELS.parents[1]), *filter(None, sys.path)])
        command = [sys.executable, "-P", "-m", f"logsearch.kernels.{self.compiler}", *self.arguments]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise LogsearchError(f"cannot compile the kernels: {cause}; `{' '.join(command)}` shows more")
        return done.stdout

    def code(self, announce: Callable[[str], None]) -> bytes:
        path = self.path()
        with contextlib.suppress(OSError):
            cached = path.read_bytes()
            if cached[-8:] == xxh3_64_digest(cached[:-8]):
                return cached[:-8]
        announce(f"compiling the kernels for {self.label}, once (kept in {path.parent})")
        code = self._compile()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.urandom(4).hex()}")
            draft.write_bytes(code + xxh3_64_digest(code))
            draft.replace(path)
        except OSError as error:
            announce(
                f"cannot keep the compiled kernels ({error.strerror}); set XDG_CACHE_HOME to a writable folder"
            )
        return code
