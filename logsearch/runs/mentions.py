"""Finds the statements that rules look for, a run or an attempt at a time.

Runs share stretches and ask the same, so one search for each list of queries lasts as long as the snapshot.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Spoken, Statement
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.search.text import Found
from logsearch.store.catalog import File, Piece, Run, Snapshot

Lines = Mapping[int, range]
"""By file id, as an attempt has them."""


def _pieces(data: RunData, lines: Lines | None) -> Iterator[tuple[File, Piece]]:
    for file in data.files if lines is None else map(data.file_with_id.__getitem__, lines):
        yield from ((file, piece) for piece in data.pieces(file, None if lines is None else lines[file.id]))


def mentions(
    snapshot: Snapshot, queries: Sequence[str], run: Run, lines: Lines | None = None
) -> Iterator[Found]:
    """The records that match any of the queries, or have a statement that does."""
    scans: dict[tuple[str, ...], Scan] = snapshot.cache.setdefault("scans", {})
    if (key := tuple(queries)) not in scans:
        scans[key] = Scan(snapshot, Query(queries).as_spoken(), None)
    for found in scans[key].found([run], (), False, _pieces(RunData.of(snapshot, run), lines)):
        if lines is not None:
            own = lines[found.place.file.id]
            found = found.part(bisect_left(found.lines, own.start), bisect_left(found.lines, own.stop))
        if len(found):
            yield found


def find(
    snapshot: Snapshot, queries: Sequence[str], run: Run, lines: Lines | None = None
) -> Iterator[Statement]:
    """The statements of those records, in file and line order."""
    for found in mentions(snapshot, queries, run, lines):
        yield from Spoken(snapshot, found).statements()
