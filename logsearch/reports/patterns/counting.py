"""Counts the shapes of one run's records. Python sees each template of a stretch once, and no other record."""

from collections.abc import Iterable

import numpy as np

from logsearch.reports.patterns.shapes import shapes
from logsearch.runs.lines import spoken_in
from logsearch.runs.run import RunData
from logsearch.runs.statements import StatementBatch
from logsearch.store.catalog import File
from logsearch.tables.distinct import distinct_rows

_Shapes = list[tuple[str, int, int, list[int]]]
Counted = list[tuple[str, _Shapes]]
"""For each file, the shapes that it is the first to have: each with its line there, its count and its ranks."""


def counted_by_file(batches: Iterable[StatementBatch]) -> list[tuple[File, _Shapes]]:
    counts: dict[str, int] = {}
    ranks: dict[str, set[int]] = {}
    places: dict[File, dict[str, int]] = {}
    for batch in batches:
        firsts, which = batch.templates
        own = shapes(batch.only(firsts).own_texts())
        for shape, first, count in zip(own, firsts.tolist(), np.bincount(which).tolist(), strict=True):
            if shape in counts:
                counts[shape] += count
            else:
                said = batch.statement(first)
                counts[shape], places.setdefault(said.file, {})[shape] = count, said.line
        rank = batch.field("rank")
        for template, each in distinct_rows(which[rank >= 0], rank[rank >= 0]):
            ranks.setdefault(own[template], set()).add(each)
    return [
        (file, [(shape, line, counts[shape], sorted(ranks.get(shape, ()))) for shape, line in lines.items()])
        for file, lines in places.items()
    ]


def counted(batches: Iterable[StatementBatch]) -> Counted:
    return [(file.path, own) for file, own in counted_by_file(batches)]


def every_shape(data: RunData) -> Counted:
    return counted(map(spoken_in, data.stretches))
