"""The table of `logsearch spikes`, a row for each point, and its episodes."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from logsearch.reports.spikes.rule import jumps
from logsearch.runs.arrow_columns import Column, text_column, to_arrow
from logsearch.runs.arrow_rows import numbers_of
from logsearch.runs.series import point_tables
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run, Snapshot

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
SCHEMA = pa.schema(
    {
        "run": _TEXT,
        "name": _TEXT,
        "step": _COUNT,
        "value": _NUMBER,
        "usual": _NUMBER,
        "kind": _TEXT,
        "episode": _COUNT,
        "rank": _COUNT,
        "file": _TEXT,
        "line": _COUNT,
    }
)
KINDS = ("spike", "drop", "not_finite")
WATCHED = ["*[Ll]oss*", "*LOSS*", "*[Nn]orm*"]
"""Globs that take in the names of losses and gradient norms."""

_LOSS_OR_NORM = re.compile(
    r"(?i)^(?!.*(?:scal|time|weight|coef|best|min)).*(?:loss|grad\w*?[_/]?norm|gnorm)|^norm$"
)
_GAP = 3  # points; flagged ones that are no further apart are one episode


def _codes(column: pa.ChunkedArray) -> tuple[Column, list[str]]:
    encoded = pa.concat_arrays(column.chunks).dictionary_encode()
    return numbers_of(pa.chunked_array([encoded.indices])).astype(np.int64), encoded.dictionary.to_pylist()


def _series(table: pa.Table, named: bool) -> Iterator[tuple[str, Column]]:
    """The rows of each name, rank and file."""
    which, names = _codes(table["name"])
    wanted = np.array([named or bool(_LOSS_OR_NORM.search(name)) for name in names])
    rows = np.flatnonzero(wanted[which])
    keys = np.stack([np.nan_to_num(numbers_of(table["rank"]), nan=-1), _codes(table["file"])[0], which])[
        :, rows
    ]
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    return ((names[which[own[0]]], own) for own in np.split(rows[order], starts) if len(own))


def _flagged(values: Column, rounds: Column, falls: bool) -> Iterator[tuple[int, Column, Column]]:
    """For each episode of one series: its kind, its places, and the usual value at each.

    `rounds` counts how often the steps have gone back. A jump at such a restart is none.
    """
    places, usual = jumps(values, falls)
    lost = np.flatnonzero(~np.isfinite(values))
    rising = values[places] > usual
    kinds = (
        (places[rising], usual[rising]),
        (places[~rising], usual[~rising]),
        (lost, np.full(len(lost), np.nan)),
    )
    for kind, (own, expected) in enumerate(kinds):
        cuts = np.flatnonzero((np.diff(own) > _GAP) | (np.diff(rounds[own]) > 0)) + 1
        for part, before in (
            zip(np.split(own, cuts), np.split(expected, cuts), strict=True) if len(own) else ()
        ):
            if own is lost or rounds[part[0]] == rounds[part[0] - _GAP]:
                yield kind, part, before


def spikes_in(table: pa.Table, named: bool) -> pa.Table:
    """Takes one run's points. Unless they were `named`, only losses and gradient norms count."""
    found: list[tuple[tuple[int, float, str, int], Column, Column]] = []
    steps, values = numbers_of(table["step"]), numbers_of(table["value"])
    for name, rows in _series(table, named) if table.num_rows else ():
        step, value = steps[rows], values[rows]
        same = (value[1:] == value[:-1]) | (np.isnan(value[1:]) & np.isnan(value[:-1]))
        rows = rows[np.append(True, ~(same & (step[1:] == step[:-1])))]  # a bar is drawn again and again
        step = steps[rows]
        rounds = np.cumsum(np.append(False, step[1:] < step[:-1]))
        for kind, places, usual in _flagged(values[rows], rounds, not _LOSS_OR_NORM.search(name)):
            first = places[0]
            start = first if np.isnan(step[first]) else step[first]
            found.append(((rounds[first], start, name, kind), rows[places], usual))
    if not found:
        return pa.Table.from_batches([], SCHEMA)
    found.sort(key=lambda episode: episode[0])
    numbers = {key: number for number, key in enumerate(dict.fromkeys(key for key, _, _ in found), 1)}
    sizes = [len(rows) for _, rows, _ in found]
    points = table.take(to_arrow(np.concatenate([rows for _, rows, _ in found])))
    usual = np.concatenate([usual for _, _, usual in found])
    own = {
        "usual": to_arrow(np.array([float(f"{value:.12g}") for value in usual]), ~np.isnan(usual)),
        "kind": text_column(KINDS, np.repeat([key[3] for key, _, _ in found], sizes)),
        "episode": to_arrow(np.repeat([numbers[key] for key, _, _ in found], sizes)),
    }
    return pa.Table.from_arrays(
        [own[name] if name in own else points[name] for name in SCHEMA.names], schema=SCHEMA
    )


def spike_tables(
    snapshot: Snapshot, runs: list[Run], names: list[str], filters: Filters
) -> Iterator[pa.Table]:
    """A table for each run that has such metrics. Steps outside the filter still tell what is usual."""
    ranks = copy(filters)
    ranks.ranges = {name: ranges for name, ranges in filters.ranges.items() if name != "step"}
    for points in point_tables(snapshot, runs, names or WATCHED, ranks, without=("unit", "time", "attempt")):
        table = spikes_in(points, bool(names))
        if "step" in filters.ranges:
            inside = [filters.admits("step", step) for step in numbers_of(table["step"]).tolist()]
            table = table.take(to_arrow(np.flatnonzero(inside)))
        yield table


def episodes(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The farthest point of each, or the first that is not finite, with `last_step`, `points` and `ranks`."""
    for _, group in groupby(rows, lambda row: (row["run"], row["episode"])):
        own = list(group)
        peak = max(own, key=lambda row: 0 if row["usual"] is None else abs(row["value"] - row["usual"]))
        steps = [row["step"] for row in own if row["step"] is not None]
        yield peak | {
            "first_step": min(steps, default=None),
            "last_step": max(steps, default=None),
            "points": len(own),
            "ranks": sorted({row["rank"] for row in own} - {None}),
        }
