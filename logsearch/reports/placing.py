"""Deals the matches of one search out to the attempts that they belong to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from logsearch.runs.attempts import Attempt
from logsearch.runs.statements import Statement


def placed(attempts: list[Attempt], statements: Iterable[Statement]) -> Iterator[tuple[int, Statement]]:
    """Each statement of one run, with its attempt's number."""
    starts = defaultdict(list)
    for attempt in attempts:
        for id, lines in attempt.lines.items():
            starts[id].append((lines.start, attempt.number))
    for statement in statements:
        own = starts[statement.place.file.id]
        yield own[max(bisect_right(own, (statement.line, len(attempts))) - 1, 0)][1], statement
