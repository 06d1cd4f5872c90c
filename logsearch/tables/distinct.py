"""The different rows of some columns of integers, with no Python for the repeats."""

from collections.abc import Iterator

import numpy as np

from logsearch.tables.arrow_columns import Column


def combined(*columns: Column) -> Column:
    """A number for each row, which only equal rows share. There must be a row."""
    keys, room = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        least = int(column.min())
        if (span := int(column.max()) - least + 1) > 1:
            if room * span >> 62:
                keys, room = np.unique(keys, return_inverse=True)[1], len(keys)
            keys, room = keys * span + (column.astype(np.int64) - least), room * span
    return keys


def distinct(values: Column) -> Column:
    """The different ones, sorted. `np.unique` would import `numpy.ma`, which takes 10 ms."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]  # type: ignore[no-any-return]


def first_rows(keys: Column) -> Column:
    """Where each value first stands, in order."""
    return np.sort(np.unique(keys, return_index=True)[1])


def last_rows(keys: Column) -> Column:
    rows: Column = len(keys) - 1 - first_rows(keys[::-1])[::-1]
    return rows


def distinct_rows(*columns: Column) -> Iterator[tuple[int, ...]]:
    """In order of first appearance."""
    rows = first_rows(combined(*columns)) if len(columns[0]) > 64 else slice(None)
    return iter(dict.fromkeys(zip(*(column[rows].tolist() for column in columns), strict=True)))


def groups_of(*columns: Column) -> list[Column] | list[slice]:
    """For each different row, in sorted order, the places at which it stands. There must be a row."""
    if all((column == column[0]).all() for column in columns):
        return [slice(None)]
    order = np.argsort(keys := combined(*columns), kind="stable")
    return np.split(order, np.diff(keys[order]).nonzero()[0] + 1)
