"""Counts the shapes of one run's records. Python sees each template of a stretch once, and no other record."""

from collections.abc import Iterable

import numpy as np

from logsearch.reports.patterns.shapes import shapes
from logsearch.runs.lines import spoken_in
from logsearch.runs.run import RunData
from logsearch.runs.statements import StatementBatch
from logsearch.tables.distinct import distinct_rows

Counted = list[tuple[str, list[tuple[str, int, int, list[int]]]]]
"""For each file, the shapes that it is the first to have: each with its line there, its count and its ranks."""


def counted(batches: Iterable[StatementBatch]) -> Counted:
    counts: dict[str, int] = {}
    ranks: dict[str, set[int]] = {}
    places: dict[str, dict[str, int]] = {}
    for batch in batches:
        firsts, which = batch.templates
        own = shapes(batch.only(firsts).own_texts())
        for shape, first, count in zip(own, firsts.tolist(), np.bincount(which).tolist(), strict=True):
            if shape in counts:
                counts[shape] += count
            else:
                said = batch.statement(first)
                counts[shape], places.setdefault(said.file.path, {})[shape] = count, said.line
        rank = batch.field("rank")
        for template, each in distinct_rows(which[rank >= 0], rank[rank >= 0]):
            ranks.setdefault(own[template], set()).add(each)
    return [
        (path, [(shape, line, counts[shape], sorted(ranks.get(shape, ()))) for shape, line in lines.items()])
        for path, lines in places.items()
    ]


def every_shape(data: RunData) -> Counted:
    return counted(map(spoken_in, data.stretches))
