"""Tells from columns alone whether a run's new records show it moving on."""

import numpy as np

from logsearch.columns import ABSENT, WARNING
from logsearch.runs.stretch import Stretch

_COUNTERS = {"step": "total", "bar": "bar_total"}


class Pulse:
    """A record moves a run on if its step or its bar's counter differs from the one before it in its file, or if it
    has neither and gives a loss. Warnings do not, as a waiting rank may name any step."""

    def __init__(self) -> None:
        self._counters: dict[tuple[int, str], int] = {}
        self.lines: dict[
            int, int
        ] = {}  # by file id, that of the last record that moved; the latest file is last
        self.at_total = False  # whether that record's counter has reached its total, counted from 0 or 1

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
        if stretch["points"][rows][bare].any():
            is_loss = np.array(["loss" in key.lower() for key in stretch.tables.strings("key")])
            losses = stretch.point_records[is_loss[stretch.points("key")]] - rows.start
            losses = losses[losses >= 0]
            if len(losses := losses[bare[losses]]) and rows.start + losses[-1] > last:
                last, ended = rows.start + int(losses[-1]), ended or (last < 0 and self.at_total)
        if last >= 0:
            self.lines.pop(file, None)
            self.lines[file], self.at_total = int(stretch.lines[last]), bool(ended)
        return last >= 0
