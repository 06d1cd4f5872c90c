"""Runs the kernels on some text, and puts their output in a form that two engines must agree on exactly."""

from itertools import pairwise
from typing import Any

import numpy as np

from logsearch import columns
from logsearch.kernels.engine import PADDING, Array, Engine, Lane
from logsearch.kernels.pipeline import scan

AWKWARD = b"".join(
    [
        b"\x1b[32mloss\x1b[0m: 0.1234567890123456789012 lr=1e-5 ppl: 1,234.5 grad_norm: nan\r\n",
        b"\xff\xfe bad \xe2\x82 bytes \0\0 and \xd0\x9e\xd1\x88\xd0\xb8\xd0\xb1\xd0\xba\xd0\xb0 at 10.0.0.1:29500\n",
        b" 12%|#  | 3/25 [00:10<00:20, 2.1it/s, loss=0.5]\r\x1b[A\x1b]0;title\x07\x1b[\n\n\r",
        b"loss: 9007199254740993.00000000000000000001 acc: 4.9e-324 " + b"t0ken" * 80 + b"\n",
    ]
)
"""What the generated logs lack."""


def block_ends(text: bytes, block: int) -> list[int]:
    """`text` ends in an LF."""
    ends = [0]
    while ends[-1] < len(text):
        ends.append(text.find(b"\n", min(ends[-1] + block, len(text)) - 1) + 1)
    return ends[1:]


def uploaded(lane: Lane, text: bytes) -> Array:
    return lane.upload(memoryview(bytearray(text) + bytes(PADDING)), False)


def output(engine: Engine, text: bytes, block: int = 128 << 10) -> dict[str, Any]:
    """Strings are numbered in sorted order and words are sorted, since threads find them in any order."""
    with engine.lane() as lane:
        lane.most_records = len(text)
        scanned = scan(lane, uploaded(lane, text), block_ends(text, block))
        fields, words = scanned.fields.downloaded(lane), lane.download(scanned.words).tobytes()
        offsets, slots = lane.download(scanned.offsets).copy(), lane.download(scanned.numbers).copy()
        summary = lane.download(scanned.summary).copy()
    strings = sorted(fields.strings)
    places = {string: place for place, string in enumerate(strings)}
    numbers = np.array([*map(places.get, fields.strings), columns.ABSENT])
    return {
        "offsets": offsets,
        "newlines": scanned.newlines.copy(),
        "strings": strings,
        "filter of numbers": slots,
        "summary of words": summary,
        **{
            name: numbers[column] if name in columns.TEXT_COLUMNS else column.copy()
            for name, column in zip(columns.NAMES, fields.table, strict=True)
        },
        "keys": numbers[fields.keys],
        "units": numbers[fields.units],
        "value bits": fields.values.view(np.int64).copy(),
        "words": [sorted(words[a:b].split(b" ")[:-1]) for a, b in pairwise([0, *scanned.word_ends.tolist()])],
    }


def differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The names of the parts that differ."""
    return [
        name
        for name, part in one.items()
        if not (part == other[name] if isinstance(part, list) else np.array_equal(part, other[name]))
    ]
