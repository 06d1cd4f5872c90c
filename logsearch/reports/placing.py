"""Deals the hits of one search out to the attempts that they belong to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from logsearch.search.attempts import Attempt
from logsearch.search.hits import Hit
from logsearch.search.reading import read_lines
from logsearch.store.catalog import File, Snapshot


def placed(
    snapshot: Snapshot, files: list[File], attempts: list[Attempt], hits: Iterable[Hit]
) -> Iterator[tuple[int, File, Hit]]:
    """Each hit of one run, with its attempt's number and its file."""
    versions = defaultdict(list)
    for file in files:
        versions[file.path].append(file)
    starts = defaultdict(list)
    for attempt in attempts:
        for id, lines in attempt.lines.items():
            starts[id].append((lines.start, attempt.number))
    for path, group in groupby(hits, attrgetter("file")):
        file, *later = versions[path]
        line = 0
        for hit in group:
            # Overwritten logs share a path, and their hits come one version after another.
            while later and (hit.line < line or not _holds(snapshot, file, hit)):
                file, line = later.pop(0), 0
            line = hit.line
            place = bisect_right(starts[file.id], (line, len(attempts)))
            yield starts[file.id][max(place - 1, 0)][1], file, hit


def _holds(snapshot: Snapshot, file: File, hit: Hit) -> bool:
    return any(other.text == hit.text for other in read_lines(snapshot, file, hit.line, hit.line))
