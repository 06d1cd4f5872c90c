"""Every record of some runs as a table, with the fields that search gives."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pyarrow as pa

from logsearch.columns import BLANK
from logsearch.search.run_data import FIELDS, RunData
from logsearch.search.stretch import Stretch
from logsearch.search.text import BlockText
from logsearch.store.catalog import Run, Snapshot
from logsearch.store.tables import text_column

_TYPES = dict.fromkeys(("run", "file", "text", "level", "host", "transport"), pa.string())
_TYPES["time"] = pa.timestamp("us", "UTC")
SCHEMA = pa.schema({name: _TYPES.get(name, pa.int64()) for name in ("run", "file", "line", "text", *FIELDS)})


def _texts(stretch: Stretch) -> pa.Array:
    texts: list[bytes] = []
    for place in stretch.places():
        text = BlockText(place, place.segment.text(place.block)).text
        records = (text if text.isascii() else text.decode(errors="replace").encode()).split(b"\n")
        slots = np.flatnonzero(stretch["flags"][stretch.rows_of(place.block)] & BLANK == 0)
        texts += [records[slot] for slot in slots.tolist()]
    offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int32, len(texts) + 1)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(texts)))


def record_tables(snapshot: Snapshot, runs: list[Run], needed: set[str]) -> Iterator[pa.Table]:
    """A table for each stretch. Columns that are not needed are null, and cost no reading."""
    for run in runs:
        data = RunData.of(snapshot, run)
        for stretch in data.stretches():
            rows = np.flatnonzero(stretch["flags"] & BLANK == 0)
            arrays = []
            for name in SCHEMA.names:
                if name not in needed:
                    arrays.append(pa.nulls(len(rows), SCHEMA.field(name).type))
                elif name in ("run", "file"):
                    same = np.zeros(len(rows), np.int32)
                    arrays.append(text_column([run.name if name == "run" else stretch.file.path], same))
                else:
                    arrays.append(_texts(stretch) if name == "text" else data.arrow(stretch, name, rows))
            yield pa.Table.from_arrays(arrays, schema=SCHEMA)
