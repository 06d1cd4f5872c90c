"""The checkouts of logsearch that are measured: this one, and perhaps a baseline."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64

from bench.results import OURS, BenchError
from bench.timing import CHECKOUT, environment


class Checkout(NamedTuple):
    name: str  # as a tool
    root: Path

    def digest(self) -> str:
        """Changes when the package's source does."""
        digest = xxh3_64()
        for path in sorted((self.root / "logsearch").rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(bytes(path.relative_to(self.root)) + path.read_bytes())
        return digest.hexdigest()

    def check_import(self) -> None:
        """Fails if its commands would run some other copy of logsearch, such as an installed one."""
        command = [sys.executable, "-c", "import logsearch; print(logsearch.__file__)"]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=self.root, env=environment(self.root)
        )
        if Path(found := done.stdout.strip()) != self.root / "logsearch/__init__.py":
            cause = found or done.stderr.strip().rpartition("\n")[2]
            raise BenchError(f"Python does not import logsearch from {self.root}: {cause}")


THIS = Checkout(OURS, CHECKOUT)
