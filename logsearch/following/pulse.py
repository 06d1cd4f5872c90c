"""Tells from columns alone whether a run's new records show it moving on."""

import re

import numpy as np

from logsearch.columns import ABSENT, HEADER, WARNING
from logsearch.runs.arrow_columns import Column
from logsearch.runs.stretch import Stretch

_COUNTERS = {"step": "total", "bar": "bar_total"}
_LOSS, _EPOCH = re.compile("(?i)loss"), re.compile("(?i)^epoch$")
_HEADING = re.compile("(?i)loss|step|epoch|iter")


def _keyed(stretch: Stretch, key: re.Pattern[str]) -> Column:
    """For each point, whether it has such a key."""
    such: Column = np.array([bool(key.search(each)) for each in stretch.tables.strings("key")])
    return such.take(stretch.points("key"))


def _has_key(stretch: Stretch, key: re.Pattern[str]) -> Column:
    return np.bincount(stretch.point_records[_keyed(stretch, key)], minlength=len(stretch)) > 0


class Pulse:
    """A record moves a run on if its step, epoch or bar's counter differs from the one before it in its file, or if it
    has no step or bar and gives a loss or a row of a table of training. Warnings do not, as a waiting rank may name
    any step."""

    def __init__(self) -> None:
        self._counters: dict[tuple[int, str], float] = {}
        self._tables: dict[
            int, set[tuple[int, int]]
        ] = {}  # by file id: what parts the cells, and their count
        # By file id, that of the last record that moved. The latest file is last.
        self.lines: dict[int, int] = {}
        self.at_total = False  # whether that record's counter has reached its total, counted from 0 or 1

    def _in_tables(self, stretch: Stretch, rows: slice) -> Column:
        """Which of these rows are shaped like a header of their file that names a loss or a counter."""
        layouts, cells, found = (
            stretch["table"][rows],
            stretch["points"][rows],
            np.zeros(len(stretch), bool)[rows],
        )
        if (heads := stretch["flags"][rows] & HEADER != 0).any():
            named = heads & _has_key(stretch, _HEADING)[rows]
            shapes = zip(layouts[named].tolist(), cells[named].tolist(), strict=True)
            self._tables.setdefault(stretch.file.id, set()).update(shapes)
        for layout, count in self._tables.get(stretch.file.id, ()):
            found |= (layouts == layout) & (cells == count) & ~heads
        return found

    def _new_epochs(self, stretch: Stretch, rows: slice, calm: Column) -> Column:
        points, found = np.flatnonzero(_keyed(stretch, _EPOCH)), np.zeros(len(calm), bool)
        points = points[stretch.point_records[points] >= rows.start]
        own, values = stretch.point_records[points] - rows.start, stretch.points("value")[points]
        kept = calm[own] & (stretch["flags"][rows][own] & HEADER == 0) & np.isfinite(values)
        if len(values := values[kept]):
            before = np.append(self._counters.get((stretch.file.id, "epoch"), ABSENT), values[:-1])
            found[own[kept][values != before]] = True
            self._counters[stretch.file.id, "epoch"] = float(values[-1])
        return found

    def take(self, stretch: Stretch, rows: slice) -> bool:
        """Returns whether any of these rows moves."""
        file, last, ended = stretch.file.id, -1, False
        bare = calm = stretch["level"][rows] < WARNING
        for name, total in _COUNTERS.items():
            if stretch.has(name) and len(own := np.flatnonzero(calm & (stretch[name][rows] >= 0))):
                bare, values = bare & (stretch[name][rows] < 0), stretch[name][rows][own]
                moves = np.flatnonzero(
                    values != np.append(self._counters.get((file, name), ABSENT), values[:-1])
                )
                self._counters[file, name] = int(values[-1])
                if len(moves) and (row := rows.start + int(own[moves[-1]])) > last:
                    last, ended = row, 0 < stretch[total][row] <= values[-1] + 1
        if stretch["points"][rows][calm].any():
            results = bare & (_has_key(stretch, _LOSS)[rows] | self._in_tables(stretch, rows))
            others = np.flatnonzero(results | self._new_epochs(stretch, rows, calm))
            if len(others) and rows.start + others[-1] > last:
                last, ended = rows.start + int(others[-1]), ended or (last < 0 and self.at_total)
        if last >= 0:
            self.lines.pop(file, None)
            self.lines[file], self.at_total = int(stretch.lines[last]), bool(ended)
        return last >= 0
