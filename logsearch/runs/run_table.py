"""The table of runs."""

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
    return table_of(snapshot.run_totals(runs), SCHEMA)
