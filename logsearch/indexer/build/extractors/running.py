"""Runs users' extractors on a batch."""

import importlib.util
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logsearch import columns
from logsearch.indexer.build.extractors.file import Extractor
from logsearch.kernels.parse.fields import Column
from logsearch.kernels.parse.readings import Extracted
from logsearch.kernels.pipeline import clean_strings
from logsearch.kernels.runtime.engine import Array, Lane

_NUMBER = r"(?i)^[+-]?(((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"


def _groups(lane: Lane, text: Array, offsets: Array, extractors: list[Extractor]) -> Iterator[list[pa.Array]]:
    """For each extractor, the text of each of its groups in each record."""
    text, offsets = clean_strings(lane, text, offsets)
    has_cudf = lane.xp is not np and len(text) and importlib.util.find_spec("pylibcudf")
    strings = None
    for pattern in (extractor.pattern for extractor in extractors):
        if has_cudf and pattern.for_cudf:
            from logsearch.kernels.runtime.cudf_strings import extract_groups, strings_column

            lane.xp.cuda.get_current_stream().synchronize()
            yield extract_groups(strings_column(text, offsets), pattern.for_cudf)
            continue
        if strings is None:
            buffers = map(pa.py_buffer, lane.download(offsets, text))
            strings = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, *buffers])
        yield pc.extract_regex(strings, pattern.for_arrow).flatten()


def _shaped(group: pa.Array, shape: str) -> tuple[Column, pa.Array]:
    """The rows whose text has this shape, and that text."""
    group = pc.ascii_trim_whitespace(group)
    rows = pc.indices_nonzero(pc.match_substring_regex(group, shape))
    return np.from_dlpack(rows).astype(np.int64), group.take(rows)


def _numbers(texts: pa.Array) -> Column:
    return np.from_dlpack(pc.replace_substring_regex(texts, r"^\+|,", "").cast(pa.float64()))


def _extracted(name: str, unit: str, group: pa.Array) -> Extracted:
    if name not in columns.OWN_FIELDS:
        rows, texts = _shaped(group, _NUMBER)
    elif name not in columns.TEXT_COLUMNS:
        rows, texts = _shaped(group, r"^(\d{1,9}|\d{1,3}(,\d{3}){1,2})$")
    else:
        rows, texts = _shaped(group, ".")
        coded = texts.dictionary_encode()
        return Extracted(name, unit, rows, np.from_dlpack(coded.indices), coded.dictionary.to_pylist())
    return Extracted(name, unit, rows, _numbers(texts), [])


def run_extractors(extractors: list[Extractor], lane: Lane, text: Array, offsets: Array) -> list[Extracted]:
    """What each group of each extractor finds in a strings column."""
    return [
        _extracted(name, extractor.units.get(name, ""), group)
        for extractor, groups in zip(extractors, _groups(lane, text, offsets, extractors), strict=True)
        for name, group in zip(extractor.pattern.groups, groups, strict=True)
    ]


def within(found: list[Extracted], first: int, end: int) -> list[Extracted]:
    """What was found in these records, counted from the first."""
    own = []
    for each in found:
        rows = slice(*each.rows.searchsorted([first, end]))
        values, texts = each.values[rows], each.texts
        if texts:
            used, values = np.unique(values, return_inverse=True)
            texts = [texts[number] for number in used.tolist()]
        own += (
            [each._replace(rows=each.rows[rows] - first, values=values, texts=texts)] if len(values) else []
        )
    return own
