"""`why` over every run of one unscaled copy of the logs. Hits are the attempts that it reports."""

from collections.abc import Iterator
from dataclasses import replace

from bench.results import BenchError, Row
from bench.suite import Suite, logsearch
from bench.timing import disk_size

CASE = "`why`"


def prepare(suite: Suite) -> None:
    suite.data.original()


def run(suite: Suite) -> Iterator[Row]:
    logs = suite.data.original()
    index = suite.index_of(logs)
    runs = len(suite.rows_of(index, "runs"))
    row = suite.time_command(CASE, [logsearch(index, "why", "--json")])
    if (attempts := suite.output.read_bytes().count(b"\n")) < runs:
        raise BenchError(f"`why` reported {attempts} attempts for {runs} runs")
    yield replace(row, size=disk_size(logs), hits=attempts, note=f"{runs:,} runs")
