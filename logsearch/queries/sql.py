"""The questions in SQL."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from logsearch.queries.location import IndexLocation, Names, chosen_runs

if TYPE_CHECKING:
    import pyarrow as pa

Parameters = Sequence[Any] | Mapping[str, Any] | None


def sql_pieces(
    index: IndexLocation,
    query: str,
    run: Names,
    parameters: Parameters = None,
    tables: Mapping[str, Any] | None = None,
) -> Iterator["pa.Table"]:
    """The result a part at a time. The first has the columns, and may be empty."""
    from logsearch.reports import sql

    with index.reader() as reader:
        yield from sql.query(
            reader, chosen_runs(reader, run), query, parameters, {} if tables is None else tables
        )
