"""The table of runs."""

import json

import pyarrow as pa

from logsearch.runs.arrow_rows import table_of
from logsearch.store.catalog import Run, Snapshot

SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "files": pa.int64(),
        "lines": pa.int64(),
        "bytes": pa.int64(),
        "modified": pa.timestamp("us", "UTC"),
    }
)


def run_table(snapshot: Snapshot, runs: list[Run] | None = None) -> pa.Table:
    """A row for each of these runs, or for all, from the catalog alone."""
    chosen = "" if runs is None else "WHERE r.id IN (SELECT value FROM json_each(?))"
    rows = snapshot.db.execute(
        "SELECT r.name, count(*), sum(f.lines), sum(f.size), "
        "1000000 * CAST(min(max(max(f.mtime), 0), 253402300799) AS INTEGER) "  # the last second that Python can name
        f"FROM runs r JOIN files f ON f.run = r.id {chosen} GROUP BY r.name ORDER BY r.name",
        [] if runs is None else [json.dumps([run.id for run in runs])],
    )
    return table_of(rows.fetchall(), SCHEMA)
