"""A catalog of very many runs, and one of as many segments as a terabyte has, each beside a hundredth of it.

The segments are shrunken to a few kilobytes, so these rows show what their number costs, not their size.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from bench.data import NEEDLE
from bench.questions import terms
from bench.results import BenchError, Row
from bench.suite import QUERY_PATIENCE, Suite, indexing, logsearch
from bench.timing import Command, python, run_once
from logsearch.indexer.build.builder import Sizes
from logsearch.store.catalog import Snapshot

RUNS, SEGMENTS = 100_000, 10**12 // Sizes().segment
RUN_BYTES = 500
SEGMENT_BYTES = 8000  # and so of a file, give or take a line


def _shrunken(index: Path, logs: Path) -> Command:
    return python(
        "bench.shrunken", SEGMENT_BYTES * 5 // 4, "--index", index, "index", "--engine", "cpu", logs
    )


def _measure(suite: Suite, logs: Path, command: Callable[[Path, Path], Command], unit: str) -> Iterator[Row]:
    (built,) = suite.in_turns(lambda: suite.index_once("", logs, lambda index: command(index, logs)))
    index = suite.index_of(logs)
    with Snapshot(str(index)) as snapshot:
        counts = {"runs": len(snapshot.runs()), "segments": len(snapshot.segment_names())}
    label = f"{counts[unit]:,} {unit}"
    yield replace(
        built, case=f"{label}: indexing", note="{runs:,} runs, {segments:,} segments".format(**counts)
    )

    row = suite.time_command(f"{label}: `runs`", [logsearch(index, "runs", "--json")])
    yield replace(row, hits=suite.output.read_bytes().count(b"\n"))
    hits = suite.rows_of(index, "search", NEEDLE)
    if len(hits) != 1:
        raise BenchError(f"{label}: {NEEDLE} was found {len(hits)} times, not once")
    rare = terms(f"{label}: a rare word", NEEDLE)
    yield from suite.beside_ripgrep(rare, logs, baseline=False)
    in_run = rare._replace(case=f"{label}: `--run X`", arguments=[NEEDLE, "--run", hits[0]["run"]])
    yield from suite.beside_ripgrep(in_run, logs, Path(hits[0]["file"]), baseline=False)

    arrivals = suite.empty("arrivals")

    def commit() -> Row:
        path = arrivals / f"slurm-{len(list(arrivals.iterdir()))}.out"
        path.write_text(f"{path.name} has just started\n")
        return run_once([command(index, path)])

    yield suite.timer.best(f"{label}: one small commit", commit, patience=QUERY_PATIENCE)


def _jobs(suite: Suite, most: int, size: int) -> list[Path]:
    data = suite.data
    return [data.jobs(count, size) for count in sorted({data.scaled(most // 100), data.scaled(most)})]


def prepare(suite: Suite) -> None:
    _jobs(suite, RUNS, RUN_BYTES)
    _jobs(suite, SEGMENTS, SEGMENT_BYTES)


def run(suite: Suite) -> Iterator[Row]:
    for logs in _jobs(suite, RUNS, RUN_BYTES):
        yield from _measure(suite, logs, indexing, "runs")
    for logs in _jobs(suite, SEGMENTS, SEGMENT_BYTES):
        yield from _measure(suite, logs, _shrunken, "segments")
