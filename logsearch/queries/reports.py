"""The questions that diagnose runs, as plain rows. Credentials are masked in them, unless `reveal` is true."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING, Unpack

from logsearch.credentials import shown
from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.search.filters import FilterOptions, Filters
from logsearch.tables.rows import Columns, Row

if TYPE_CHECKING:
    from logsearch.reports.definitions import Report
    from logsearch.runs.reader import IndexReader

Path = str | os.PathLike[str]
Time = str | date | None


def report_rows(index: IndexLocation, report: "Report", run: Names, reveal: bool) -> Iterator[Row]:
    """Those of one of `reports/definitions.py`."""
    with index.reader() as reader:
        yield from shown(report.rows(reader, chosen_runs(reader, run)), reveal)


def _wanted(
    reader: "IndexReader", job: Names, user: Names, host: Names, like: str | None, signatures: Sequence[str]
) -> Callable[[Row], bool] | None:
    """The test of an attempt's `traits_of` for the options of `why`, if any were given."""
    from logsearch.reports.attempts import attempts
    from logsearch.reports.failures import failures, traits_of

    tests: list[Callable[[Row], object]] = []
    if job:  # an array's id stands for all its tasks
        ids = set(",".join(as_list(job)).split(","))
        tests.append(lambda traits: (id := traits["job_id"]) and (id in ids or id.partition("_")[0] in ids))
    if user:
        users = as_list(user)
        tests.append(lambda traits: traits["user"] in users)
    if host:
        admits = cache(partial(Filters(host=as_list(host)).admits, "host"))
        tests.append(lambda traits: any(map(admits, traits["hosts"].split())))
    if like is not None:
        if len(runs := chosen_runs(reader, like)) > 1:
            raise LogsearchError(
                f"--like takes one run, and {like!r} matches {len(runs):,}, such as {runs[0].name}"
            )
        if not (failed := failures(attempts(reader, runs, signatures))):
            raise LogsearchError(f"{runs[0].name} has no failure to compare with")
        failure = traits_of(failed[-1])["failure"]
        tests.append(lambda traits: traits["failure"] == failure)
    return (lambda traits: all(test(traits) for test in tests)) if tests else None


def why(
    index: IndexLocation,
    run: Names = None,
    failed: bool = False,
    by: str | None = None,
    since: Time = None,
    until: Time = None,
    signatures: Path | Sequence[Path] = (),
    reveal: bool = False,
    job: Names = None,
    user: Names = None,
    host: Names = None,
    like: str | None = None,
    chained: bool = True,
) -> tuple[list[Row], Columns]:
    """Finding an attempt's `chain` reads other runs, so it is left out unless `chained`."""
    from logsearch.reports.attempts import attempts, end_times, jobs_among, with_chains
    from logsearch.reports.definitions import WHY
    from logsearch.reports.failures import (
        COLUMNS,
        endings,
        endings_of,
        failures,
        failures_by,
        runs_worth_reading,
        traits_of,
    )

    given = [signatures] if isinstance(signatures, str | os.PathLike) else signatures
    paths, times = [os.fspath(path) for path in given], Filters(since=since, until=until)
    with index.reader() as reader:
        runs, wanted = chosen_runs(reader, run), _wanted(reader, job, user, host, like, paths)
        if by and not wanted:
            return list(shown(failures_by(endings(reader, runs, times, paths), by), reveal)), COLUMNS[by]
        judged = jobs_among(reader, runs) or runs
        if wanted:
            runs = judged = runs_worth_reading(reader, list(judged), wanted, paths)
        rows = attempts(reader, judged, paths)
        if failed:
            rows = failures(rows)
        if wanted:
            rows = [row for row in rows if wanted(traits_of(row))]
        if times:
            ended = end_times(reader, runs)
            rows = [row for row in rows if times.admits("near_time", ended(row))]
        if by:
            return list(shown(failures_by(endings_of(reader, runs, rows), by), reveal)), COLUMNS[by]
        if chained:
            names = {row["run"] for row in rows}
            runs = [each for each in runs if each.name in names] if wanted or times else runs
            with_chains(reader, runs, rows, are_all=not (failed or wanted or times or paths))
        return list(shown(WHY.finished(rows), reveal)), WHY.columns


def show(index: IndexLocation, run: Names, reveal: bool) -> list[Row]:
    """The outcome is that which `why` gives, from all sources."""
    from logsearch.reports.attempts import attempts, jobs_among
    from logsearch.reports.definitions import OF_LAST_ATTEMPT, SHOW

    with index.reader() as reader:
        rows = list(SHOW.rows(reader, runs := chosen_runs(reader, run)))
        last = {row["run"]: row for row in attempts(reader, jobs_among(reader, runs))}
    for row in rows:
        row |= {name: own.get(name) for name in OF_LAST_ATTEMPT} if (own := last.get(row["run"])) else {}
    return list(shown(rows, reveal))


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
        for (_, name), found in settings_by_run(reader, chosen_runs(reader, run), as_list(keys), reveal):
            for attempt, key, value, file, line in found:
                yield {
                    "run": name,
                    "attempt": attempt,
                    "key": key,
                    "value": value,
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
