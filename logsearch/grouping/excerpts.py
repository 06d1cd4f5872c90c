"""The few rows of a stretch that tell who wrote it, and when each block begins.

They are picked once for a stored stretch. So each of the many small jobs that share it costs next to nothing.
"""

from functools import cached_property

import numpy as np

from logsearch.columns import ABSENT, BLANK, SPLIT, TEE_SAYS_RANK
from logsearch.runs.stretch import OpenStretch, Stretch
from logsearch.tables.arrow_columns import Column

_SPEAKER = ("host", "pid", "task", "rank", "tee", "said_rank", "group_rank", "group_size", "device")
"""The fields from which `processes` and `ranks` work out a record's rank."""
_SPEAKER_FLAGS = BLANK | SPLIT | TEE_SAYS_RANK


def _changes(columns: list[Column]) -> Column:
    """The rows in which some column differs from the row before."""
    differs = np.zeros(len(columns[0]), bool)
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


class _PickedRows:
    """Of a stored stretch: each block's first row and first stamp, and the rows where the speaker changes."""

    def __init__(self, opened: OpenStretch) -> None:
        tables, starts = opened.tables, np.array(opened.block_rows)
        columns = {name: tables[name] for name in _SPEAKER if tables.has(name)}
        self.hosts = tables.strings("host") if "host" in columns else []
        columns["flags"] = tables["flags"] & _SPEAKER_FLAGS
        picked = np.append(_changes(list(columns.values())), True)  # with a last row for the end
        if tables.has("minute"):
            columns["minute"], columns["micros"] = tables.first_times
            stamped = np.append((columns["minute"] != ABSENT).nonzero()[0], starts[-1])
            picked[stamped[stamped.searchsorted(starts)]] = True
        picked[starts] = True
        rows = picked[:-1].nonzero()[0]
        self.columns = {name: column[rows] for name, column in columns.items()}
        self.columns["line"] = tables["line"][rows]
        self.columns["block"] = np.arange(len(tables.blocks)).repeat(
            np.diff(before := rows.searchsorted(starts))
        )
        self.absent = np.full(len(rows), ABSENT)
        self.block_rows: dict[int, int] = dict(enumerate(before.tolist(), tables.blocks.start))


class Excerpt(Stretch):
    """A stretch with only those rows. Its fields are the time, the line, the rank and the host."""

    def __init__(self, whole: Stretch) -> None:
        super().__init__(whole.source, whole.shared, whole.segment, [part.extent for part in whole.parts])

    @cached_property
    def _picked(self) -> _PickedRows:
        return self.shared.open(self.segment, self.blocks.start).derived(_PickedRows)

    def block_row(self, block: int) -> int:
        return self._picked.block_rows[block]

    def __getitem__(self, name: str) -> Column:
        return self._picked.columns.get(name, self._picked.absent)[self.rows]

    def has(self, name: str) -> bool:
        return name in self._picked.columns

    def strings(self, name: str) -> list[str]:
        return self._picked.hosts
