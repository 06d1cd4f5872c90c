"""A run's spikes: a row for each point, or for each episode of neighbouring points."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logsearch.reports.spikes.rule import jumps
from logsearch.runs.metrics.table import PointTable
from logsearch.search.filters import Filters
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import groups_of
from logsearch.tables.rows import Columns, Row
from logsearch.vocabulary import LOSS, LOSS_GLOBS

FIELDS = ("step", "rank", "file", "line")
"""Those that it needs of the points."""
COLUMNS: Columns = {"run": str, "name": str, "step": int, "value": float, "usual": float, "kind": str}
COLUMNS |= {"episode": int, "rank": int, "file": str, "line": int}

_LOSS_OR_NORM = re.compile(
    rf"(?i)^(?!.*(?:scal|time|weight|coef|best|min)).*(?:{LOSS}|grad\w*?[_/]?norm|gnorm)|^norm$"
)
WATCHED = [*LOSS_GLOBS, "*[Nn][Oo][Rr][Mm]*"]
"""Globs that take in all of those."""
_GAP = 3  # points; flagged ones that are no further apart are one episode


class _Series(NamedTuple):
    """The points of one name and rank in one file."""

    values: Column
    steps: Column
    lines: Column


class _Part(NamedTuple):
    """One series' share of an episode."""

    rank: int
    path: str
    points: _Series
    usual: Column
    file: int  # its place in the run


def _flagged(values: Column, restarts: Column, falls: bool) -> Iterator[tuple[str, Column, Column]]:
    """For each episode of one series: its kind, its places, and the usual value at each.

    `restarts` are the places at which the steps go back. A jump there is none.
    """
    places, usual = jumps(values, falls)
    lost, rising = np.flatnonzero(~np.isfinite(values)), values[places] > usual
    kinds = {"spike": (places[rising], usual[rising]), "drop": (places[~rising], usual[~rising])}
    for kind, (own, expected) in (kinds | {"not_finite": (lost, np.full(len(lost), np.nan))}).items():
        if len(own):
            cuts = (
                np.flatnonzero((np.diff(own) > _GAP) | (np.diff(restarts.searchsorted(own, "right")) > 0)) + 1
            )
            for part, before in zip(np.split(own, cuts), np.split(expected, cuts), strict=True):
                if own is lost or not np.diff(restarts.searchsorted([part[0] - _GAP, part[0]], "right"))[0]:
                    yield kind, part, before


def _narrow(numbers: Column) -> Column:
    """In 32 bits if they fit, since a series may have millions."""
    return numbers.astype(np.int32, copy=False) if numbers.max() < 1 << 31 else numbers


def _known(number: int) -> int | None:
    return None if number < 0 else int(number)


def _point(part: _Part, at: int) -> Row:
    values, steps, lines = part.points
    usual = (
        None if np.isnan(part.usual[at]) else float(f"{part.usual[at]:.12g}")
    )  # it went through a logarithm
    place = {"rank": _known(part.rank), "file": part.path, "line": int(lines[at])}
    return {"step": _known(steps[at]), "value": float(values[at]), "usual": usual, **place}


class Spikes:
    """Without `names`, it looks at losses and gradient norms. Steps outside the filter still tell what is usual."""

    def __init__(self, run: str, names: Sequence[str], filters: Filters) -> None:
        self.run, self._names, self._filters = run, names, filters
        self.series: dict[tuple[str, int, str, int], list[_Series]] = defaultdict(list)
        """By name, rank, and the path and place of the file."""

    def take(self, table: PointTable, first_file: int = 0) -> None:
        """Takes the run's points in order: those that were named, or any that include the losses.

        `first_file` is the place in the run of the table's first path.
        """
        for name, chosen in table.by_name():
            if self._names or _LOSS_OR_NORM.search(name):
                ranks, files = table.column("rank", chosen), table.column("file", chosen)
                columns = (
                    table.values[chosen],
                    *(_narrow(table.column(each, chosen)) for each in ("step", "line")),
                )
                for own in groups_of(files, ranks):
                    rank, file = ranks[own][:1].item(), files[own][:1].item()
                    if self._filters.admits("rank", rank):
                        key = name, rank, table.paths[file], first_file + file
                        self.series[key].append(_Series(*(column[own] for column in columns)))

    def _episodes(self) -> list[tuple[str, str, list[_Part]]]:
        """The name, kind and parts of each, by step. Ranks share one if it starts at the same step."""
        found: dict[tuple[int, int, str, str], list[_Part]] = defaultdict(list)
        for (name, rank, path, file), pieces in self.series.items():
            values, steps, lines = (
                pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
            )
            same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
            fresh = np.append(
                True, ~same | (steps[1:] != steps[:-1]) | (steps[1:] < 0) & (lines[1:] != lines[:-1])
            )
            if not fresh.all():  # a bar is drawn again and again
                values, steps, lines = values[fresh], steps[fresh], lines[fresh]
            restarts = np.flatnonzero((steps[1:] >= 0) & (steps[1:] < steps[:-1])) + 1
            for kind, places, usual in _flagged(values, restarts, not _LOSS_OR_NORM.search(name)):
                key = (
                    int(restarts.searchsorted(places[0], "right")),
                    int(places[0] if steps[places[0]] < 0 else steps[places[0]]),
                    name,
                    kind,
                )
                if "step" in self._filters.ranges:
                    inside = [self._filters.admits("step", step) for step in steps[places].tolist()]
                    places, usual = places[inside], usual[inside]
                if len(places):
                    found[key].append(
                        _Part(rank, path, _Series(values[places], steps[places], lines[places]), usual, file)
                    )
        return [(*key[2:], sorted(found[key], key=lambda part: part.rank)) for key in sorted(found)]

    def points(self) -> Iterator[Row]:
        for number, (name, kind, parts) in enumerate(self._episodes(), 1):
            shared = {"run": self.run, "name": name, "kind": kind, "episode": number}
            yield from (shared | _point(part, at) for part in parts for at in range(len(part.usual)))

    def episodes(self) -> Iterator[Row]:
        """The farthest point of each, or the first that is not finite, with the extent of them all."""
        for name, kind, parts in self._episodes():
            distances = [np.nan_to_num(np.abs(part.points.values - part.usual)) for part in parts]
            part, far = max(zip(parts, distances, strict=True), key=lambda each: each[1].max())
            steps = np.concatenate([part.points.steps for part in parts])
            yield {"name": name, "kind": kind, **_point(part, int(far.argmax()))} | {
                "first_step": _known(np.where(steps < 0, steps.max(), steps).min()),
                "last_step": _known(steps.max()),
                "points": len(steps),
                "file_place": part.file,
                "ranks": sorted({part.rank for part in parts if part.rank >= 0}),
            }
