"""The tables as streams, for DuckDB to query and for Parquet files to keep."""

import contextlib
import os
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any

import pyarrow as pa

from logsearch.errors import LogsearchError
from logsearch.finding import record_table
from logsearch.finding.record_table import EVERY_COLUMN
from logsearch.reports.attempts import attempts, jobs_among, with_chains
from logsearch.reports.definitions import NCCL, RANKS, WHY
from logsearch.reports.runs import totals
from logsearch.runs.metrics import table as points
from logsearch.runs.reader import IndexReader
from logsearch.runs.settings import table as settings
from logsearch.store.catalog import Run
from logsearch.store.losses import joined, refuse
from logsearch.store.privacy import create_like
from logsearch.tables.arrow_rows import table_of
from logsearch.tables.rows import Row, as_table, schema_of

_REPORTS = {"attempts": WHY, "ranks": RANKS, "communicators": NCCL}
SCHEMAS = {
    "runs": schema_of(totals.COLUMNS),
    "records": record_table.SCHEMA,
    "metrics": schema_of(points.COLUMNS),
    "config": settings.SCHEMA,
    **{name: schema_of(report.columns) for name, report in _REPORTS.items()},
}
_BATCH = 65_536  # rows
_ROW_GROUP = 64 << 20  # bytes


def _attempts(reader: IndexReader, runs: list[Run]) -> Iterator[Row]:
    return WHY.finished(with_chains(reader, runs, attempts(reader, jobs_among(reader, runs))))


def _tables(reader: IndexReader, runs: list[Run], name: str, needed: Set[str]) -> Iterable[pa.Table]:
    if name == "runs":
        return [as_table(totals.run_rows(reader, runs), totals.COLUMNS)]
    if report := _REPORTS.get(name):
        rows = report.rows(reader, runs) if report is not WHY else _attempts(reader, runs)
        return (as_table(some, report.columns) for some in iter(lambda: list(islice(rows, _BATCH)), []))
    if name == "records":
        return record_table.record_tables(reader, runs, needed)
    return (
        (table.as_arrow(run.name) for run, table in points.point_tables(reader, runs, []))
        if name == "metrics"
        else settings.config_tables(reader, runs)
    )


class _Sources:
    """What the tables of one query share. DuckDB reads them from its own threads."""

    def __init__(self, reader: IndexReader, runs: list[Run]) -> None:
        self._reader, self._runs = reader, runs
        self.lock = threading.Lock()
        self.needed = EVERY_COLUMN  # of the records, by the statement that is running
        self.closed = False
        self.failure: Exception | None = None  # which DuckDB would turn into a traceback in a string

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        tables = None
        while True:
            with self.lock:
                if self.closed:
                    return
                try:
                    tables = tables or iter(_tables(self._reader, self._runs, name, self.needed))
                    table = next(tables, None)
                except Exception as error:
                    self.failure = error
                    raise
            if table is None:
                return
            yield from table.to_batches(_BATCH)


class _LazyTable:
    """Costs nothing until it is scanned, and can be scanned twice, as in a self-join."""

    def __init__(self, sources: _Sources, name: str) -> None:
        self._sources, self._name = sources, name

    def __arrow_c_schema__(self) -> Any:
        return SCHEMAS[self._name].__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        batches = self._sources.batches(self._name)
        return pa.RecordBatchReader.from_batches(SCHEMAS[self._name], batches).__arrow_c_stream__()


def _one_line(error: Exception) -> str:
    """DuckDB's message, less its drawing of the query."""
    return " ".join(str(error).split("\n\nLINE ")[0].split())[:600]


def _callers_table(name: str, table: Any) -> pa.Table:
    if not isinstance(name, str) or not name or name.lower() in SCHEMAS:
        raise LogsearchError(
            f"a table of your own needs a name other than {', '.join(SCHEMAS)}; not {name!r}"
        )
    try:
        return pa.table(table.to_arrow() if hasattr(table, "to_arrow") else table)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise LogsearchError(f"the table {name} must be an Arrow table or a DataFrame: {error}") from None


