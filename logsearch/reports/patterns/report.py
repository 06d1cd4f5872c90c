"""The rows of `logsearch patterns`."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from logsearch.reports.definitions import PATTERNS
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run
from logsearch.tables.rows import Columns, Row, spelled

if TYPE_CHECKING:
    from logsearch.reports.patterns.counting import Counted

COLUMNS: Columns = {"pattern": str, "count": int, "runs": [str], "ranks": [int], "file": str, "line": int}


def _searched(
    reader: IndexReader, query: str | None, runs: list[Run], filters: Filters
) -> Iterator[tuple[Run, "Counted"]]:
    from logsearch.finding.matches import matches
    from logsearch.reports.patterns.counting import counted
    from logsearch.search.query import Query

    found = matches(reader, Query([query] if query else []), runs, filters)
    for run, blocks in groupby(found, lambda each: each.place.file.run):
        yield run, counted(map(reader.run(run).batch_of, blocks))


def patterns(
    reader: IndexReader,
    runs: list[Run],
    query: str | None = None,
    filters: Filters | None = None,
    max_ranks: int | None = None,
) -> list[Row]:
    """A row per shape, the most frequent first, with the place of its first record.

    `max_ranks` keeps the shapes that at least one rank printed, and no more than that many.
    """
    rows: dict[str, dict[str, Any]] = {}
    found = (
        _searched(reader, query, runs, filters or Filters())
        if query or filters
        else reader.facts(runs, PATTERNS)
    )
    for run, files in found:
        name = run.name
        for path, shapes in files:
            path = spelled(path)
            for shape, line, count, ranks in shapes:
                if row := rows.get(shape):
                    row["count"] += count
                    row["runs"].append(name)
                    if ranks and ranks != row["ranks"]:
                        row["ranks"] = sorted({*ranks, *row["ranks"]})
                else:
                    rows[shape] = {
                        "pattern": shape,
                        "count": count,
                        "runs": [name],
                        "ranks": ranks,
                        "file": path,
                        "line": line,
                    }
    chosen = (row for row in rows.values() if max_ranks is None or 0 < len(row["ranks"]) <= max_ranks)
    return sorted(chosen, key=itemgetter("count"), reverse=True)
