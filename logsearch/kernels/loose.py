"""Reads records that belong to no stretch: those of `extract` and `explain`, and the blocks of format 1."""

from collections.abc import Callable, Sequence

import numpy as np

from logsearch.columns import WRAPPED
from logsearch.kernels.parse.fields import Column
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.readings import Extracted, Readings
from logsearch.kernels.parse.statements import unwrap
from logsearch.kernels.pipeline import parse_strings
from logsearch.kernels.runtime.cpu import CpuLane
from logsearch.kernels.runtime.engine import Array, Lane
from logsearch.kernels.text.layout import PADDING

Extract = Callable[[Lane, Array, Array], Sequence[Extracted]]


def read_column(
    lane: Lane, text: Array, offsets: Array, grammar: Grammar, adjoining: bool, extract: Extract | None = None
) -> Readings:
    """For a strings column with PADDING. If its records are `adjoining`, one may go on in the next.

    The result is good until the lane's next batch.
    """
    records = parse_strings(lane, text, offsets, grammar)
    extracted = extract(lane, *records.column()) if extract else ()
    if not (wrapped := records["flags"] & WRAPPED != 0).any():
        return Readings(records, extracted=extracted)
    opens: Column = np.arange(len(wrapped)) == 0 if adjoining else np.ones_like(wrapped)
    text, offsets = lane.download(text, offsets)
    statements = unwrap(grammar, text, offsets, wrapped, opens)
    return Readings(records, parse_strings(CpuLane(), *statements[:2], grammar), statements.owners, extracted)


def read_text(text: bytes, grammar: Grammar) -> Readings:
    """Each CR or LF ends a record, and so does the text's end."""
    text = text if text.endswith((b"\n", b"\r")) else text + b"\n"
    padded = np.frombuffer(text + bytes(PADDING), np.uint8)
    offsets = np.append(0, np.flatnonzero((padded == 10) | (padded == 13)) + 1)
    return read_column(CpuLane(), padded, offsets, grammar, adjoining=True)
