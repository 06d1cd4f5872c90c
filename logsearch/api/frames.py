"""Hands tables over as cuDF DataFrames on request."""

from typing import TYPE_CHECKING, TypeAlias

from logsearch.errors import LogsearchError

if TYPE_CHECKING:
    import pyarrow as pa
    from cudf import DataFrame

Table: TypeAlias = "pa.Table | DataFrame"
"""A `pyarrow.Table`, or with `cudf=True` a cuDF DataFrame."""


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

    # Much of cuDF takes no time zones, and every time here is in UTC.
    fields = [
        field.with_type(pa.timestamp(field.type.unit)) if pa.types.is_timestamp(field.type) else field
        for field in table.schema
    ]
    return DataFrame.from_arrow(table.cast(pa.schema(fields)))
