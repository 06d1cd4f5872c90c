"""`logsearch.extract`: the kernels without an index."""

import os
from typing import Any, NamedTuple


class Extraction(NamedTuple):
    """Two `pyarrow.Table`s, or two cuDF DataFrames if the strings were a cuDF Series."""

    records: Any
    """A row for each string, with the fields of `Hit` from `time` to `task`."""
    metrics: Any
    """A row for each point: `row` (its string's position), `name`, `value`, `unit`, `step` and `rank`."""


def extract(
    strings: Any, *, extractors: str | os.PathLike[str] | None = None, engine: str = "auto"
) -> Extraction:
    """Reads fields and metrics from a list of str or bytes, a pyarrow array or a cuDF Series of strings.

    Each string is one record, and is read by itself: no step comes from a progress bar above it, and no rank
    from another line of its process. A Series is read where it lies on the GPU, and is left as it was.
    `extractors` is a TOML file of extractors of your own.
    """
    from logsearch.api.frames import as_frame
    from logsearch.api.loose_records import is_cudf, read_strings
    from logsearch.indexer.build.extractors.file import read_extractors

    tables = read_strings(strings, read_extractors(extractors) if extractors else [], engine)
    return Extraction(*(as_frame(table, is_cudf(strings)) for table in tables))
