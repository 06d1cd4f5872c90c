"""Indexes a folder with the kernels' recorded outputs in place of the kernels: `INDEX FOLDER`.

That is the host's work with a GPU of infinite speed. It prints the wall and CPU seconds of that, and of the CPU engine.
Everything else is the real pipeline, which checks one stretch in 16, as it does after a GPU. It runs
on one core, as a worker does. Start-up is left out.
"""

import json
import shutil
import sys
import time
from typing import Any

from xxhash import xxh3_64_intdigest

from logsearch import Archive
from logsearch.kernels import pipeline
from logsearch.kernels.runtime.cpu import CpuLane
from logsearch.tuning import reuse_memory, tune_interpreter

ROUNDS = 3


def _copied(value: Any) -> Any:
    """With its own memory, where a result has the lane's."""
    if isinstance(value, memoryview):
        return memoryview(bytearray(value))
    if isinstance(value, list):
        return list(map(_copied, value))
    if hasattr(value, "_make"):
        return value._make(map(_copied, value))
    return value.copy() if hasattr(value, "copy") else value


def main(index: str, logs: str) -> None:
    import logsearch.indexer.build.unwrapping  # noqa: F401  (which keeps the real `scan`, as it does beside a GPU)

    scan, recorded = pipeline.scan, {}

    def replayed(lane: Any, text: Any, ends: list[int], *rest: Any) -> pipeline.Scanned:
        key = tuple(ends), xxh3_64_intdigest(text[: ends[-1] : 4099].tobytes())
        if key not in recorded:
            recorded[key] = _copied(scan(lane, text, ends, *rest)._replace(visible=None))
        return recorded[key]

    def timed(replaying: bool) -> tuple[float, float]:
        pipeline.scan, CpuLane.checks_itself = replayed if replaying else scan, replaying and bool(recorded)
        shutil.rmtree(index, ignore_errors=True)
        wall, cpu = time.perf_counter(), time.process_time()
        Archive(index).index(logs, engine="cpu", jobs=1)
        return time.perf_counter() - wall, time.process_time() - cpu

    tune_interpreter()
    reuse_memory(1)
    timed(replaying=True)
    rounds = [(timed(replaying=False), timed(replaying=True)) for _ in range(ROUNDS)]
    print(json.dumps([min(times, key=lambda pair: pair[1]) for times in zip(*rounds, strict=True)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
