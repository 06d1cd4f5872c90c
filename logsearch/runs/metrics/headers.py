"""A row of a format's table counts only below that table's header, in the same file."""

from collections.abc import Container

import numpy as np

from logsearch.columns import HEADER
from logsearch.kernels.parse.fields import Column
from logsearch.tables.distinct import distinct


def headers_in(tables: Column, names: list[str], flags: Column) -> set[str]:
    return {names[number] for number in distinct(tables[flags & HEADER != 0]).tolist()}


def under_their_header(tables: Column, names: list[str], flags: Column, above: Container[str]) -> Column:
    """False for the rows that lack it. `above` are the tables whose headers came before these statements."""
    counted: Column = tables < 0
    for number in distinct(tables[~counted]).tolist():
        own = tables == number
        counted |= (
            own if names[number] in above else own & np.logical_or.accumulate(own & (flags & HEADER != 0))
        )
    return counted
