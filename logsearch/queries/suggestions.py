"""Offers the closest names for a metric or a setting that no run seems to have."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby, islice
from operator import itemgetter

from logsearch.queries import metrics, reports
from logsearch.queries.location import IndexLocation
from logsearch.search.names import SUGGESTING_RUNS, closest
from logsearch.tables.rows import Row


def _names_in(rows: Iterable[Row], column: str) -> set[str]:
    """Those of the first runs."""
    return {
        row[column] for _, own in islice(groupby(rows, itemgetter("run")), SUGGESTING_RUNS) for row in own
    }


def _no_such(what: str, wanted: Sequence[str], names: set[str]) -> Iterator[str]:
    if not wanted or any(name == glob or fnmatchcase(name, glob) for glob in wanted for name in names):
        return
    yield f"no {what} matches {' or '.join(wanted)}{closest(wanted, names)}"


def no_such_metric(index: IndexLocation, names: Sequence[str], run: Sequence[str]) -> Iterator[str]:
    """A message, unless there is one."""
    return _no_such("metric", names, _names_in(metrics.summaries(index, run), "name"))


def no_such_setting(index: IndexLocation, keys: Sequence[str], run: Sequence[str]) -> Iterator[str]:
    return _no_such("setting", keys, _names_in(reports.settings(index, None, run, reveal=True), "key"))
