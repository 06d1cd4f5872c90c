"""Hands tables over as cuDF DataFrames on request."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from logsearch.errors import LogsearchError

if TYPE_CHECKING:
    import pyarrow as pa
    from cudf import DataFrame

    from logsearch.tables.rows import Columns, Row

Table: TypeAlias = "pa.Table | DataFrame"
"""A `pyarrow.Table`, or with `cudf=True` a cuDF DataFrame."""


def _for_cudf(kind: "pa.DataType") -> "pa.DataType":
    """cuDF has no maps. Much of it takes no time zones, and every time here is in UTC."""
    import pyarrow as pa

    if pa.types.is_map(kind):
        return pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type}))
    return pa.timestamp(kind.unit) if pa.types.is_timestamp(kind) else kind


def as_frame(table: "pa.Table", cudf: bool) -> Table:
    """The table itself, or a copy of it on the GPU."""
    if not cudf:
        return table
    try:
        from cudf import DataFrame
    except ImportError as error:
        raise LogsearchError(
            f'cudf=True needs cuDF ({error}); in a checkout, run `pip install ".[cu12]"` or `".[cu13]"`'
        ) from None
    import pyarrow as pa

    fields = [field.with_type(_for_cudf(field.type)) for field in table.schema]
    return DataFrame.from_arrow(table.cast(pa.schema(fields)))


def frame_of(rows: Iterable["Row"], columns: "Columns", cudf: bool) -> Table:
    from logsearch.tables.rows import as_table

    return as_frame(as_table(rows, columns), cudf)
