"""What limits indexing on more cores or on a GPU. Speeds for 16 cores are projections, and not measurements.

The workers' rows come from runs with `--jobs 16`, whatever cores this machine has, at two sizes.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.data import GROWTH, warm
from bench.results import OURS, BenchError, Row
from bench.sections.growth import BASE
from bench.suite import Suite, indexing, logsearch
from bench.timing import CHECKOUT, disk_size, python

JOBS = 16
ENGINE, REPLAY = "the CPU engine, after start-up", "the same with the kernels' outputs replayed"
FIRST, ALL = "the first process under its GIL, for the further text", "all processes, for the further text"
WORKER_GIL = "the busiest worker under its GIL, in each second"
WORKER = "the largest worker"
_QUESTIONS = ["runs"], ["search", "-c", "error"], ["search", "NCCL Init COMPLETE"]


def prepare(suite: Suite) -> None:
    suite.data.logs(GROWTH)


def _replay(suite: Suite) -> Iterator[Row]:
    warm(logs := suite.data.logs())
    suite.run(OURS, [python("bench.replay", suite.empty("limits"), logs)], suite.output)
    (whole, host), size = json.loads(suite.output.read_text()), disk_size(logs)
    yield Row(
        ENGINE,
        OURS,
        *whole,
        size=size,
        note=f"projected: {JOBS * size / whole[1] / 1e9:.1f} GB/s on {JOBS} cores",
    )
    note = (
        f"projected: a GPU gives at most {whole[1] / host[1]:.2f}×, or {JOBS * size / host[1] / 1e9:.1f} GB/s"
    )
    yield Row(REPLAY, OURS, *host, size=size, note=note)


def _in_workers(suite: Suite, logs: Path) -> dict[str, Any]:
    """Fails unless their index answers as that of a default run does."""
    warm(logs)
    _python, _m, *command = indexing(index := suite.empty("limits"), logs, "--jobs", JOBS)
    suite.run(OURS, [[sys.executable, "-P", str(CHECKOUT / "bench/gil.py"), str(suite.output), *command]])
    found = json.loads(suite.output.read_text())
    for question in _QUESTIONS:
        answers = set()
        for each in index, suite.index_of(logs):
            suite.run(OURS, [logsearch(each, *question)], suite.output, searching=True)
            answers.add(suite.output.read_bytes())
        if len(answers) > 1:
            raise BenchError(f"with --jobs {JOBS}, the index answers `{' '.join(question)}` otherwise")
    return found


def run(suite: Suite) -> Iterator[Row]:
    _ = suite.small_logs
    yield from _replay(suite)
    base, grown = (_in_workers(suite, suite.data.logs(factor)) for factor in (1, GROWTH))
    if not base["workers"]:
        yield Row(FIRST, note="skipped: so little text is indexed in one process")
        return
    size = disk_size(suite.data.logs(GROWTH)) - disk_size(suite.data.logs())
    held, total = (grown[key] - base[key] for key in ("held", "total"))
    yield Row(FIRST, cpu_seconds=held, note=f"projected: it could feed {size / held / 1e9:.1f} GB/s")
    yield Row(ALL, cpu_seconds=total)
    busiest = max(grown["workers"], key=lambda worker: worker["share"] * worker["threads"])
    note = f"projected from {busiest['share']:.1%} of its CPU time, with threads: {busiest['threads']}"
    yield Row(WORKER_GIL, cpu_seconds=busiest["share"] * busiest["threads"], note=note)
    for case, found in (WORKER + BASE, base), (WORKER, grown):
        yield Row(case, memory=max(worker["memory"] for worker in found["workers"]))
