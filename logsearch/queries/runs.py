"""The questions about which runs and files there are, and how their attempts ended."""

import time

from logsearch.credentials import masked_setting
from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.queries.reports import Time
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Duration, Filters, seconds_of
from logsearch.search.names import select_runs
from logsearch.store.catalog import Run, Snapshot
from logsearch.store.folder import read_pointer
from logsearch.tables.rows import Row


def _passing(reader: IndexReader, run: Names, where: Names) -> list[Run]:
    from logsearch.reports.runs.table import passing

    runs = chosen_runs(reader, run)
    return passing(reader, runs, as_list(where)) if where and runs else runs


def _ended(
    reader: IndexReader, runs: list[Run], since: str | None, until: str | None, ending: dict[str, str | None]
) -> list[Row]:
    from logsearch.reports import failures

    return failures.filter_attempts(
        failures.endings(reader, runs, Filters(since=since, until=until)), **ending
    )


def _ended_within(reader: IndexReader, runs: list[Run], times: Filters) -> list[Run]:
    """A job by the ends of its attempts, as in `why`, and any other run by its last change."""
    from logsearch.reports.failures import endings

    names = {row["run"] for row in endings(reader, runs, times)}
    others = reader.run_totals([run for run in runs if run.name in reader.kinds_of_runs])
    names.update(name for name, *_, modified in others if times.admits("near_time", modified))
    return [run for run in runs if run.name in names]


def run_rows(
    index: IndexLocation,
    run: Names = None,
    where: Names = None,
    columns: Names = None,
    varying: bool = False,
    sort: str | None = None,
    reverse: bool = False,
    reveal: bool = False,
    since: Time = None,
    until: Time = None,
) -> tuple[list[Row], list[str]]:
    """The rows of `runs`, and the names of the columns that were asked for."""
    from logsearch.reports.runs import totals

    with index.reader() as reader:
        tracking = columns or varying or sort or reverse
        chosen = chosen_runs(reader, run) if run or where or tracking or since or until else None
        if chosen and (since or until):
            chosen = _ended_within(reader, chosen, Filters(since=since, until=until))
        if where and chosen:
            from logsearch.reports.runs.where import runs_where

            chosen = runs_where(reader, chosen, as_list(where))
        if not tracking:
            return totals.run_rows(reader, chosen), []
        from logsearch.reports.runs.table import column_names, tracked

        rows, names = tracked(reader, chosen or [], column_names(as_list(columns)), varying, sort, reverse)
    for name in () if reveal else set(names).difference(totals.COLUMNS):
        for row in rows:
            row[name] = masked_setting(name.removeprefix("config(").removesuffix(")"), row[name])
    return rows, names


def sorted_names(
    index: IndexLocation,
    run: Names,
    where: Names = None,
    sort: str | None = None,
    reverse: bool = False,
    since: str | None = None,
    **ending: str | None,
) -> list[str]:
    """The first column of `runs`. With `since` or `ending`, only of the runs that `endings` has."""
    from logsearch.reports.runs.table import ordered

    with index.reader() as reader:
        by_ending = since or any(ending.values())
        chosen = _passing(reader, run, where) if run or where or by_ending else None
        if by_ending and chosen:
            names = {row["run"] for row in _ended(reader, chosen, since, None, ending)}
            chosen = [each for each in chosen if each.name in names]
        return ordered(reader, chosen, sort or "run", reverse)


def endings(
    index: IndexLocation,
    run: Names,
    where: Names = None,
    since: str | None = None,
    until: str | None = None,
    **ending: str | None,
) -> list[Row]:
    """A short row for each attempt. `ending` has the keywords of `filter_attempts`."""
    with index.reader() as reader:
        return _ended(reader, _passing(reader, run, where), since, until, ending)


def run_names(index: IndexLocation, patterns: Names) -> list[str]:
    with index.reader() as reader:
        return [run.name for run in chosen_runs(reader, patterns)]


def runs_to_remove(
    snapshot: Snapshot, patterns: list[str], older_than: Duration | None, partly: bool = False
) -> list[Run]:
    """Those that `rm` takes. A part of a name counts only if `partly`."""
    if not all(patterns) or not patterns and older_than is None:
        raise LogsearchError("name the runs to remove, or all of them with '*'")
    runs = select_runs(snapshot, patterns, partly)
    if older_than is None:
        return runs
    before = 1e6 * (time.time() - seconds_of("older-than", older_than))
    old = {name for name, *_, modified in snapshot.run_totals(runs) if modified < before}
    return [run for run in runs if run.name in old]


def commit_of(index: IndexLocation) -> str:
    """A text that changes with each commit."""
    return read_pointer(index.path)[0]
