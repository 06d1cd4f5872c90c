"""The rows of runs."""

from datetime import datetime

from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import JOB, Run
from logsearch.tables.rows import Columns, Row, time_at

COLUMNS: Columns = {"run": str, "files": int, "lines": int, "bytes": int, "modified": datetime, "kind": str}


def run_rows(reader: IndexReader, runs: list[Run] | None = None) -> list[Row]:
    """One for each of these runs, or for all, from the catalog alone."""
    kinds = reader.kinds_of_runs
    return [
        dict(zip(COLUMNS, (*row[:-1], time_at(row[-1]), kinds.get(row[0], JOB)), strict=True))
        for row in reader.run_totals(runs)
    ]
