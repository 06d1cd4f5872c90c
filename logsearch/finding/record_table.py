"""Records as tables, with the fields that search gives."""

from collections.abc import Iterable, Iterator, Set
from itertools import accumulate

import numpy as np
import pyarrow as pa

from logsearch.columns import BLANK
from logsearch.runs.reader import IndexReader
from logsearch.runs.run import RunData
from logsearch.runs.stretch import FileStretch
from logsearch.search.hits import FIELDS
from logsearch.search.reading import read_block
from logsearch.search.text import Found
from logsearch.store.catalog import Run
from logsearch.tables.arrow_columns import Column, text_column, to_arrow

_TYPES = dict.fromkeys(("run", "file", "text", "level", "host", "transport"), pa.string())
_TYPES["time"] = _TYPES["near_time"] = pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {name: _TYPES.get(name, pa.int64()) for name in ("run", "file", "line", "text", *FIELDS, "version")}
)
EVERY_COLUMN = frozenset(SCHEMA.names)


def _strings(texts: list[bytes]) -> pa.Array:
    data = b"".join(texts)
    if not data.isascii():
        texts = [text if text.isascii() else text.decode(errors="replace").encode() for text in texts]
        data = b"".join(texts)
    offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int32, len(texts) + 1)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(data))


def _texts(stretch: FileStretch) -> list[bytes]:
    texts: list[bytes] = []
    for place in stretch.places():
        texts += read_block(place).texts
    return texts


def _table(
    data: RunData, stretch: FileStretch, rows: Column, texts: list[bytes], needed: Set[str]
) -> pa.Table:
    arrays = []
    for name in SCHEMA.names:
        if name not in needed:
            arrays.append(pa.nulls(len(rows), SCHEMA.field(name).type))
        elif name in ("run", "file"):
            same = np.zeros(len(rows), np.int32)
            arrays.append(text_column([data.run.name if name == "run" else stretch.file.path], same))
        elif name == "version":
            arrays.append(to_arrow(np.full(len(rows), data.reader.version_of(stretch.file), np.int64)))
        else:
            arrays.append(_strings(texts) if name == "text" else data.fields.arrow(stretch, rows, name))
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def record_tables(reader: IndexReader, runs: list[Run], needed: Set[str]) -> Iterator[pa.Table]:
    """A table for each stretch. Columns that are not needed are null, and cost no reading."""
    for run in runs:
        data = reader.run(run)
        for stretch in data.parts:
            rows = stretch.record_rows[stretch["flags"][stretch.record_rows] & BLANK == 0]
            yield _table(data, stretch, rows, _texts(stretch) if "text" in needed else [], needed)


def match_tables(reader: IndexReader, blocks: Iterable[Found]) -> Iterator[pa.Table]:
    """A table for each block's matches."""
    for found in blocks:
        data = reader.run(found.place.file.run)
        stretch = data.stretch_at(found.place)
        yield _table(
            data, stretch, stretch.rows_of(found.place.block, found.slots), found.texts, EVERY_COLUMN
        )
