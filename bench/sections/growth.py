"""Indexing and queries at ten times the size, beside ripgrep.

The indexing peers would take minutes, and are left out.
Rows marked "base size" repeat a measurement on the main data, to compare with.
"""

from collections.abc import Iterator
from dataclasses import replace

from bench.data import GROWTH
from bench.questions import MANY
from bench.results import Row
from bench.sections.index import CASE as INDEXING
from bench.sections.queries import in_one_run, into_head, pick_run
from bench.suite import Suite, logsearch
from bench.timing import disk_size

BASE = ", base size"


def run(suite: Suite) -> Iterator[Row]:
    base, grown = suite.data.logs(), suite.data.logs(GROWTH)
    yield suite.time_indexing(INDEXING + BASE, base)
    yield suite.time_indexing(INDEXING, grown)
    suite.check_bytes(suite.index_of(grown), disk_size(grown))
    for question in suite.questions.values():
        if question.case != MANY:
            yield from suite.beside_ripgrep(question, grown)
    for label, logs in (BASE, base), ("", grown):
        command = logsearch(suite.index_of(logs), "search", *suite.questions[MANY].arguments)
        row = suite.time_command(MANY + label, [command], keep=False)
        yield replace(row, note="output discarded, and so not compared")
    yield from into_head(suite, grown)
    pick = pick_run(suite)
    yield from in_one_run(suite, pick, base, BASE)
    yield from in_one_run(suite, pick, grown)
