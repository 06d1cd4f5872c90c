"""Deals the matches of one search out to the attempts that they belong to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from logsearch.runs.attempts import Attempt
from logsearch.runs.finding import as_hits
from logsearch.search.hits import Hit
from logsearch.search.text import Found
from logsearch.store.catalog import File, Snapshot


def placed(
    snapshot: Snapshot, attempts: list[Attempt], blocks: Iterable[Found], fields: bool = True
) -> Iterator[tuple[int, File, Hit]]:
    """Each match of one run, with its attempt's number and its file. A hit has only a path, which files may share."""
    starts = defaultdict(list)
    for attempt in attempts:
        for id, lines in attempt.lines.items():
            starts[id].append((lines.start, attempt.number))
    for found in blocks:
        file = found.place.file
        for hit in as_hits(snapshot, [found], fields):
            place = bisect_right(starts[file.id], (hit.line, len(attempts)))
            yield starts[file.id][max(place - 1, 0)][1], file, hit
