"""Groups the outcomes of a run by attempt, file and kind, so that rules see only a bounded share of them."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

import numpy as np

from logsearch.runs.events.event import Event
from logsearch.runs.events.table import EventTable, Kind
from logsearch.runs.statements import Statement, StatementBatch, shortened
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import combined, first_rows

KEPT = 32  # of each kind of statement in a file, this many of the first and as many of the last
_FEW_SPEAKERS = 20  # statements, which cannot make a crowd


class Repeats:
    """The outcomes of one file in one attempt. `rows` are those of the table, for each kind."""

    def __init__(self, table: EventTable, rows: dict[Kind, Column]) -> None:
        self._table, self.rows = table, rows

    def events(self) -> list[Event]:
        """The first and the last of each kind, in order."""
        events = []
        for (signature, _), rows in self.rows.items():
            kept = rows if len(rows) <= 2 * KEPT else np.append(rows[:KEPT], rows[-KEPT:])
            events += [Event(shortened(said), signature) for said in self._table.statements(kept)]
        return sorted(events, key=attrgetter("line"))

    def first_after(self, event: Event, line: int) -> Statement | None:
        """An event's first repeat after a line, if that may be among those that `events` leaves out."""
        assert self._table.outcomes
        if len(rows := self.rows.get(event.kind, np.zeros(0, int))) <= 2 * KEPT:
            return None
        lines = self._table.outcomes.line[rows]
        at = lines.searchsorted(line, "right")
        found = event.line > lines[KEPT - 1] and at < len(lines) and lines[at] <= event.line
        return shortened(self._table.statements(rows[at : at + 1])[0]) if found else None

    def share_after(self, event: Event, line: int) -> float:
        """The share of an event's repeats that come after a line."""
        assert self._table.outcomes
        lines = self._table.outcomes.line[self.rows.get(event.kind, np.zeros(0, int))]
        return float((lines > line).mean()) if len(lines) else 0

    def crowd(self) -> int:
        """About how many processes print errors to the file, where they are many."""
        if sum(map(len, self.rows.values())) <= _FEW_SPEAKERS:
            return 1
        speakers: set[str] = set()
        for batch in self._table.batches(np.sort(np.concatenate(list(self.rows.values())))):
            labelled = batch.only(batch.places[4:].any(axis=0))
            speakers.update(said.speaker for said in labelled.only(_distinct(labelled)))
        return len(speakers)


def _distinct(batch: StatementBatch) -> Column:
    """One statement for each process that its own numbers tell apart."""
    return (
        first_rows(combined(*map(batch.__getitem__, ("task", "tee", "rank", "host", "pid"))))
        if batch
        else batch.rows
    )


def repeats_in(table: EventTable) -> Iterator[tuple[int, int, Repeats]]:
    """The number of an attempt, the place of a file that has outcomes in it, and those. In that order."""
    if not table.outcomes:
        return
    data, (kinds, parts, lines, _) = table.data, table.outcomes
    files, attempts = table.files[parts], np.ones(len(parts), np.int32)
    if len(data.attempts) > 1:
        for place, (start, stop) in enumerate(pairwise(files.searchsorted(np.arange(len(data.files) + 1)))):
            attempts[start:stop] = data.attempts_at(data.files[place], lines[start:stop])
    keys = (attempts.astype(np.int64) * len(data.files) + files) * len(table.outcome_kinds) + kinds
    keys = keys[order := np.argsort(keys, kind="stable")]
    starts = np.append(True, keys[1:] != keys[:-1]).nonzero()[0]
    groups: dict[int, dict[Kind, Column]] = {}
    for key, (start, stop) in zip(
        keys[starts].tolist(), pairwise([*starts.tolist(), len(keys)]), strict=True
    ):
        where, kind = divmod(key, len(table.outcome_kinds))
        groups.setdefault(where, {})[table.outcome_kinds[kind]] = order[start:stop]
    for where, rows in groups.items():
        yield *divmod(where, len(data.files)), Repeats(table, rows)
