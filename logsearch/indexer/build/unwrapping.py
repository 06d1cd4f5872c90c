"""Adds to a stretch the statements of its wrapped records, which are stored and parsed as records are."""

import threading
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from logsearch.kernels.parse.fields import Column
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.parsing import UNREAD
from logsearch.kernels.parse.statements import unwrap
from logsearch.kernels.pipeline import Encoded, scan
from logsearch.kernels.runtime.cpu import CpuLane
from logsearch.store.parses import encode_statements
from logsearch.words import WRAPPED, summary_bits


class _Thread(threading.local):
    def __init__(self) -> None:
        self.lane = CpuLane()  # beside the batch's own, whose results are still in use


_thread = _Thread()


def with_statements(
    encoded: Encoded,
    text: memoryview,
    offsets: Column,
    records: Sequence[int],
    grammar: Grammar,
    summary: Column,
) -> tuple[Encoded, bytes]:
    """The stretch with its statements' levels and times, and their frame. `records` counts those of each block."""
    levels, opens = np.frombuffer(encoded.levels, np.uint8).copy(), np.zeros(len(encoded.levels), bool)
    opens[list(accumulate(records[:-1], initial=0))] = True
    statements = unwrap(grammar, np.frombuffer(text, np.uint8), offsets, levels == UNREAD, opens)
    size = int(statements.offsets[-1])
    (own,) = scan(_thread.lane, statements.text, [size], [0, 1], [size], grammar).stretches
    own_levels = np.frombuffer(own.levels, np.uint8)
    levels[statements.owners] = 0
    np.maximum.at(levels, statements.owners, own_levels * (own_levels != UNREAD))
    minutes = min(encoded.minutes[0], own.minutes[0]), max(encoded.minutes[1], own.minutes[1])
    slot, bits = summary_bits(WRAPPED)
    summary.view(np.uint64)[slot] |= np.uint64(bits)
    words = memoryview(f"{WRAPPED} ".encode() + encoded.words)
    merged = encoded._replace(levels=levels.data, minutes=minutes, worst=int(levels.max()), words=words)
    return merged, encode_statements(grammar.strings, statements.owners, own)
