"""Counts the shapes of one run's records. Python sees each template of a block once, and no other record."""

from collections.abc import Iterable

import numpy as np

from logsearch.reports.patterns.shapes import shapes
from logsearch.runs.distinct import distinct_rows
from logsearch.runs.mentions import mentions
from logsearch.runs.statements import Spoken
from logsearch.search.text import Found
from logsearch.store.catalog import Run, Snapshot

Counted = list[tuple[str, list[tuple[str, int, int, list[int]]]]]
"""For each file, the shapes that it is the first to have: each with its line there, its count and its ranks."""


def counted(snapshot: Snapshot, blocks: Iterable[Found]) -> Counted:
    known = snapshot.cache.setdefault("shapes", {})
    counts: dict[str, int] = {}
    ranks: dict[str, set[int]] = {}
    places: dict[str, dict[str, int]] = {}
    for found in blocks:
        spoken, lines = Spoken(snapshot, found), places.setdefault(found.place.file.path, {})
        firsts, which = spoken.templates
        own = shapes(spoken.own_texts(firsts), known)
        for shape, line, count in zip(
            own, spoken.lines[firsts].tolist(), np.bincount(which).tolist(), strict=True
        ):
            if shape in counts:
                counts[shape] += count
            else:
                counts[shape], lines[shape] = count, line
        rank = spoken.field("rank")
        for template, each in distinct_rows(which[rank >= 0], rank[rank >= 0]):
            ranks.setdefault(own[template], set()).add(each)
    return [
        (path, [(shape, line, counts[shape], sorted(ranks.get(shape, ()))) for shape, line in lines.items()])
        for path, lines in places.items()
        if lines
    ]


def every_shape(snapshot: Snapshot, run: Run) -> Counted:
    return counted(snapshot, mentions(snapshot, (), run))
