"""The `Archive` methods that return runs, records, metrics and settings as tables.

Each returns a `pyarrow.Table`, or with `cudf=True` a cuDF DataFrame.
"""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Unpack

from logsearch.api.base import ArchiveBase, Names, as_list, chosen_runs
from logsearch.api.frames import Table, as_frame, frame_of
from logsearch.api.searching import SearchOptions, make_request
from logsearch.errors import LogsearchError
from logsearch.store.catalog import Run, Snapshot

if TYPE_CHECKING:
    import pyarrow as pa

    from logsearch.runs.arrow_columns import Column
    from logsearch.runs.rows import Row
    from logsearch.search.filters import Numbers


def _joined(pieces: Iterable["pa.Table"], cudf: bool) -> Table:
    import pyarrow as pa

    return as_frame(pa.concat_tables(pieces), cudf)


def _empty(schema: "pa.Schema") -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_batches([], schema)


def _passing(snapshot: Snapshot, run: Names, where: Names) -> list[Run]:
    from logsearch.reports.tracker import passing

    runs = chosen_runs(snapshot, run)
    return passing(snapshot, runs, as_list(where)) if where and runs else runs


def _ended(
    snapshot: Snapshot, runs: list[Run], since: str | None, until: str | None, ending: dict[str, str | None]
) -> list["Row"]:
    from logsearch.reports.why.summary import endings, such_as
    from logsearch.search.filters import Filters

    return such_as(endings(snapshot, runs, Filters(since=since, until=until)), **ending)


