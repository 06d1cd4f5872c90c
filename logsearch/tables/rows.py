"""Rows as plain dicts, which the command line prints without loading Arrow, and the tables that Python gets of them."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

Row = dict[str, Any]

Columns = dict[str, Any]
"""Each one's type: `str`, `int`, `float`, `bool` or `datetime`, `[type]` for a list, `(key, value)` for a map, or
`Columns` for a struct."""

AsTime = Callable[[int], Any]
"""`time_at` or `time_text`."""

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@lru_cache(4096)
def time_at(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + _MICROSECOND * microseconds


@lru_cache(4096)
def time_text(microseconds: int) -> str:
    """As JSON and CSV have it. A hit's two times are mostly the same, so the latest are kept."""
    return (_EPOCH + _MICROSECOND * microseconds).isoformat()


def spelled(path: str) -> str:
    """With the bytes that are not UTF-8 spelled out."""
    return path if path.isascii() else path.encode("utf-8", "backslashreplace").decode()


def _arrow_type(kind: Any) -> "pa.DataType":
    import pyarrow as pa

    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0]))
    if isinstance(kind, tuple):
        return pa.map_(*map(_arrow_type, kind))
    if isinstance(kind, dict):
        return pa.struct({name: _arrow_type(each) for name, each in kind.items()})
    plain = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    return pa.timestamp("us", "UTC") if kind is datetime else plain[kind]


def schema_of(columns: Columns) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema(_arrow_type(columns))


def as_table(rows: Iterable[Mapping[str, Any]], columns: Columns) -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_pylist(list(rows), schema_of(columns))
