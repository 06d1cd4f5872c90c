"""Shapes that break designs. Each is indexed, then searched for a word that stands at its very end.

In hex ids and prose, no line repeats another but for its digits. zstd compresses each file on its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.data import NEEDLE, Data
from bench.questions import terms
from bench.results import BenchError, Row
from bench.suite import Suite
from bench.tools import plain_zstd

TINY, NUMBERS, HEX, PROSE = "tiny files", "nearly all numbers", "random hex ids", "generated prose"
TINY_FILES = 50_000


def indexing_case(shape: str) -> str:
    return f"{shape}: indexing"


def _shapes(data: Data) -> dict[str, Path]:
    return {
        TINY: data.jobs(data.scaled(TINY_FILES), 2000),
        NUMBERS: data.numbers(data.scaled(250 * 10**6)),
        HEX: data.hex_ids(data.scaled(10**8)),
        PROSE: data.prose(data.scaled(10**8)),
        "one long line": data.long_line(data.scaled(10**8)),
        "one big file": data.big_file(data.scaled(5 * 10**9)),
    }


def prepare(suite: Suite) -> None:
    for logs in _shapes(suite.data).values():
        suite.data.zstd_sizes(logs)


def run(suite: Suite) -> Iterator[Row]:
    for shape, logs in _shapes(suite.data).items():
        note = f"{suite.data.scaled(TINY_FILES):,} files" if shape == TINY else ""
        ours, *others = suite.time_indexing(indexing_case(shape), logs)
        yield from (replace(ours, note=note), *others)
        yield from plain_zstd(indexing_case(shape), suite.data, logs)
        for row in suite.beside_ripgrep(terms(f"{shape}: a rare word", NEEDLE), logs):
            if row.hits not in (None, 1):
                raise BenchError(f"{shape}: {row.tool} found {NEEDLE} on {row.hits} lines, not on one")
            yield row