def _parameters_by_statement(statements: list[Any], parameters: Any) -> list[Any]:
    """Each statement that has placeholders gets all of a list, or those of a dict that it names."""
    if parameters is None:
        return [None] * len(statements)
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | Mapping):
        raise LogsearchError("`parameters` takes a list for each ? of the query, or a dict for each $name")
    wanted = [{name.lower() for name in statement.named_parameters} for statement in statements]
    if parameters and not any(wanted):
        raise LogsearchError("the query has no ? or $name for its parameters")
    if isinstance(parameters, Mapping):
        return [
            {key: parameters[key] for key in parameters if str(key).lower() in own} or None for own in wanted
        ]
    return [list(parameters) if own else None for own in wanted]


def query(
    reader: IndexReader, runs: list[Run], sql: str, parameters: Any, tables: Mapping[str, Any]
) -> Iterator[pa.Table]:
    """The result in pieces, of which there is at least one. `tables` are the caller's own."""
    import duckdb

    if not isinstance(tables, Mapping):
        raise LogsearchError("`tables` takes a dict of names and Arrow tables or DataFrames")
    sources = _Sources(reader, runs)
    with tempfile.TemporaryDirectory(prefix="logsearch-") as spill:
        # An extension would be fetched from the network.
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
        db = duckdb.connect(config={**config, "temp_directory": spill})
        try:
            db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            for name in SCHEMAS:
                db.register(name, _LazyTable(sources, name))
            for name, table in tables.items():
                db.register(name, _callers_table(name, table))
            statements = db.extract_statements(sql.encode("utf-8", "replace").decode())
            if not statements:
                raise LogsearchError(f"the query is empty; the tables are {', '.join(SCHEMAS)}")
            for statement, own in zip(
                statements, _parameters_by_statement(statements, parameters), strict=True
            ):
                sources.needed = EVERY_COLUMN
                if statement.type == duckdb.StatementType.SELECT and "records" in statement.query.lower():
                    with contextlib.suppress(duckdb.Error):  # the query itself will fail more clearly
                        plan = db.execute(f"EXPLAIN (FORMAT json) {statement.query}", own).fetchall()
                        sources.needed = EVERY_COLUMN & set(re.findall(r"\w+", plan[0][1]))
                result = db.sql(statement, params=own)
            if result is None:  # a statement such as COPY
                yield pa.Table.from_batches([], pa.schema([]))
                return
            reader = result.to_arrow_reader(_BATCH)
            yield pa.Table.from_batches([], reader.schema)
            yield from (pa.Table.from_batches([batch]) for batch in reader)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise sources.failure or LogsearchError(_one_line(error)) from None
        finally:
            with sources.lock:
                sources.closed = True
            db.close()


def _write(index: str, path: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> int:
    import pyarrow.parquet as pq

    rows, size, waiting = 0, 0, [pa.Table.from_batches([], schema)]
    with create_like(index, path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            waiting.append(table)
            rows, size = rows + table.num_rows, size + table.nbytes
            if size >= _ROW_GROUP:
                writer.write_table(pa.concat_tables(waiting))
                size, waiting = 0, waiting[:1]
        writer.write_table(pa.concat_tables(waiting))
    return rows


def export(reader: IndexReader, runs: list[Run], folder: str, names: Sequence[str]) -> pa.Table:
    """Writes NAME.parquet for each table. A file that is there is replaced only by a complete one."""
    if unknown := [name for name in names if name not in SCHEMAS]:
        raise LogsearchError(f"there is no table {unknown[0]}; the tables are {', '.join(SCHEMAS)}")
    os.makedirs(folder, exist_ok=True)
    written = []
    for name in dict.fromkeys(names or SCHEMAS):
        path, draft = os.path.join(folder, f"{name}.parquet"), os.path.join(folder, f".{name}.{os.getpid()}")
        try:
            rows = _write(reader.root, draft, SCHEMAS[name], _tables(reader, runs, name, EVERY_COLUMN))
            if reader.losses and os.path.exists(path):
                refuse(joined(reader.losses))
            os.replace(draft, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
        written.append((name, rows, os.path.getsize(path), path))
    schema = pa.schema({"table": pa.string(), "rows": pa.int64(), "bytes": pa.int64(), "file": pa.string()})
    return table_of(written, schema)
