"""Strings columns to and from cuDF, on the same device memory. Only callers that have cuDF import this."""

from typing import Any

import pyarrow as pa
import pylibcudf as plc
from pylibcudf.span import Span

from logsearch.errors import LogsearchError
from logsearch.kernels.runtime.engine import Array

_OFFSETS = {plc.TypeId.INT32: "int32", plc.TypeId.INT64: "int64"}


def _view(span: Span | None, dtype: str) -> Array:
    """A CuPy array over a cuDF buffer, once cuDF's pending work on it is done."""
    import cupy

    if span is None or not span.size:
        return cupy.empty(0, dtype)
    cupy.cuda.runtime.deviceSynchronize()
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(span.ptr, span.size, span), 0)
    return cupy.ndarray(span.size // cupy.dtype(dtype).itemsize, dtype, memory)


def buffers_of(series: Any) -> tuple[Array, Array]:
    """A strings Series' bytes, and the offsets of its rows in them. A null row is empty."""
    column: plc.Column = series.to_pylibcudf()[0]
    if column.type().id() != plc.TypeId.STRING:
        raise LogsearchError(f"expected a Series of strings, not of {series.dtype}")
    if not column.size():
        return _view(None, "uint8"), _view(None, "int64")
    child, first = column.child(0), column.offset()
    offsets = _view(child.data(), _OFFSETS[child.type().id()])
    return _view(column.data(), "uint8"), offsets[first : first + column.size() + 1]


def strings_column(text: Array, offsets: Array) -> plc.Column:
    """`offsets` are int64. The text must be UTF-8, and the work that wrote it must be done."""
    child = plc.Column(
        plc.DataType(plc.TypeId.INT64), len(offsets), plc.gpumemoryview(offsets), None, 0, 0, []
    )
    return plc.Column(
        plc.DataType(plc.TypeId.STRING), len(offsets) - 1, plc.gpumemoryview(text), None, 0, 0, [child]
    )


def extract_groups(strings: plc.Column, pattern: str) -> list[pa.Array]:
    """For each group of the pattern, its text in each row's first match, or null."""
    program = plc.strings.regex_program.RegexProgram.create(
        pattern, plc.strings.regex_flags.RegexFlags.DEFAULT
    )
    return [group.to_arrow() for group in plc.strings.extract.extract(strings, program).columns()]
