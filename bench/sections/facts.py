"""Reports, the first time and again from the facts that were kept. Hits are the lines that they print.

One copy is the logs unscaled. A long run is one made-up job, and in a hang all ranks but one print a traceback at once.
The baseline keeps nothing, so its one timing stands beside both of ours.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from bench import big_jobs
from bench.data import Data
from bench.questions import NCCL
from bench.results import BASELINE, OURS, BenchError, Row
from bench.suite import QUERY_PATIENCE, Suite, logsearch

FIRST, AGAIN = ", the first time", ", again"
COPY, ALL, STEPS, LARGE = "One copy", "All logs", "A run of many steps", "A run of the full size"
RUNS = f"{COPY}: `runs`"
REPORTS = ["why", "config", "patterns", "nccl", "runs --where learning_rate>0"]
SEARCHES = {"search --json": ["--json"], "search --rank": ["--rank", "3"]}
OF_A_RUN = ["why", "nccl", "show", "plot"]
LAYOUTS = {"in one file": False, "with a file each": True}
OF_A_HANG = {"why": ["why", "--json"], "search --json": ["search", NCCL, "--json"]}
FEWER, MORE = "A hang", "A hang of ten times the ranks"
RANKS = 1024

_FEWEST_RANKS = 16


def case(subject: str, command: str, when: str = "") -> str:
    return f"{subject}: `{command}`{when}"


def _long_runs(data: Data) -> dict[str, Path]:
    steps = partial(big_jobs.write_steps, steps=data.scaled(10**6), seed=data.seed)
    large = partial(big_jobs.write_collectives, size=data.size, seed=data.seed)
    return {STEPS: data.kept("many-steps", steps), LARGE: data.kept("large-run", large)}


def _hangs(data: Data) -> Iterator[tuple[str, int, Path]]:
    for (layout, apart), (name, times) in product(LAYOUTS.items(), ((FEWER, 1), (MORE, 10))):
        ranks = times * max(data.scaled(RANKS), _FEWEST_RANKS)
        write = partial(big_jobs.write_hang, ranks=ranks, apart=apart, seed=data.seed)
        yield f"{name} {layout}", ranks, data.kept(f"hang-{ranks}-{'apart' if apart else 'together'}", write)


def prepare(suite: Suite) -> None:
    _ = suite.data.original(), _long_runs(suite.data), list(_hangs(suite.data))


def _timed(suite: Suite, logs: Path, arguments: Sequence[str], tool: str = OURS, fresh: bool = False) -> Row:
    index = suite.index_of(logs, tool)

    def once() -> Row:
        if fresh:
            shutil.rmtree(index / "facts", ignore_errors=True)
        return suite.run(tool, [logsearch(index, *arguments)], suite.output, searching=True)

    [row] = suite.timer.in_turns([once], patience=QUERY_PATIENCE, fewest=1)
    return replace(row, hits=suite.output.read_bytes().count(b"\n"))


def _both_times(
    suite: Suite, logs: Path, name: str, arguments: Sequence[str], again: bool = True
) -> Iterator[Row]:
    yield replace(_timed(suite, logs, arguments, fresh=True), case=name + FIRST)
    if again:
        first = suite.output.read_bytes()
        yield replace(_timed(suite, logs, arguments), case=name + AGAIN)
        if suite.output.read_bytes() != first:
            raise BenchError(f"{name} printed something else from kept facts")
    if len(suite.checkouts) > 1:
        theirs = _timed(suite, logs, arguments, BASELINE)
        yield from (replace(theirs, case=name + when) for when in (FIRST, AGAIN)[: 1 + again])


def _check_hang(name: str, ranks: int, output: Path) -> None:
    row = json.loads(output.read_bytes())
    found = len(row["ranks"]), row["suspects"], len(row["traceback"])
    if found != (ranks - 1, [big_jobs.SILENT_RANK], len(big_jobs.TRACEBACK)):
        raise BenchError(f"{name}: `why` gave {found} as its count of ranks, suspects and lines of traceback")


def run(suite: Suite) -> Iterator[Row]:
    copy, logs = suite.data.original(), suite.data.logs()
    yield from (
        replace(_timed(suite, copy, ["runs", "--json"], tool), case=RUNS) for tool, _ in suite.checkouts
    )
    for report in REPORTS:
        yield from _both_times(suite, copy, case(COPY, report), [*report.split(), "--json"])
    yield from _both_times(suite, logs, case(ALL, "why"), ["why", "--json"])
    for name, flags in SEARCHES.items():
        yield from _both_times(suite, logs, case(ALL, name), ["search", NCCL, *flags])
    for (name, folder), report in product(_long_runs(suite.data).items(), OF_A_RUN):
        arguments = {"show": ["show", "*"], "plot": ["plot", "*loss"]}.get(report, [report])
        yield from _both_times(suite, folder, case(name, report), arguments, again=False)
    for (name, ranks, folder), (command, arguments) in product(_hangs(suite.data), OF_A_HANG.items()):
        row = _timed(suite, folder, arguments, fresh=True)
        if command == "why":
            _check_hang(name, ranks, suite.output)
        yield replace(row, case=case(name, command), note=f"{ranks:,} ranks")
