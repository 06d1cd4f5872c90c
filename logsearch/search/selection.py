"""Applies field filters to a run's tables, before any text is read."""

import numpy as np

from logsearch.columns import BLANK
from logsearch.search.filters import Filters
from logsearch.search.points import points_of
from logsearch.search.run_data import RunData
from logsearch.search.stretch import Stretch
from logsearch.search.text import Place
from logsearch.store.tables import Column


class Selection:
    def __init__(self, filters: Filters) -> None:
        self._filters = filters
        self._last: tuple[Stretch, Column] | None = None

    def _passing(self, data: RunData, stretch: Stretch) -> Column:
        passing: Column = stretch["flags"] & BLANK == 0
        for name, ranges in self._filters.ranges.items():
            if passing.any():
                values = data.field(stretch, name)
                inside = np.zeros_like(passing)
                for low, high in ranges:
                    inside |= (values >= max(low, 0)) & (values <= high)
                passing &= inside
        for name in self._filters.globs:
            numbers = data.field(stretch, name)
            passing &= np.isin(
                numbers, [n for n, text in enumerate(data.strings) if self._filters.admits(name, text)]
            )
        for test in self._filters.tests:
            points = points_of(data, stretch, [test.name])
            inside = np.zeros_like(passing)
            inside[points.records[test.holds(points.values)]] = True
            passing &= inside
        return passing

    def slots(self, data: RunData, place: Place) -> list[int]:
        """The block's records that pass."""
        stretch = data.stretch_at(place)
        if self._last is None or self._last[0] is not stretch:
            self._last = stretch, self._passing(data, stretch)
        slots: list[int] = np.flatnonzero(self._last[1][stretch.rows_of(place.block)]).tolist()
        return slots
