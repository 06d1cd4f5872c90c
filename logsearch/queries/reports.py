"""The questions that diagnose runs, as plain rows. Credentials are masked in them, unless `reveal` is true."""

import os
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Unpack

from logsearch.credentials import masked_setting, shown
from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.search.filters import FilterOptions, Filters
from logsearch.tables.rows import Columns, Row

if TYPE_CHECKING:
    from logsearch.reports.definitions import Report

Path = str | os.PathLike[str]
Time = str | date | None


def report_rows(index: IndexLocation, report: "Report", run: Names, reveal: bool) -> Iterator[Row]:
    """Those of one of `reports/definitions.py`."""
    with index.reader() as reader:
        yield from shown(report.rows(reader, chosen_runs(reader, run)), reveal)


def why(
    index: IndexLocation,
    run: Names,
    failed: bool,
    by: str | None,
    since: Time,
    until: Time,
    signatures: Path | Sequence[Path],
    reveal: bool,
) -> tuple[list[Row], Columns]:
    from logsearch.reports.definitions import WHY, verdicts
    from logsearch.reports.failures import COLUMNS, endings, failures, failures_by

    given = [signatures] if isinstance(signatures, str | os.PathLike) else signatures
    paths, times = [os.fspath(path) for path in given], Filters(since=since, until=until)
    with index.reader() as reader:
        runs = chosen_runs(reader, run)
        if by:
            return list(shown(failures_by(endings(reader, runs, times, paths), by), reveal)), COLUMNS[by]
        rows = verdicts(reader, runs, paths, times)
        return list(shown(failures(rows) if failed else rows, reveal)), WHY.columns


def patterns(
    index: IndexLocation,
    query: str | None,
    run: Names,
    max_ranks: int | None,
    limit: int | None,
    reveal: bool,
    **filters: Unpack[FilterOptions],
) -> list[Row]:
    from logsearch.reports.patterns import report

    if limit is not None and limit < 0:
        raise LogsearchError(f"the limit cannot be negative: {limit}")
    with index.reader() as reader:
        rows = report.patterns(reader, chosen_runs(reader, run), query, Filters(**filters), max_ranks)
    return list(shown(rows[:limit], reveal))


def settings(index: IndexLocation, keys: Names, run: Names, reveal: bool) -> Iterator[Row]:
    """The rows of `config`, with each value in its own type."""
    from logsearch.runs.settings.kept import settings_by_run

    with index.reader() as reader:
        for (_, name), found in settings_by_run(reader, chosen_runs(reader, run), as_list(keys)):
            for attempt, key, value, file, line in found:
                yield {
                    "run": name,
                    "attempt": attempt,
                    "key": key,
                    "value": value if reveal else masked_setting(key, value),
                    "file": file,
                    "line": line,
                }


def tail(
    index: IndexLocation, run: Names, n: int | None, per_rank: bool, fields: bool, reveal: bool
) -> Iterator[Row]:
    from logsearch.reports.tail import of_files, of_ranks

    if n is not None and n < 0:
        raise LogsearchError(f"the number of records cannot be negative: {n}")
    read, usual = (partial(of_ranks), 1) if per_rank else (partial(of_files, fields=fields), 10)
    with index.reader() as reader:
        for each in chosen_runs(reader, run):
            yield from shown(read(reader, each, usual if n is None else n), reveal)
