"""Reads the summaries of runs' metrics that `series` made, and finds them by name."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from logsearch.runs.cache.facts import SERIES
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.store.catalog import Run
from logsearch.tables.rows import Row


def _mentioning(reader: IndexReader, names: Sequence[str], runs: list[Run]) -> list[Run]:
    """Leaves out the runs whose text shows that they have no such metric."""
    found: set[str] = set()
    for name in names:
        for run, _, _ in Scan(reader, Query([]), Filters.for_metric(name), "counts").counts(runs, found):
            found.add(run)
    return [run for run in runs if run.name in found]


def summaries_by_run(
    reader: IndexReader, runs: list[Run], names: Sequence[str] = ()
) -> Iterator[tuple[Run, dict[str, Row]]]:
    """Each run's, by their names. With `names`, a run that has none of them may be left out."""
    for run, summaries in reader.facts(runs, SERIES, partial(_mentioning, reader, names) if names else None):
        yield run, {each["name"]: each for each in summaries}


def named(summaries: dict[str, Row], glob: str) -> list[Row]:
    """Those that a name or a glob stands for, as `lm loss` does for `lm_loss`.

    Failing any, those whose key it stands for, as `loss` does for `val/loss`.
    """
    globs = {glob, "_".join(glob.split())}

    def fitting(field: str) -> list[Row]:
        return [
            row
            for row in summaries.values()
            if row[field] and (row[field] in globs or any(fnmatchcase(row[field], each) for each in globs))
        ]

    return fitting("name") or fitting("alias")
