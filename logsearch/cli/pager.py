"""Sends output that is longer than the terminal through `$PAGER`."""

import contextlib
import io
import os
import re
import shutil
import sys
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subprocess import Popen

_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


class _Paged(io.RawIOBase):
    """Holds output back until it fills the screen, or until it is `shown`."""

    def __init__(self, terminal: IO[bytes], command: str) -> None:
        self._terminal, self._command = terminal, command
        self._held, self._shown = b"", 0
        self._pager: Popen[bytes] | None = None

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._terminal.fileno()

    def _fills_screen(self) -> bool:
        columns, rows = shutil.get_terminal_size()
        lines = _COLOUR.sub(b"", self._held).decode(errors="replace").splitlines()
        return sum(max(len(line) - 1, 0) // columns + 1 for line in lines) >= rows

    def write(self, data: Any) -> int:
        self._held += data
        if not self._pager and self._fills_screen():
            import subprocess

            variables = {"LESS": "FRX", **os.environ}
            self._pager = subprocess.Popen(self._command, shell=True, stdin=subprocess.PIPE, env=variables)
        if self._pager and self._pager.stdin:
            held, self._held = self._held, b""
            self._pager.stdin.write(held)
            self._pager.stdin.flush()
        return len(data)

    def show(self) -> None:
        if not self._pager:
            self._terminal.write(self._held[self._shown :])
            self._terminal.flush()
            self._shown = len(self._held)

    def close(self) -> None:
        """Waits until the user has left the pager, in which Ctrl-C has a meaning of its own."""
        with contextlib.suppress(OSError):
            self.show()
            if self._pager and self._pager.stdin:
                self._pager.stdin.close()
        while self._pager and self._pager.returncode is None:
            with contextlib.suppress(KeyboardInterrupt):
                self._pager.wait()
        super().close()


class Pager(io.TextIOWrapper):
    """Stands in for `sys.stdout` inside a `with` block."""

    def __init__(self, command: str) -> None:
        self._paged, self._plain = _Paged(sys.stdout.buffer, command), sys.stdout
        super().__init__(io.BufferedWriter(self._paged), "utf-8", "backslashreplace")

    def show(self) -> None:
        """Lets what is held back be seen now."""
        self.flush()
        self._paged.show()

    def __enter__(self) -> "Pager":
        sys.stdout = self
        return self

    def __exit__(self, *_: object) -> None:
        sys.stdout = self._plain
        with contextlib.suppress(BrokenPipeError):
            self.close()


def paging() -> contextlib.AbstractContextManager[Any]:
    """Without `$PAGER` it is `less`, if someone is at the keyboard."""
    attended = sys.stdin.isatty() and os.environ.get("TERM") != "dumb"
    command = os.environ.get("PAGER", "less" if attended else "").strip()
    if not command or not shutil.which(command.split()[0]):
        return contextlib.nullcontext()
    return Pager(command)
