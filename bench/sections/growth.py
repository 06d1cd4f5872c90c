"""Indexing and queries at ten times the size, beside ripgrep.

ClickHouse answers from a session that is already open, and its answers are not compared. The other peers are left out.
Rows marked "base size" repeat a measurement on the main data, to compare with.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.data import GROWTH, warm
from bench.questions import BY_RUN, COUNT, LISTING, MANY, NCCL, RARE, SUBSTRING
from bench.results import OURS, Row
from bench.sections.index import CASE as INDEXING
from bench.sections.queries import by_run, in_one_run, into_head, pick_run
from bench.suite import Suite, logsearch
from bench.timing import python
from bench.tools import CLICKHOUSE

BASE = ", base size"


def prepare(suite: Suite) -> None:
    _ = suite.data.logs(GROWTH), suite.questions


def _clickhouse(suite: Suite, logs: Path) -> Iterator[Row]:
    lines = (suite.questions[case] for case in (RARE, NCCL, SUBSTRING) if case in suite.questions)
    asked = {question.case: ("lines", question.literal, question.words) for question in lines}
    asked |= {COUNT: ("count", "", ["error"]), BY_RUN: ("by file", "", ["error"])}
    asked[LISTING] = "files", "", ["cuda", "out", "of", "memory"]
    yield from suite.in_turns(partial(suite.peer_index_once, INDEXING, logs, CLICKHOUSE))
    command = python(
        "bench.peers.clickhouse", suite.index_of(logs, CLICKHOUSE.name), json.dumps([*asked.values()])
    )
    suite.run(CLICKHOUSE.name, [command], suite.output)
    for case, seconds in zip(asked, suite.output.read_text().split(), strict=True):
        yield Row(case, CLICKHOUSE.name, float(seconds), note="from an open session")


def run(suite: Suite) -> Iterator[Row]:
    base, grown = suite.data.logs(), suite.data.logs(GROWTH)
    yield from suite.time_indexing(INDEXING + BASE, base)
    yield from suite.time_indexing(INDEXING, grown)
    warm(grown)
    for question in suite.questions.values():
        if question.case != MANY and question.for_peers:
            yield from suite.beside_ripgrep(question, grown)
    yield from by_run(suite, grown)
    for label, logs in (BASE, base), ("", grown):
        command = logsearch(suite.index_of(logs), "search", *suite.questions[MANY].arguments)
        row = suite.run(OURS, [command], searching=True)
        yield replace(row, case=MANY + label, note="output discarded, and so not compared")
    yield from into_head(suite, grown)
    pick = pick_run(suite)
    yield from in_one_run(suite, pick, base, BASE)
    yield from in_one_run(suite, pick, grown)
    if CLICKHOUSE.installed:
        yield from _clickhouse(suite, grown)
