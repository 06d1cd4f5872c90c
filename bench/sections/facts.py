"""Questions about runs, the first time and again from the facts that were kept. Hits are the lines that they print.

One copy is the logs unscaled. The rest are made-up jobs. In a hang all ranks but one print a traceback at once.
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
from bench.results import OURS, BenchError, Row
from bench.suite import Suite, logsearch

FIRST, AGAIN = ", the first time", ", again"
COPY, ALL, STEPS, ERRORS = "One copy", "All logs", "One run of the full size", "A million distinct errors"
REPORTS = ["why", "config", "patterns", "nccl", "ranks", "runs --where learning_rate>0"]
WHERE, METRIC, RANK, HITS = (
    "--where 'grad_norm>100' -c",
    "metrics lm_loss --csv",
    "--rank 3 -c",
    f"{NCCL} --json",
)
OF_ALL = {
    WHERE: ["search", "--where", "grad_norm>100", "-c"],
    METRIC: METRIC.split(),
    RANK: ["search", *RANK.split()],
    HITS: ["search", NCCL, "--json"],
    "why": ["why", "--json"],
}
OF_A_RUN = {"plot": ["plot", "*loss"], "show": ["show", "*"]}
LAYOUTS = {"in one file": False, "with a file each": True}
FEWER, MORE = "A hang", "A hang of ten times the ranks"
RANKS = 1024

_FEWEST_RANKS = 16
_BYTES_PER_STEP = 367
_PATIENCE = 15.0


def case(subject: str, command: str, when: str = FIRST) -> str:
    return f"{subject}: `{command}`{when}"


def _steps(data: Data) -> Path:
    return data.kept(
        "long-run", partial(big_jobs.write_steps, steps=data.size // _BYTES_PER_STEP, seed=data.seed)
    )


def _errors(data: Data) -> Path:
    return data.kept("errors", partial(big_jobs.write_errors, count=data.scaled(10**6), seed=data.seed))


def _hangs(data: Data) -> Iterator[tuple[str, int, Path]]:
    for (layout, apart), (name, times) in product(LAYOUTS.items(), ((FEWER, 1), (MORE, 10))):
        ranks = times * max(data.scaled(RANKS), _FEWEST_RANKS)
        write = partial(big_jobs.write_hang, ranks=ranks, apart=apart, seed=data.seed)
        yield f"{name} {layout}", ranks, data.kept(f"hang-{ranks}-{'apart' if apart else 'together'}", write)


def prepare(suite: Suite) -> None:
    _ = suite.data.original(), _steps(suite.data), _errors(suite.data), list(_hangs(suite.data))


def _timed(suite: Suite, logs: Path, name: str, arguments: Sequence[str], fresh: bool) -> list[Row]:
    """Each checkout in turns. Ours goes last, so what it printed is then in `suite.output`."""

    def once(tool: str) -> Row:
        index = suite.index_of(logs, tool)
        if fresh:
            shutil.rmtree(index / "facts", ignore_errors=True)
        row = suite.run(tool, [logsearch(index, *arguments)], suite.output, searching=True)
        return replace(row, case=name, tool=tool, hits=suite.output.read_bytes().count(b"\n"))

    tools = sorted((tool for tool, _ in suite.checkouts), key=OURS.__eq__)
    return suite.timer.in_turns([partial(once, tool) for tool in tools], patience=_PATIENCE, fewest=1)[::-1]


def _both_times(
    suite: Suite, logs: Path, subject: str, command: str, arguments: Sequence[str]
) -> Iterator[Row]:
    yield from _timed(suite, logs, case(subject, command), arguments, fresh=True)
    first = suite.output.read_bytes()
    yield from _timed(suite, logs, case(subject, command, AGAIN), arguments, fresh=False)
    if suite.output.read_bytes() != first:
        raise BenchError(f"{case(subject, command, '')} printed something else from kept facts")


def _check_hang(name: str, ranks: int, output: Path) -> None:
    row = json.loads(output.read_bytes())
    found = len(row["ranks"]), row["suspects"], len(row["traceback"])
    if found != (ranks - 1, [big_jobs.SILENT_RANK], len(big_jobs.TRACEBACK)):
        raise BenchError(f"{name}: `why` gave {found} as its count of ranks, suspects and lines of traceback")


def run(suite: Suite) -> Iterator[Row]:
    data, why = suite.data, OF_ALL["why"]
    for report in REPORTS:
        yield from _both_times(suite, data.original(), COPY, report, [*report.split(), "--json"])
    for command, arguments in OF_ALL.items():
        yield from _both_times(suite, data.logs(), ALL, command, arguments)
    for command, arguments in OF_A_RUN.items():
        yield from _both_times(suite, _steps(data), STEPS, command, arguments)
    for name, ranks, folder in _hangs(data):
        rows = _timed(suite, folder, case(name, "why"), why, fresh=True)
        _check_hang(name, ranks, suite.output)
        yield from (replace(row, note=f"{ranks:,} ranks") for row in rows)
    yield from _timed(suite, _errors(data), case(ERRORS, "why"), why, fresh=True)
