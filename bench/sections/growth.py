"""Indexing and queries at ten times the size, beside ripgrep.

The indexing peers would take minutes, and are left out.
Rows marked "base size" repeat a measurement on the main data, to compare with.
"""

from collections.abc import Iterator
from dataclasses import replace

from bench.data import GROWTH, warm
from bench.questions import MANY
from bench.results import OURS, Row
from bench.sections.index import CASE as INDEXING
from bench.sections.queries import in_one_run, into_head, pick_run
from bench.suite import Suite, logsearch

BASE = ", base size"


def prepare(suite: Suite) -> None:
    _ = suite.data.logs(GROWTH), suite.questions


def run(suite: Suite) -> Iterator[Row]:
    base, grown = suite.data.logs(), suite.data.logs(GROWTH)
    yield from suite.time_indexing(INDEXING + BASE, base)
    yield from suite.time_indexing(INDEXING, grown)
    warm(grown)
    for question in suite.questions.values():
        if question.case != MANY and question.for_peers:
            yield from suite.beside_ripgrep(question, grown)
    for label, logs in (BASE, base), ("", grown):
        command = logsearch(suite.index_of(logs), "search", *suite.questions[MANY].arguments)
        row = suite.run(OURS, [command], searching=True)
        yield replace(row, case=MANY + label, note="output discarded, and so not compared")
    yield from into_head(suite, grown)
    pick = pick_run(suite)
    yield from in_one_run(suite, pick, base, BASE)
    yield from in_one_run(suite, pick, grown)
