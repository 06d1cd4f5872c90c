"""Questions about a made-up cluster's year: its jobs' logs, its nodes' logs and its accounting. Hits are rows.

Each job is one attempt and one run. But for the first row, the facts are kept and the question has been asked before.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.cluster_year import CHAINED, FIRST_ID, GROUP, NODE_FAILS, REDONE, write_year
from bench.results import OURS, BenchError, Row
from bench.suite import QUERY_PATIENCE, Suite, indexing, logsearch

ATTEMPTS, NODES = 100_000, 1000
BY_CAUSE, HOSTS, GOODPUT, ONE_RUN = "`why --by cause`", "`hosts`", "`goodput`", "`why --run X`"
_COMMANDS = {
    BY_CAUSE: ["why", "--by", "cause"],
    HOSTS: ["hosts"],
    GOODPUT: ["goodput"],
    ONE_RUN: ["why", "--run", FIRST_ID + NODE_FAILS],
}


def _groups(suite: Suite) -> int:
    return suite.data.scaled(ATTEMPTS // GROUP)


def _logs(suite: Suite) -> Path:
    data = suite.data
    write = partial(write_year, groups=_groups(suite), nodes=data.scaled(NODES), seed=data.seed)
    return data.kept("cluster-year", write)


def prepare(suite: Suite) -> None:
    _logs(suite)


def _check(answers: dict[str, list[dict]], groups: int) -> None:
    """Each group of jobs has one chain, and one failure of a node."""
    by_cause = {row["cause"]: row["failures"] for row in answers[BY_CAUSE]}
    for what, found, expected in [
        ("failures of nodes", by_cause.get("node_failure"), groups),
        ("failures blamed on hosts", sum(row["failures"] for row in answers[HOSTS]), groups),
        ("chains", len(answers[GOODPUT]), groups),
        ("redone steps", {row["redone_steps"] for row in answers[GOODPUT]}, {REDONE * (CHAINED - 1)}),
        ("hosts blamed for one run", [len(row["blamed_hosts"]) for row in answers[ONE_RUN]], [1]),
    ]:
        if found != expected:
            raise BenchError(f"the {what} are {found}, not {expected}")


def run(suite: Suite) -> Iterator[Row]:
    logs, groups = _logs(suite), _groups(suite)
    suite.index_once("", logs, lambda index: indexing(index, logs, "--timezone", "UTC"))
    index = suite.index_of(logs)

    def ask(case: str) -> Row:
        row = suite.run(OURS, [logsearch(index, *_COMMANDS[case], "--json")], suite.output, searching=True)
        return replace(row, case=case, hits=suite.output.read_bytes().count(b"\n"))

    note = f"{groups * GROUP:,} attempts, {len(list((logs / 'nodes').iterdir())):,} nodes"
    yield replace(ask(BY_CAUSE), case=f"{BY_CAUSE}, the first time", note=note)
    _check({case: suite.rows_of(index, *command) for case, command in _COMMANDS.items()}, groups)
    rows = suite.timer.in_turns([partial(ask, case) for case in _COMMANDS], patience=QUERY_PATIENCE)
    yield rows[0]
    for row in rows[1:]:
        yield replace(row, note=f"{row.seconds / rows[0].seconds:.2f}× the time of {BY_CAUSE}")
