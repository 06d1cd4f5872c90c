"""The first commands after an install, and the compile that a changed checkout or another processor needs.

The package is built into a wheel and installed into a folder, and its commands start with an empty cache.
"""

from collections.abc import Iterator
from dataclasses import replace

from bench.results import BenchError, Row
from bench.suite import Suite, indexing, logsearch
from bench.timing import CHECKOUT, python, run_once

BUILD, FIRST, NEXT = "building and installing, with the compile", "first index, search and `why`", "the next"


def run(suite: Suite) -> Iterator[Row]:
    source, installed = suite.empty("source"), suite.empty("installed")
    run_once([["git", "-C", str(CHECKOUT), "checkout-index", "--all", f"--prefix={source}/"]])
    install = python("pip", "install", "--no-deps", "--no-cache-dir", "--target", installed, source)
    yield replace(run_once([install], variables={"XDG_CACHE_HOME": str(suite.empty("cache"))}), case=BUILD)
    cache = suite.empty("cache")
    for case in FIRST, NEXT:
        index = suite.empty("compile")
        commands = (
            indexing(index, suite.small_logs),
            logsearch(index, "NCCL Init COMPLETE"),
            logsearch(index, "why"),
        )
        rows = [
            run_once([each], variables={"XDG_CACHE_HOME": str(cache)}, checkout=installed)
            for each in commands
        ]
        yield Row(case, seconds=sum(row.seconds or 0 for row in rows), runs=1)
    if any(cache.iterdir()):
        raise BenchError("the installed package compiled its kernels")
