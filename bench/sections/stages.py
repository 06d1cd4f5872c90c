"""Where the CPU time of indexing goes. A GPU takes over the kernels; the host's stages remain, and bound it.

The time under the GIL bounds what more cores can gain.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench.data import warm
from bench.results import Row
from bench.suite import Suite, indexing
from bench.timing import CHECKOUT, disk_size, python

HOST, GIL, WHOLE = "all of the host's stages", "holding the GIL", "the whole of that run"
KERNELS = "kernels: "
"""How every checkout's `bench.instrumented` starts the name of a stage that a GPU takes over."""


def _stages(suite: Suite) -> Iterator[Row]:
    logs = suite.data.logs()
    size = disk_size(logs)
    runs: dict[str, list[dict[str, float]]] = {tool: [] for tool, _ in suite.checkouts}

    def clock(tool: str) -> Row:
        row = suite.run(tool, [python("bench.instrumented", suite.empty("stages"), logs)], suite.output)
        runs[tool].append(json.loads(suite.output.read_text()))
        return row

    suite.in_turns(*(partial(clock, tool) for tool in runs))
    for tool, timings in runs.items():
        stages = min(timings, key=lambda stages: sum(stages.values()))
        for stage in sorted(stages, key=lambda stage: (not stage.startswith(KERNELS), -stages[stage])):
            seconds = stages[stage]
            yield Row(stage, tool, cpu_seconds=seconds, note=f"{1e9 * seconds / size:.2f} ns a byte")
        host = sum(seconds for stage, seconds in stages.items() if not stage.startswith(KERNELS))
        note = f"{1e9 * host / size:.2f} ns a byte: at most {size / host / 1e6:,.0f} MB/s for each core"
        yield Row(HOST, tool, cpu_seconds=host, runs=len(timings), note=note)


def _gil(suite: Suite, tool: str) -> Iterator[Row]:
    _python, _m, *command = indexing(suite.empty("stages"), suite.data.logs())
    suite.run(tool, [[sys.executable, "-P", str(CHECKOUT / "bench/gil.py"), str(suite.output), *command]])
    found = json.loads(suite.output.read_text())
    note = (
        f"{found['held'] / found['total']:.1%} of the CPU time, start-up included, by {found['samples']:,} "
        "samples of a CPU-time timer (SIGPROF) that asks whether the running thread holds the GIL"
    )
    whole = Row(WHOLE, tool, cpu_seconds=found["total"])
    yield replace(whole, case=GIL, cpu_seconds=found["held"], note=note)
    yield whole


def run(suite: Suite) -> Iterator[Row]:
    _ = suite.small_logs
    warm(suite.data.logs())
    yield from _stages(suite)
    for tool, _ in suite.checkouts:
        yield from _gil(suite, tool)
