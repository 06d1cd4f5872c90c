"""The rows of runs."""

from datetime import datetime

from logsearch.runs.rows import Columns, Row, time_at
from logsearch.store.catalog import Run, Snapshot

COLUMNS: Columns = {"run": str, "files": int, "lines": int, "bytes": int, "modified": datetime}


def run_rows(snapshot: Snapshot, runs: list[Run] | None = None) -> list[Row]:
    """One for each of these runs, or for all, from the catalog alone."""
    return [
        dict(zip(COLUMNS, (*row[:-1], time_at(row[-1])), strict=True)) for row in snapshot.run_totals(runs)
    ]
