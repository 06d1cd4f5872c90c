"""The hardware and versions that a figure was measured with."""

import importlib.metadata
import os
import platform
import re
import sqlite3
import subprocess
from pathlib import Path

from bench.timing import CHECKOUT
from logsearch import __version__

PACKAGES = [
    "numba",
    "numpy",
    "pyarrow",
    "tantivy",
    "zstandard",
    "chdb",
    "chdb-core",
    "yscope-clp-core",
    "distributed",
]


def _first_line(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, cwd=CHECKOUT).stdout.partition("\n")[0]
    except FileNotFoundError:
        return ""


def _commit(checkout: Path) -> str:
    return _first_line("git", "-C", str(checkout), "describe", "--always", "--dirty")


def describe(baseline: Path | None = None) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    installed = {each.name.replace("_", "-"): each.version for each in importlib.metadata.distributions()}
    facts = {
        "CPU": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{memory / 1e9:.0f} GB",
        "GPU": _first_line("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
        "system": f"{platform.system()} {platform.release()}",
        "logsearch": f"{__version__} {_commit(CHECKOUT)}".strip(),
        "baseline": _commit(baseline) or baseline.name if baseline else "",
        "Python": platform.python_version(),
        **{name: installed.get(name, "") for name in PACKAGES},
        "SQLite": sqlite3.sqlite_version,
        "ripgrep": "".join(_first_line("rg", "--version").split()[1:2]),
    }
    return {name: value for name, value in facts.items() if value}
