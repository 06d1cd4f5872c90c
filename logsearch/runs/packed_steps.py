"""The steps of a stretch's rows as text, a block at a time, since blocks outlast a rewrite of their stretch."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from logsearch.columns import ABSENT
from logsearch.runs.arrow_columns import Column
from logsearch.runs.stretch import Stretch
from logsearch.store.frames import pack, unpack


def _spans(stretch: Stretch) -> Iterator[tuple[int, int]]:
    return pairwise([*(int(stretch.rows_of(block, [0])[0]) for block in stretch.extent.blocks), len(stretch)])


def packed(stretch: Stretch, steps: Column) -> list[str]:
    """Empty for a block with no step."""
    changes = (np.diff(steps[start:end], prepend=ABSENT).astype("<i4") for start, end in _spans(stretch))
    return [b64encode(pack(each.tobytes())).decode() if each.any() else "" for each in changes]


def unpacked(stretch: Stretch, blocks: Sequence[str]) -> Column | None:
    """None if they do not fit, as where the stretch has been lost since."""
    steps = np.full(len(stretch), ABSENT, np.int32)
    for (start, end), text in zip(_spans(stretch), blocks, strict=True):
        if text:
            if len(changes := np.frombuffer(unpack(b64decode(text)), "<i4")) != end - start:
                return None
            steps[start:end] += changes.cumsum(dtype=np.int32)
    return steps
