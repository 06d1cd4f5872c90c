"""Turns a report's rows into a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa


def table_of(rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """A column that a row lacks is null there. Bytes of a file's name that are not UTF-8 are spelled out."""
    columns = {name: [row.get(name) for row in rows] for name in schema.names}
    if "file" in columns:
        columns["file"] = [
            path and path.encode("utf-8", "backslashreplace").decode() for path in columns["file"]
        ]
    return pa.table(columns, schema=schema)
