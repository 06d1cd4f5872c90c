"""The table of settings."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from logsearch.runs.reader import IndexReader
from logsearch.runs.settings.kept import as_number, as_text, settings_by_run
from logsearch.store.catalog import Run
from logsearch.tables.arrow_rows import table_of

SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "attempt": pa.int64(),
        "key": pa.string(),
        "value": pa.string(),
        "type": pa.string(),
        "number": pa.float64(),
        "file": pa.string(),
        "line": pa.int64(),
    }
)


def config_tables(
    reader: IndexReader, runs: list[Run], keys: Sequence[str] = (), reveal: bool = True
) -> Iterator[pa.Table]:
    """A table for each run that has any of the keys."""
    for run, settings in settings_by_run(reader, runs, keys, reveal):
        rows = [
            (run.name, attempt, key, *as_text(value), as_number(value), file, line)
            for attempt, key, value, file, line in settings
        ]
        yield table_of(rows, SCHEMA)
