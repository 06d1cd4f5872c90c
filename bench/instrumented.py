"""Indexes a folder with a clock around each stage, and prints their CPU seconds: `INDEX FOLDER [ENGINE]`."""

import json
import sys
import threading
import time
from collections import Counter
from typing import Any

from logsearch import Archive
from logsearch.indexer.build import batch, builder, cutting
from logsearch.indexer.schedule import lanes, seating
from logsearch.kernels import pipeline
from logsearch.kernels.runtime import cpu
from logsearch.store import segment_writer

KERNELS = "kernels: "
_NAMES = {
    **dict.fromkeys(("find_templates", "count_firsts", "rank_records"), "finding templates"),
    **dict.fromkeys(("copy_firsts", "number_records"), "finding templates"),
    "parse_records": "fields and metrics",
    **dict.fromkeys(("find_words", "spell_words"), "distinct words"),
    "read_repeats": "the digits, guards and words of repeats",
}
_spent: Counter[str] = Counter()
_lock = threading.Lock()
_thread = threading.local()


def _clock(owner: Any, name: str, stage: str | None = None) -> None:
    """Charges a function's time to a stage, less that of the clocked functions that it calls."""
    function = getattr(owner, name)

    def clocked(*arguments: Any, **options: Any) -> Any:
        outer, _thread.inner = getattr(_thread, "inner", 0.0), 0.0
        start = time.thread_time()
        try:
            return function(*arguments, **options)
        finally:
            seconds = time.thread_time() - start
            with _lock:
                _spent[stage or KERNELS + _NAMES.get(arguments[1].__name__, "the rest")] += (
                    seconds - _thread.inner
                )
            _thread.inner = outer + seconds

    setattr(owner, name, clocked)


def main(index: str, logs: str, engine: str = "cpu") -> None:
    _clock(cpu.CpuLane, "launch")
    _clock(pipeline, "scan", KERNELS + "the rest")
    _clock(cutting.Cutter, "fill", "reading")
    _clock(batch, "_check", KERNELS + "rebuilding, to check")
    for name in "pack_stretch", "_checksums":
        _clock(batch, name, "zstd and checksums")
    for name in "append", "finish":
        _clock(segment_writer.SegmentWriter, name, "writing")
    for owner, name in (builder, "encode"), (lanes.Lanes, "_work"), (Archive, "index"):
        _clock(owner, name, "planning and the catalog")
    start = time.process_time()
    seating.TEXT_PER_WORKER = 1 << 60  # so that all runs in this process
    Archive(index).index(logs, engine=engine, jobs=1 if engine == "cpu" else None)  # as a worker has
    _spent["tantivy"] = time.process_time() - start - _spent.total()  # its threads are not Python's
    print(json.dumps(_spent))


if __name__ == "__main__":
    main(*sys.argv[1:])
