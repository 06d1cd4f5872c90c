"""The `Archive` methods that return runs, records, metrics and settings as tables.

Each returns a `pyarrow.Table`, or with `cudf=True` a cuDF DataFrame.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from logsearch.api.frames import Table, as_frame, frame_of
from logsearch.errors import LogsearchError
from logsearch.queries import metrics
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.queries.reports import Time
from logsearch.queries.runs import run_rows
from logsearch.queries.search import SearchOptions, make_request
from logsearch.queries.sql import Parameters, sql_pieces
from logsearch.tables.rows import schema_of

if TYPE_CHECKING:
    import pyarrow as pa

    from logsearch.search.filters import Numbers


def _joined(pieces: Iterable["pa.Table"], cudf: bool) -> Table:
    import pyarrow as pa

    return as_frame(pa.concat_tables(pieces), cudf)


def _empty(schema: "pa.Schema") -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_batches([], schema)


class Tables(IndexLocation):
    def runs(
        self,
        *,
        run: Names = None,
        where: Names = None,
        columns: Names = None,
        varying: bool = False,
        sort: str | None = None,
        reverse: bool = False,
        since: Time = None,
        until: Time = None,
        reveal: bool = False,
        cudf: bool = False,
    ) -> Table:
        """A table of runs: run, files, lines, bytes, modified, kind.

        `where` has tests on any names that `columns` takes, such as "loss<0.5". All must hold.
        `columns` adds settings, last metric values, "median(NAME)", "min(NAME)", "max(NAME)", "outcome", "cause" or
        "duration", and `varying` the settings that differ among the runs. `sort` names a column. `since` and `until`
        keep the runs with an attempt that ended then.
        """
        from logsearch.reports.runs.table import typed

        return frame_of(
            *typed(*run_rows(self, run, where, columns, varying, sort, reverse, reveal, since, until)), cudf
        )

    def records(self, query: Names = None, *, cudf: bool = False, **options: Unpack[SearchOptions]) -> Table:
        """What `search` finds, as a table with a column for each field of `Hit` but `context`."""
        from logsearch.finding.record_table import SCHEMA, match_tables

        with self.reader() as reader:
            blocks = make_request(query, **options).blocks(reader)
            return _joined([_empty(SCHEMA), *match_tables(reader, blocks)], cudf)

    def metrics(
        self,
        names: Names = None,
        *,
        run: Names = None,
        rank: "Numbers" = None,
        step: "Numbers" = None,
        chain: bool = False,
        cudf: bool = False,
    ) -> Table:
        """A table of the points of these metrics: run, name, value, unit, step, rank, file, line, time, attempt.

        Names take globs. With none, a row for each series: run, name, count, first, last, min, max, unit.
        With `chain`, resumed attempts are one series under the chain's name, without the steps that were done again.
        """
        if not names:
            return frame_of(metrics.summaries(self, run, rank, step, chain), metrics.SUMMARY_COLUMNS, cudf)
        from logsearch.runs.metrics.table import COLUMNS

        tables = (
            table.as_arrow(name) for name, table in metrics.points(self, names, run, rank, step, chain=chain)
        )
        return _joined([_empty(schema_of(COLUMNS)), *tables], cudf)

    def config(
        self, keys: Names = None, *, run: Names = None, reveal: bool = False, cudf: bool = False
    ) -> Table:
        """A table of settings: run, attempt, key, value, type, number, file, line. Keys take globs.

        `type` is the value's JSON type. `value` is text: a string as it is, anything else but null as JSON.
        `number` repeats the values that are numbers.
        """
        from logsearch.runs.settings.table import SCHEMA, config_tables

        with self.reader() as reader:
            return _joined(
                [_empty(SCHEMA), *config_tables(reader, chosen_runs(reader, run), as_list(keys), reveal)],
                cudf,
            )

    def sql(
        self,
        query: str,
        *,
        run: Names = None,
        parameters: Parameters = None,
        tables: Mapping[str, Any] | None = None,
        cudf: bool = False,
    ) -> Table:
        """The result of DuckDB SQL over these runs.

        The tables are runs, records, metrics, config, attempts, ranks and communicators.
        `tables` adds your own Arrow tables or DataFrames, by name. `parameters` is a list of values for each `?` of the
        query, or a dict for each `$name`.
        """
        return _joined(sql_pieces(self, query, run, parameters, tables), cudf)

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
                    self.path,
                    metrics.points(self, None, run, fields=("step", "rank", "time")),
                    os.fspath(folder),
                ),
                events.COLUMNS,
                False,
            )
        from logsearch.reports.sql import export

        with self.reader() as reader:
            return export(reader, chosen_runs(reader, run), os.fspath(folder), as_list(table))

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
        chain: bool = False,
        output: str | os.PathLike[str] | None = None,
        width: int = 80,
        height: int = 16,
        color: bool = False,
    ) -> str | None:
        """Plots each metric with the runs overlaid, as text, or into the PNG, SVG or PDF file `output`.

        `x` is "time" or another metric's name; the default is the step. Of over 24 runs, the best five are named.
        `smooth` is a weight below 1, as in TensorBoard, or a number of points to average. `chain` is as for `metrics`.
        Returns the text, or the file's path, or None if there are no such points.
        """
        found = metrics.panels(self, names, run, rank, step, x, smooth, log, chain)
        if not found:
            return None
        if output is None:
            from logsearch.reports.plot.terminal import draw

            return draw(found, width, height, log, color)
        from logsearch.reports.plot.picture import save

        save(found, os.fspath(output), log)
        return os.fspath(output)
