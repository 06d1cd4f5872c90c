"""Runs users' extractors on a batch, and merges what they find with what the kernels found."""

import importlib.util
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logsearch import columns
from logsearch.indexer.extractors.file import Extractor
from logsearch.kernels.engine import Array, Lane
from logsearch.kernels.pipeline import Fields, clean_strings
from logsearch.metric_names import OWN
from logsearch.store.tables import Column

_NUMBER_FIELDS = ("step", "rank", "device", "channel", "peer", "pid", "task")
_TEXT_FIELDS = ("host", "transport")
_NUMBER = r"(?i)^[+-]?(((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"


def _groups(lane: Lane, text: Array, offsets: Array, extractors: list[Extractor]) -> Iterator[list[pa.Array]]:
    """For each extractor, the text of each of its groups in each record."""
    text, offsets = clean_strings(lane, text, offsets)
    has_cudf = lane.xp is not np and len(text) and importlib.util.find_spec("pylibcudf")
    strings = None
    for pattern in (extractor.pattern for extractor in extractors):
        if has_cudf and pattern.for_cudf:
            from logsearch.kernels.cudf_strings import extract_groups, strings_column

            lane.xp.cuda.get_current_stream().synchronize()
            yield extract_groups(strings_column(text, offsets), pattern.for_cudf)
            continue
        if strings is None:
            buffers = [pa.py_buffer(lane.download(array)) for array in (offsets, text)]
            strings = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, *buffers])
        yield pc.extract_regex(strings, pattern.for_arrow).flatten()


def _shaped(group: pa.Array, shape: str) -> tuple[Column, pa.Array]:
    """The rows whose text has this shape, and that text."""
    group = pc.ascii_trim_whitespace(group)
    rows = pc.indices_nonzero(pc.match_substring_regex(group, shape))
    return np.from_dlpack(rows).astype(np.int64), group.take(rows)


def _numbers(texts: pa.Array) -> Column:
    return np.from_dlpack(pc.replace_substring_regex(texts, r"^\+|,", "").cast(pa.float64()))


class _Merger:
    def __init__(self, fields: Fields) -> None:
        self._table, self._strings = fields.table, list(fields.strings)
        self._numbers = {string: number for number, string in enumerate(self._strings)}
        records = np.repeat(np.arange(fields.table.shape[1]), fields.table[columns.POINTS])
        self._points: list[Any] = [records, fields.keys, fields.units, fields.values]

    def _intern(self, text: str) -> int:
        number = self._numbers.setdefault(text.encode(), len(self._strings))
        if number == len(self._strings):
            self._strings.append(text.encode())
        return number

    def add(self, name: str, unit: str, group: pa.Array) -> None:
        if name in _NUMBER_FIELDS:
            rows, texts = _shaped(group, r"^(\d{1,9}|\d{1,3}(,\d{3}){1,2})$")
            self._table[columns.NAMES.index(name), rows] = _numbers(texts)
        elif name in _TEXT_FIELDS:
            rows, texts = _shaped(group, ".")
            coded = texts.dictionary_encode()
            numbers = np.array([self._intern(text) for text in coded.dictionary.to_pylist()], np.int32)
            self._table[columns.NAMES.index(name), rows] = numbers[
                np.from_dlpack(coded.indices).astype(np.intp)
            ]
        else:
            rows, texts = _shaped(group, _NUMBER)
            self._add_points(name, unit, rows, _numbers(texts))

    def _add_points(self, name: str, unit: str, rows: Column, values: Column) -> None:
        """They replace the points of that name that these records have so far."""
        key, (records, keys, *_) = self._intern(OWN + name), self._points
        names = np.array([b"_".join(string.split()) == name.encode() for string in self._strings])
        kept = ~((names[keys] | (keys == key)) & np.isin(records, rows))
        added = (
            rows,
            np.full(len(rows), key, np.int32),
            np.full(len(rows), self._intern(unit), np.int32),
            values,
        )
        self._points = [np.append(old[kept], new) for old, new in zip(self._points, added, strict=True)]

    def fields(self) -> Fields:
        records, keys, units, values = self._points
        self._table[columns.POINTS] = np.bincount(records, minlength=self._table.shape[1])
        order = np.argsort(records, kind="stable")
        return Fields(self._table, keys[order], units[order], values[order], self._strings)


def extended(fields: Fields, extractors: list[Extractor], lane: Lane, text: Array, offsets: Array) -> Fields:
    """The kernels' downloaded fields, with what the extractors find in the same records."""
    merger = _Merger(fields)
    for extractor, groups in zip(extractors, _groups(lane, text, offsets, extractors), strict=True):
        for name, group in zip(extractor.pattern.groups, groups, strict=True):
            merger.add(name, extractor.units.get(name, ""), group)
    return merger.fields()
