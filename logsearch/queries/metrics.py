"""The questions about metrics: their summaries, points, spikes, stragglers and curves."""

import glob
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from logsearch.credentials import shown
from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.search.filters import Filters, Numbers
from logsearch.tables.rows import Columns, Row

if TYPE_CHECKING:
    from logsearch.reports.plot.curves import Panel
    from logsearch.reports.spikes.report import Spikes
    from logsearch.runs.metrics.table import PointTable
    from logsearch.tables.arrow_columns import Column

SUMMARY_COLUMNS: Columns = {
    "run": str,
    "name": str,
    "count": int,
    **dict.fromkeys(("first", "last", "min", "max"), float),
    "unit": str,
}


def summaries(
    index: IndexLocation, run: Names, rank: Numbers = None, step: Numbers = None, chain: bool = False
) -> Iterator[Row]:
    """A row with SUMMARY_COLUMNS for each metric of each run."""
    from logsearch.runs.cache.facts import SERIES

    if chain:
        raise LogsearchError("--chain needs the name of a metric, as in `logsearch metrics loss --chain`")

    ranges = ((field, tuple(own)) for field, own in Filters(rank=rank, step=step).ranges.items())
    with index.reader() as reader:
        for each, rows in reader.facts(chosen_runs(reader, run), SERIES.given(*ranges)):
            yield from ({name: row.get(name, each.name) for name in SUMMARY_COLUMNS} for row in rows)


def points(
    index: IndexLocation,
    names: Names,
    run: Names,
    rank: Numbers = None,
    step: Numbers = None,
    fields: Sequence[str] | None = None,
    chain: bool = False,
) -> Iterator[tuple[str, "PointTable"]]:
    """The name of each run, or `chain`, that has such points, and their table, with these fields or else all."""
    from logsearch.runs.metrics.table import FIELDS, point_tables

    filters = Filters(rank=rank, step=step)
    with index.reader() as reader:
        wanted = (
            reader,
            chosen_runs(reader, run),
            as_list(names),
            FIELDS if fields is None else fields,
            filters,
        )
        if chain:
            from logsearch.reports.chain_points import chain_tables

            yield from chain_tables(*wanted)
        else:
            yield from ((each.name, table) for each, table in point_tables(*wanted))


def spikes(
    index: IndexLocation, names: Names, run: Names, rank: Numbers, step: Numbers
) -> Iterator["Spikes"]:
    """Those of each run that has such metrics."""
    from logsearch.reports.spikes.report import FIELDS, WATCHED, Spikes

    filters = Filters(rank=rank, step=step)
    for name, table in points(index, names or WATCHED, run, fields=FIELDS):
        (found := Spikes(name, as_list(names), filters)).take(table)
        if found.series:
            yield found


def stragglers(index: IndexLocation, name: str, run: Names, reveal: bool) -> list[Row]:
    """The rows of `ranks --slow`. It warns where there is nothing to compare."""
    from logsearch.reports.definitions import STRAGGLERS
    from logsearch.reports.runs.where import closest_names

    if not name.strip():
        raise LogsearchError("--slow takes the name of a duration; `logsearch metrics` lists them")
    with index.reader() as reader:
        report = STRAGGLERS._replace(fact=STRAGGLERS.fact.given(name))
        if not (rows := list(report.rows(reader, runs := chosen_runs(reader, run)))):
            offer = closest_names(reader, runs, name)
            warnings.warn(
                f"no attempt has two ranks that each print {name} several times{offer}", stacklevel=3
            )
    return list(shown((row for row in rows if row["slow"]), reveal))


def panels(
    index: IndexLocation,
    names: Names,
    run: Names,
    rank: Numbers,
    step: Numbers,
    x: str | None,
    smooth: float,
    log: bool,
    chain: bool = False,
) -> list["Panel"]:
    """What `plot` draws."""
    from logsearch.reports.plot import curves
    from logsearch.reports.plot.axes import TIME

    def bar_clock(name: str) -> tuple["Column", "Column"]:
        from logsearch.reports.pace import bar_ticks

        with index.reader() as reader:
            return bar_ticks(reader.run(chosen_runs(reader, name)[0]))[:2]

    if not names:
        raise LogsearchError("name a metric to plot; `logsearch metrics` lists them")
    axis = None if x == "step" else "_".join((x or "").split()) or None
    if as_list(names) == [axis] != [TIME]:
        raise LogsearchError(f"{axis} cannot be plotted against itself; give --x another metric")
    wanted = as_list(names) + ([] if axis in (None, TIME) else [glob.escape(str(axis))])
    return curves.panels(
        points(index, wanted, run, rank, step, curves.fields_for(axis), chain),
        smooth,
        log,
        axis,
        None if chain else bar_clock,
    )
