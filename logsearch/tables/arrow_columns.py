"""NumPy columns as Arrow arrays, avoiding the calls that import pandas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

Column = NDArray[Any]


def to_arrow(column: Column, valid: Column | None = None) -> "pa.Array":
    """`pyarrow.array` would import pandas."""
    import pyarrow as pa

    column = np.ascontiguousarray(column)
    mask = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [mask, pa.py_buffer(column)])


def text_column(texts: Sequence[str | None], which: Column) -> "pa.Array":
    """`texts[n]` for each n of `which`, and null where n is negative."""
    import pyarrow as pa

    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    buffers = [pa.py_buffer(data) for data in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers).take(to_arrow(which, which >= 0))
