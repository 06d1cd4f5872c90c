"""Derives the table of a run's processes: which rank each one is, and on which host."""

from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from logsearch.columns import ABSENT, BLANK, SPLIT
from logsearch.runs.cache.facts import PROCESSES, STATED_HOSTS, Fact
from logsearch.runs.cache.packing import pack
from logsearch.runs.placements import placements
from logsearch.runs.run import RunData
from logsearch.runs.sightings import Processes, Sightings, processes_from, unanimous
from logsearch.runs.spans import Span, over_spans
from logsearch.runs.stretch import Stretch
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import distinct_rows

_SIGHTINGS = Fact("runs.processes:sightings_in")
_RANK_COUNTS = Fact("runs.processes:ranks_in")


def _said(data: RunData, stretch: Stretch, chosen: Column, *columns: Column) -> list[tuple[Any, ...]]:
    if not len(rows := chosen.nonzero()[0]):
        return []
    distinct = distinct_rows(stretch.field("own_host")[rows], *(column[rows] for column in columns))
    return [(data.fields.spell("host", host), *rest) for host, *rest in distinct]


def sightings_in(data: RunData, span: Span) -> Sightings:
    found = Sightings([], [])
    for stretch, rows in span.rows():
        own = np.zeros(len(stretch), bool)
        own[rows] = True
        if stretch.has("group_size"):
            chosen = own & (stretch["group_size"] > 0) & (stretch["flags"] & SPLIT == 0)
            if chosen.any():
                columns = map(stretch.__getitem__, ("pid", "group_rank", "group_size", "device"))
                found.members.extend(_said(data, stretch, chosen, *columns))
        if stretch.has("rank") or (stretch.has("tee") and stretch.has("host")):
            chosen = own & ((stretch["rank"] >= 0) | ((stretch["tee"] >= 0) & (stretch["host"] >= 0)))
            if chosen.any():
                files = stretch.per_row([data.file_places[part.file.id] for part in stretch.parts])
                columns = map(stretch.__getitem__, ("pid", "task", "tee", "rank"))
                found.prefixes.extend(_said(data, stretch, chosen, files, *columns))
    return Sightings(*(list(dict.fromkeys(each)) for each in found))


def processes_of(data: RunData) -> Processes:
    return processes_from(found for _, found in over_spans(data, _SIGHTINGS, Sightings))


def provide_processes(data: RunData, sightings: Sightings) -> None:
    """Gives a run its processes from these sightings alone, so that no other text is read for ranks or hosts."""
    data.provide(PROCESSES, pack(processes_from([sightings])))
    data.provide(STATED_HOSTS, pack([]))


def stated_hosts(data: RunData) -> list[tuple[int, str]]:
    """Each rank whose workers name one host as they start, with that host."""
    told = (
        (said.says("said_rank") if rank is None else rank, host)
        for said, rank, _, host, _ in placements(data)
    )
    return unanimous((rank, host) for rank, host in told if host and rank >= 0)


def ranks_in(data: RunData, span: Span) -> list[tuple[tuple[int, ...], int]]:
    """As `records_by_rank`, for one span."""
    counts: Counter[tuple[int, ...]] = Counter()
    for stretch, rows in span.rows():
        ranks, said = stretch.field("rank")[rows], stretch["flags"][rows] & BLANK == 0
        before = stretch.opened.tables.rows_before
        if before[-1] >= len(before):  # some record has several statements, and each of their ranks counts
            records = before.searchsorted(np.arange(len(ranks)) + stretch.rows.start + rows.start, "right")
            for _, own in groupby(distinct_rows(records[said], ranks[said]), itemgetter(0)):
                counts[tuple(sorted(rank for _, rank in own))] += 1
        elif (ranks := ranks[said]).max(initial=ABSENT) < 0:
            counts[ABSENT,] += len(ranks)
        else:
            different, sizes = np.unique(ranks, return_counts=True)
            counts.update(dict(zip(zip(different.tolist()), sizes.tolist(), strict=True)))
    return list(counts.items())


def records_by_rank(data: RunData) -> list[tuple[tuple[int, ...], int]]:
    """The counts of the run's records that are not blank, by the ranks of their statements: nearly always one."""
    counts: Counter[tuple[int, ...]] = Counter()
    for _, found in over_spans(data, _RANK_COUNTS, list[tuple[tuple[int, ...], int]], [PROCESSES]):
        counts.update(dict(found))
    return list(counts.items())