class Tables(ArchiveBase):
    # The methods named `_*_pieces` yield a result a part at a time, the first of which may be empty, so that
    # the command line can print while it reads.

    def _run_rows(
        self,
        run: Names = None,
        where: Names = None,
        columns: Names = None,
        varying: bool = False,
        sort: str | None = None,
        reverse: bool = False,
    ) -> tuple[list["Row"], list[str]]:
        """With the names of the columns that were asked for."""
        from logsearch.runs.run_table import run_rows

        with self._snapshot() as snapshot:
            tracking = columns or varying or sort or reverse
            chosen = chosen_runs(snapshot, run) if run or where or tracking else None
            if where and chosen:
                from logsearch.runs.run_filter import runs_where

                chosen = runs_where(snapshot, chosen, as_list(where))
            if not tracking:
                return run_rows(snapshot, chosen), []
            from logsearch.reports.tracker import column_names, tracked

            return tracked(snapshot, chosen or [], column_names(as_list(columns)), varying, sort, reverse)

    def _run_names(
        self,
        run: Names,
        where: Names = None,
        sort: str | None = None,
        reverse: bool = False,
        since: str | None = None,
        **ending: str | None,
    ) -> list[str]:
        """The first column of `runs`. With `since` or `ending`, only of the runs that `_endings` has."""
        from logsearch.reports.tracker import ordered

        with self._snapshot() as snapshot:
            by_ending = since or any(ending.values())
            chosen = _passing(snapshot, run, where) if run or where or by_ending else None
            if by_ending and chosen:
                names = {row["run"] for row in _ended(snapshot, chosen, since, None, ending)}
                chosen = [each for each in chosen if each.name in names]
            return ordered(snapshot, chosen, sort or "run", reverse)

    def _endings(
        self,
        run: Names,
        where: Names = None,
        since: str | None = None,
        until: str | None = None,
        **ending: str | None,
    ) -> list["Row"]:
        """A short row for each attempt. `ending` has the keywords of `such_as`."""
        with self._snapshot() as snapshot:
            return _ended(snapshot, _passing(snapshot, run, where), since, until, ending)

    def runs(
        self,
        *,
        run: Names = None,
        where: Names = None,
        columns: Names = None,
        varying: bool = False,
        sort: str | None = None,
        reverse: bool = False,
        cudf: bool = False,
    ) -> Table:
        """A table of runs: run, files, lines, bytes, modified.

        `where` has tests on settings and last metric values, such as "loss<0.5". All must hold.
        `columns` adds settings, last metric values, "outcome", "cause" or "duration", and `varying` the settings that
        differ among the runs. `sort` names a column.
        """
        from logsearch.reports.tracker import typed

        return frame_of(*typed(*self._run_rows(run, where, columns, varying, sort, reverse)), cudf)

    def records(self, query: Names = None, *, cudf: bool = False, **options: Unpack[SearchOptions]) -> Table:
        """What `search` finds, as a table with a column for each field of `Hit` but `context`."""
        from logsearch.runs.record_table import SCHEMA, match_tables

        with self._snapshot() as snapshot:
            blocks = make_request(query, **options).blocks(snapshot)
            return _joined([_empty(SCHEMA), *match_tables(snapshot, blocks)], cudf)

    def _metric_pieces(
        self, names: Names, run: Names, rank: "Numbers", step: "Numbers", without: tuple[str, ...] = ()
    ) -> Iterator["pa.Table"]:
        from logsearch.runs import points, series
        from logsearch.search.filters import Filters

        filters = Filters(rank=rank, step=step)
        with self._snapshot() as snapshot:
            runs = chosen_runs(snapshot, run)
            yield _empty(points.SCHEMA if names else series.SUMMARY)
            if names:
                yield from series.point_tables(snapshot, runs, as_list(names), filters, without)
            else:
                yield from series.summary_tables(snapshot, runs, filters)

    def metrics(
        self,
        names: Names = None,
        *,
        run: Names = None,
        rank: "Numbers" = None,
        step: "Numbers" = None,
        cudf: bool = False,
    ) -> Table:
        """A table of the points of these metrics: run, name, value, unit, step, rank, file, line, time, attempt.

        Names take globs. With none, a row for each series: run, name, count, first, last, min, max, unit.
        """
        return _joined(self._metric_pieces(names, run, rank, step), cudf)

    def _config_pieces(self, keys: Names, run: Names) -> Iterator["pa.Table"]:
        from logsearch.runs.settings.table import SCHEMA, config_tables

        with self._snapshot() as snapshot:
            runs = chosen_runs(snapshot, run)
            yield _empty(SCHEMA)
            yield from config_tables(snapshot, runs, as_list(keys))

    def _config_rows(self, keys: Names, run: Names) -> Iterator["Row"]:
        """With each value in its own type."""
        from logsearch.runs.settings.kept import settings_by_run

        with self._snapshot() as snapshot:
            for (_, name), settings in settings_by_run(snapshot, chosen_runs(snapshot, run), as_list(keys)):
                for attempt, key, value, file, line in settings:
                    yield {
                        "run": name,
                        "attempt": attempt,
                        "key": key,
                        "value": value,
                        "file": file,
                        "line": line,
                    }

    def config(self, keys: Names = None, *, run: Names = None, cudf: bool = False) -> Table:
        """A table of settings: run, attempt, key, value, type, number, file, line. Keys take globs.

        `type` is the value's JSON type. `value` is text: a string as it is, anything else but null as JSON.
        `number` repeats the values that are numbers.
        """
        return _joined(self._config_pieces(keys, run), cudf)

    def _sql_pieces(self, query: str, run: Names) -> Iterator["pa.Table"]:
        from logsearch.reports import sql

        with self._snapshot() as snapshot:
            yield from sql.query(snapshot, chosen_runs(snapshot, run), query)

    def sql(self, query: str, *, run: Names = None, cudf: bool = False) -> Table:
        """The result of DuckDB SQL over these runs.

        The tables are runs, records, metrics, config, attempts, ranks and communicators.
        """
        return _joined(self._sql_pieces(query, run), cudf)

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        table: Names = None,
        run: Names = None,
        tensorboard: bool = False,
    ) -> "pa.Table":
        """Writes the tables of `sql`, or those named, as Parquet files. Returns table, rows, bytes, file.

        With `tensorboard` it writes each run's metrics as an event file instead, and returns run, points, bytes, file.
        """
        if tensorboard:
            from logsearch.reports import tensorboard as events

            if set(as_list(table)) - {"metrics"}:
                raise LogsearchError("--tensorboard exports only the metrics; leave out --table")
            return frame_of(
                events.export(
                    self._metric_pieces("*", run, None, None, ("unit", "file", "line", "attempt")),
                    os.fspath(folder),
                ),
                events.COLUMNS,
                False,
            )
        from logsearch.reports.sql import export

        with self._snapshot() as snapshot:
            return export(snapshot, chosen_runs(snapshot, run), os.fspath(folder), as_list(table))

    def _bar_clock(self, run: str) -> tuple["Column", "Column"]:
        from logsearch.reports.pace import bar_ticks

        with self._snapshot() as snapshot:
            return bar_ticks(snapshot, chosen_runs(snapshot, run)[0])[:2]

    def plot(
        self,
        names: Names,
        *,
        run: Names = None,
        rank: "Numbers" = None,
        step: "Numbers" = None,
        x: str | None = None,
        smooth: float = 0,
        log: bool = False,
        output: str | os.PathLike[str] | None = None,
        width: int = 80,
        height: int = 16,
        color: bool = False,
    ) -> str | None:
        """Plots each metric with the runs overlaid, as text, or into the PNG, SVG or PDF file `output`.

        `x` is "time" or another metric's name; the default is the step. Of over 24 runs, the best five are named.
        `smooth` is a weight below 1, as in TensorBoard, or a number of points to average.
        Returns the text, or the file's path, or None if there are no such points.
        """
        import glob

        from logsearch.reports.plot.axes import TIME
        from logsearch.reports.plot.curves import panels

        if not names:
            raise LogsearchError("name a metric to plot; `logsearch metrics` lists them")
        axis = None if x == "step" else "_".join((x or "").split()) or None
        if as_list(names) == [axis] != [TIME]:
            raise LogsearchError(f"{axis} cannot be plotted against itself; give --x another metric")
        wanted = as_list(names) + ([] if axis in (None, TIME) else [glob.escape(str(axis))])
        unused = {None: ("file", "line", "time"), TIME: ("file", "line")}.get(axis, ("time",))
        tables = self._metric_pieces(wanted, run, rank, step, (*unused, "attempt"))
        found = panels(tables, smooth, log, axis, self._bar_clock)
        if not found:
            return None
        if output is None:
            from logsearch.reports.plot.terminal import draw

            return draw(found, width, height, log, color)
        from logsearch.reports.plot.picture import save

        save(found, os.fspath(output), log)
        return os.fspath(output)
