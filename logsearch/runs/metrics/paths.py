"""Gives the keys of nested dicts their paths: `{"val": {"acc": 0.5}}` has the point `val/acc`.

The kernels note the braces within a line as points. A line that only opens or closes a dict has its brace as `table`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from logsearch.columns import Mark
from logsearch.runs.metrics.names import Kind, Series, series_of
from logsearch.runs.metrics.pairs import Pairs, firsts, last_before, numbered
from logsearch.tables.arrow_columns import Column

Path = tuple[str, ...]
"""The braces that are open, each with its name as printed, the outermost first."""

CLOSES, CLOSES_ALL = "}", ""
"""Beside a text that ends in `{`, these are the changes to a path."""

_DEEPEST = 6
_ALL = 1 << 30  # more dicts than can be open
_SEPARATOR = re.compile(r"\s*[:=]?\s*\{$")


def is_brace(table: str) -> bool:
    return table == CLOSES or table.endswith("{")


def is_key(brace: str) -> bool:
    """Whether its name is in quotes, and so a key of the dict around it."""
    return brace[:1] in ("'", '"')


@lru_cache(maxsize=1 << 12)
def _named(brace: str) -> Series:
    name = _SEPARATOR.sub("", brace)
    return series_of(name[1:-1] if is_key(brace) else name, "")


def names_phase(path: Path) -> bool:
    return any(_named(brace).phased for brace in path)


@lru_cache(maxsize=1 << 14)
def _under(path: Path, series: Series) -> Series:
    """A word before the outermost dict is often mere prose. It counts if it names a measurement or a phase."""
    if series.mark or series.counts or series.kind in (Kind.NEVER, Kind.ALONE):
        return series
    parts = [
        own
        for brace in path
        if (own := _named(brace)).name
        and (is_key(brace) or (not series.phased and (own.phased or own.kind == Kind.MEASURE)))
    ]
    if not parts:
        return series
    # Ranks that print a dict in step with each other open each of its parts several times.
    names = dict.fromkeys(each.name for each in parts)
    phased = series.phased or any(each.phased for each in parts)
    return series._replace(
        name="/".join([*names, series.name]), alias=series.alias or series.name, phased=phased
    )


class Paths(NamedTuple):
    """The path from each of some places on, up to the next."""

    places: Column
    which: Column  # indices into `paths`
    paths: list[Path]

    def at(self, places: Column) -> Column:
        return last_before(self.places, self.which, places, 0)


def _paths(places: Column, which: Column, changes: Sequence[str], afresh: Column) -> Paths:
    """After each change, given as an index into `changes`. All dicts are closed before those that are `afresh`."""
    moves = np.array([{CLOSES: -1, CLOSES_ALL: 0}.get(each, 1) for each in changes])[which]
    sums = np.column_stack((-_ALL * afresh.astype(np.int64), moves)).cumsum()
    depths = (sums - np.minimum.accumulate(np.minimum(sums, 0)))[1::2]
    kinds, paths = np.zeros(len(which), np.int64), list[Path]([()])
    for level in range(1, min(int(depths.max()), _DEEPEST) + 1):
        within = np.flatnonzero(depths >= level)
        opening = np.flatnonzero((moves > 0) & (depths == level))
        pairs, own = numbered(kinds[within] * len(changes) + last_before(opening, which[opening], within))
        kinds[within] = len(paths) + own
        paths += [(*paths[pair // len(changes)], changes[pair % len(changes)]) for pair in pairs.tolist()]
    return Paths(places, kinds, paths)


def paths_of_lines(rows: Column, which: Column, changes: list[str], above: Path) -> Paths:
    """For the rows that change the path, as `changes[which]` says. `above` is open before the first."""
    changes, count = [*changes, *above], len(changes)
    inner = np.array([is_key(each) or each in (CLOSES, " {") for each in changes])
    inner[count:] = True
    which = np.append(np.arange(count, len(changes)), which)
    return _paths(np.append(np.full(len(above), -1), rows), which, changes, ~inner[which])


def _renamed(found: Pairs, paths: list[Path], which_path: Column) -> Pairs:
    nested, count = np.flatnonzero(which_path), len(found.series)
    if not len(nested):
        return found
    pairs, own = numbered(which_path[nested] * count + found.which[nested])
    which = found.which.copy()
    which[nested] = count + own
    named = [_under(paths[pair // count], found.series[pair % count]) for pair in pairs.tolist()]
    return found._replace(which=which, series=found.series + named)


def with_paths(found: Pairs, lines: Paths | None, members: Column) -> Pairs:
    """`lines` has the paths that go on from line to line. They hold for the rows that are `members` of a dict."""
    if Mark.BRACE in map(attrgetter("mark"), found.series):
        braces = found.where(lambda each: each.mark == Mark.BRACE).nonzero()[0]
        rows, points = found.records[braces], np.arange(len(found.records))
        own = _paths(braces, found.which[braces], [each.name for each in found.series], firsts(rows))
        found = _renamed(
            found, own.paths, own.at(points) * (last_before(braces, rows, points) == found.records)
        )
    if lines:
        found = _renamed(found, lines.paths, lines.at(found.records) * members[found.records])
    return found
