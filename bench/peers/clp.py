"""CLP's `clp-s` with its defaults, on lines that are already wrapped as JSON. It is not asked queries.

It has one thread, so each core gets a process, a stretch of the files and an archive of its own.
"""

import importlib.util
import itertools
import json
import os
import subprocess
import sys


def _program() -> str:
    """The binary itself. The package's `clp-s` command would first start another Python."""
    spec = importlib.util.find_spec("yscope_clp_core")
    assert spec and spec.origin
    return os.path.join(os.path.dirname(spec.origin), "bin", "clp-s")


def index(store: str, files: list[str], processes: int | None = None) -> None:
    processes = processes or len(os.sched_getaffinity(0))
    starts = [0, *itertools.accumulate(map(os.path.getsize, files))]
    total = starts.pop()
    shares: dict[int, list[str]] = {}
    for path, start in zip(files, starts, strict=True):
        shares.setdefault(start * processes // (total + 1), []).append(path)
    root = os.path.commonpath(map(os.path.dirname, files))  # so that only the names below it are stored
    running = []
    for number, share in shares.items():
        command = [_program(), "c", "--print-archive-stats", f"{store}/{number}"]
        names = [os.path.join(".", os.path.relpath(path, root)) for path in share]
        running.append(subprocess.Popen([*command, *names], cwd=root, stdout=subprocess.PIPE))
    archives = [json.loads(line) for process in running for line in process.communicate()[0].splitlines()]
    read = sum(archive["uncompressed_size"] for archive in archives)
    if any(process.returncode for process in running) or read != total:
        sys.exit(f"clp-s failed, having read {read:,} of {total:,} bytes")
