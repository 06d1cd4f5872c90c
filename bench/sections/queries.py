"""Queries, each printing all its hits to a file. Every tool found the same lines, or count of records.

The indexing peers start a Python process for each query, as logsearch does; a running server would answer
sooner. tantivy and SQLite are asked only for whole words, and only ripgrep for a count. ripgrep looks for
the longest literal, and applies the whole condition to those lines alone; it counts in one pass.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.data import files_in, warm
from bench.questions import BY_RUN, COUNT, LISTING, MANY, NCCL, Question
from bench.results import BenchError, Row
from bench.suite import QUERY_PATIENCE, Search, Suite, logsearch
from bench.tools import INDEXERS, RIPGREP, RIPGREP_ZSTD, has_ripgrep, ripgrep, ripgrep_walk, skipped

HEAD, ONE_RUN, METRIC = "the same into `head`", "`--run X`", "one metric of one run"
HEAD_LINES = 10


class Pick(NamedTuple):
    """A run that is one file, and its longest series."""

    run: str
    file: Path
    metric: str
    points: int


def pick_run(suite: Suite) -> Pick:
    """A run of about the median size that has metrics, and NCCL's Init lines too if any run does."""
    index = suite.index_of(suite.data.logs())
    runs = [run for run in suite.rows_of(index, "runs") if run["files"] == 1]
    with_nccl = {row["run"] for row in suite.rows_of(index, "search", NCCL, "--count-by", "run")}
    runs = sorted([run for run in runs if run["run"] in with_nccl] or runs, key=lambda run: run["bytes"])
    for run in runs[len(runs) // 2 :]:
        if series := suite.rows_of(index, "metrics", "--run", run["run"]):
            longest = max(series, key=lambda row: row["count"])
            (hit,) = suite.rows_of(index, "search", "-E", ".", "--run", run["run"], "-m", 1)
            return Pick(run["run"], Path(hit["file"]), longest["name"], longest["count"])
    raise BenchError("no run of one file has a metric")


def in_one_run(suite: Suite, pick: Pick, logs: Path, label: str = "") -> Iterator[Row]:
    question = suite.questions[NCCL]
    question = question._replace(case=ONE_RUN + label, arguments=[*question.arguments, "--run", pick.run])
    yield from suite.beside_ripgrep(question, logs, logs / pick.file.relative_to(suite.data.logs()))
    points = logsearch(suite.index_of(logs), "metrics", pick.metric, "--run", pick.run, "--json")
    row = suite.time_command(METRIC + label, [points])
    if (printed := suite.output.read_bytes().count(b"\n")) != pick.points:
        raise BenchError(
            f"{pick.metric} of {pick.run} has {pick.points:,} points, but {printed:,} were printed"
        )
    yield replace(row, hits=printed, note=f"`{pick.metric}`")


def into_head(suite: Suite, logs: Path) -> Iterator[Row]:
    question = suite.questions[MANY]
    pipelines = {
        tool: [logsearch(suite.index_of(logs, tool), "search", *question.arguments)]
        for tool, _ in suite.checkouts
    }
    if has_ripgrep():
        pipelines[RIPGREP] = ripgrep(question, logs)
    for tool, pipeline in pipelines.items():
        row = suite.time_command(HEAD, [*pipeline, ["head", "-n", str(HEAD_LINES)]], tool)
        yield replace(row, hits=suite.output.read_bytes().count(b"\n"))


def by_run(suite: Suite, logs: Path) -> Iterator[Row]:
    """ripgrep lists and counts files, where logsearch gives runs, and it lists those that have the very phrase."""
    counting, phrase = suite.questions[COUNT], "CUDA out of memory"
    cases = {
        LISTING: (["-l", phrase], ["-l", "-F", phrase]),
        BY_RUN: ([counting.literal, "--count-by", "run"], ["-H", "--count-matches", "-e", counting.pattern]),
    }
    for case, (ours, theirs) in cases.items():
        pipelines = {
            tool: [logsearch(suite.index_of(logs, tool), "search", *ours)] for tool, _ in suite.checkouts
        }
        pipelines |= {RIPGREP: [[*ripgrep_walk(), *theirs, str(logs)]]} if has_ripgrep() else {}
        runs = [partial(suite.run, *each, suite.output, searching=True) for each in pipelines.items()]
        rows = suite.timer.in_turns(runs, patience=QUERY_PATIENCE)
        if has_ripgrep():
            found, query = (
                set(suite.output.read_text().splitlines()),
                phrase if case == LISTING else counting.literal,
            )
            counts = suite.rows_of(suite.index_of(logs), "search", query, "--count-by", "file")
            own = {row["file"] if case == LISTING else f"{row['file']}:{row['count']}" for row in counts}
            if odd := found - own if case == LISTING else found ^ own:
                raise BenchError(f"{case}: logsearch and ripgrep disagree on {min(odd)}")
        yield from (replace(row, case=case) for row in rows)


def _all_tools(suite: Suite, question: Question) -> Iterator[Row]:
    logs = suite.data.logs()
    if not question.for_peers:
        yield from suite.compare(question, logs)
        return
    peers, missing = [], []
    for tool, zstd in (RIPGREP, False), (RIPGREP_ZSTD, True):
        if not suite.wants(tool):
            continue
        if has_ripgrep(zstd):
            root = suite.data.zstd() if zstd else logs
            peers.append(Search(tool, ripgrep(question, root, zstd=zstd), root, ".zst" * zstd))
        else:
            missing.append(tool)
    for peer in INDEXERS:
        if not suite.wants(peer.name) or question.counts or not (question.words or peer.scans):
            continue
        if peer.installed:
            files = frozenset(str(path.relative_to(logs)) for path in files_in(logs)[:: peer.share])
            command = peer.search(suite.peer_index(peer), question)
            peers.append(Search(peer.name, [command], logs, files=files, note=peer.note))
        else:
            missing.append(peer.name)
    yield from suite.compare(question, logs, peers)
    yield from (skipped(question.case, tool) for tool in missing)


def prepare(suite: Suite) -> None:
    _ = suite.questions
    if suite.wants(RIPGREP_ZSTD):
        suite.data.zstd()


def run(suite: Suite) -> Iterator[Row]:
    logs = suite.data.logs()
    warm(logs)
    for question in suite.questions.values():
        yield from _all_tools(suite, question)
    yield from by_run(suite, logs)
    yield from into_head(suite, logs)
    yield from in_one_run(suite, pick_run(suite), logs)
