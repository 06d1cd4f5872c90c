"""Where the CPU time of indexing goes. A GPU takes over the kernels; the host's stages remain, and bound it."""

import json
from collections.abc import Iterator

from bench.data import warm
from bench.instrumented import KERNELS
from bench.results import Row
from bench.suite import Suite
from bench.timing import disk_size, python, run_once


def run(suite: Suite) -> Iterator[Row]:
    logs, _ = suite.data.logs(), suite.small_logs
    warm(logs)
    run_once([python("bench.instrumented", suite.empty("stages"), logs)], suite.output)
    stages, size = json.loads(suite.output.read_text()), disk_size(logs)
    for stage, seconds in sorted(
        stages.items(), key=lambda item: (not item[0].startswith(KERNELS), -item[1])
    ):
        yield Row(stage, cpu_seconds=seconds, note=f"{1e9 * seconds / size:.2f} ns a byte")
    host = sum(seconds for stage, seconds in stages.items() if not stage.startswith(KERNELS))
    note = f"{1e9 * host / size:.2f} ns a byte: at most {size / host / 1e6:,.0f} MB/s for each core"
    yield Row("all of the host's stages", cpu_seconds=host, note=note)
