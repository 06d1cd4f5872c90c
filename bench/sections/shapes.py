"""Shapes that break designs. Each is indexed, then searched for a word that stands at its very end."""

from collections.abc import Iterator

from bench.data import NEEDLE
from bench.questions import terms
from bench.results import BenchError, Row
from bench.suite import Suite
from bench.timing import disk_size


def run(suite: Suite) -> Iterator[Row]:
    data = suite.data
    files = data.scaled(50_000)
    shapes = {
        "one big file": data.big_file(data.scaled(5 * 10**9)),
        f"{files:,} tiny files": data.jobs(files, 2000),
        "nearly all numbers": data.numbers(data.scaled(250 * 10**6)),
        "one long line": data.long_line(data.scaled(10**8)),
    }
    for shape, logs in shapes.items():
        yield suite.time_indexing(f"{shape}: indexing", logs)
        suite.check_bytes(suite.index_of(logs), disk_size(logs))
        for row in suite.beside_ripgrep(terms(f"{shape}: a rare word", NEEDLE), logs):
            if row.hits not in (None, 1):
                raise BenchError(f"{shape}: {row.tool} found {NEEDLE} on {row.hits} lines, not on one")
            yield row
