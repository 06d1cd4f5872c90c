"""The rows of `logsearch ranks --slow`: the ranks whose median of a duration stands out from the others'."""

from collections.abc import Iterator

import numpy as np

from logsearch.runs.metrics.names import is_rate
from logsearch.runs.metrics.pairs import firsts
from logsearch.runs.metrics.points import point_table
from logsearch.runs.metrics.table import PointTable
from logsearch.runs.roster import Roster
from logsearch.runs.run import RunData
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined
from logsearch.tables.rows import Row

LEAST_POINTS = 3  # of a rank
SLOWER = 1.1  # times the others' median
SPREADS = 5  # times the median distance of the other ranks' medians from theirs
ERRORS = 4  # times a rank's interquartile range over the root of its count of points


def _quantile(values: Column, starts: Column, counts: Column, share: float) -> Column:
    """Of each of some consecutive groups of values, which are sorted."""
    place = starts + share * (counts - 1)
    below, above = values[np.floor(place).astype(np.int64)], values[np.ceil(place).astype(np.int64)]
    between: Column = below + (above - below) * (place % 1)
    return between


def _compared(table: PointTable, points: Column, inverted: bool) -> Iterator[Row]:
    """A row for each rank that has enough of these points, if there are two. A rate is judged by its inverse."""
    ranks, values = table.column("rank", points), table.values[points]
    order = np.lexsort((values, ranks))
    points, ranks, values = points[order], ranks[order], values[order]
    starts = np.flatnonzero(firsts(ranks))
    counts = np.diff(starts, append=len(ranks))
    starts, counts = starts[counts >= LEAST_POINTS], counts[counts >= LEAST_POINTS]
    if len(starts) < 2:
        return
    low, medians, high = (_quantile(values, starts, counts, share) for share in (0.25, 0.5, 0.75))
    with np.errstate(all="ignore"):
        times, ranges = (1 / medians, 1 / low - 1 / high) if inverted else (medians, high - low)
        others = np.sort(times)[:-1]  # their median is that of all but any one rank of the slower half
        usual = np.median(others)
        noise = np.maximum(
            SPREADS * np.median(abs(others - usual)), ERRORS * np.median(ranges) / np.sqrt(counts)
        )
        ratios = times / usual
        slow = (usual > 0) & (ratios >= SLOWER) & (times - usual > noise)
    middle = points[starts + counts // 2]
    columns = {"rank": ranks[starts], "median": medians, "ratio": ratios, "points": counts, "slow": slow}
    columns |= {name: table.column(name, middle) for name in ("attempt", "file", "line")}
    name, unit = table.series[table.which[points[0]]]
    for place in np.argsort(-times, kind="stable").tolist():
        row = {field: column[place].item() for field, column in columns.items()}
        yield row | {"name": name, "unit": unit, "file": table.paths[row["file"]]}


def stragglers_of(data: RunData, metric: str) -> list[Row]:
    """A row for each rank that could be compared, within each attempt and series. `slow` marks the stragglers."""
    if not (table := point_table(data, [metric], ("rank", "attempt", "file", "line"))):
        return []
    points = np.flatnonzero((table.column("rank") >= 0) & np.isfinite(table.values))
    groups = combined(table.column("attempt", points), table.which[points]) if len(points) else points
    rows: list[Row] = []
    for group in np.unique(groups).tolist():
        own = points[groups == group]
        rows += _compared(table, own, is_rate(*table.series[table.which[own[0]]]))
    for attempt in data.attempts:
        if slow := [row for row in rows if row["slow"] and row["attempt"] == attempt.number]:
            hosts = Roster(data, attempt.lines).hosts
            for row in slow:
                row["host"] = hosts.get(row["rank"])
    return rows
