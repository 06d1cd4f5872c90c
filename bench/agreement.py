"""Runs the kernels on some text, and puts their output in a form that two engines must agree on exactly."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from logsearch import columns
from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import built_in
from logsearch.kernels.parse.fields import CLOCK_COLUMNS, POINT_COLUMNS
from logsearch.kernels.pipeline import Scanned, parse_strings, scan
from logsearch.kernels.runtime.engine import Array, Engine, Lane
from logsearch.kernels.runtime.native import Memory
from logsearch.kernels.text.layout import PADDING, TEMPLATE, VERDICT, YES
from logsearch.kernels.text.matching import match_templates
from logsearch.kernels.text.packed import Streams, Unpacked
from logsearch.search.program import Literal, Program, compile_program

AWKWARD = b"".join(
    [
        b"\x1b[32mloss\x1b[0m: 0.1234567890123456789012 lr=1e-5 ppl: 1,234.5 grad_norm: nan\r\n",
        b"\xff\xfe bad \xe2\x82 bytes \0\0 and \xd0\x9e\xd1\x88\xd0\xb8\xd0\xb1\xd0\xba\xd0\xb0 at 10.0.0.1:29500\n",
        b" 12%|#  | 3/25 [00:10<00:20, 2.1it/s, loss=0.5]\r\x1b[A\x1b]0;title\x07\x1b[\n\n\r",
        b"\xef\xbb\xbfa byte-order mark\n",
        b"loss: 9007199254740993.00000000000000000001 acc: 4.9e-324 " + b"t0ken" * 80 + b"\n",
        b"2025-12-01 10:00:00 top1: 0.5 step 9007199254740991\n2025-13-01 10:00:00 top5: 0.7 step 9007199254740992\n"
        * 2,
    ]
)
"""What the generated logs lack."""

_NCCL, _LOSS = (Literal(b"nccl", True, True, True),), (Literal(b"loss", False),)
PROGRAMS = (
    compile_program([[[_NCCL], [(Literal(b"INFO", True, True, True),)]]], [], []),
    compile_program([[[_LOSS]], [[(Literal(b"t0", True, True), Literal(b"n", True))]]], [[[_NCCL]]], []),
    compile_program([[[(Literal(b"step 1", True),), (Literal(b": 0.1", False),)]]], [], [], any_digit=True),
)
"""Queries for the match kernel. Between them they have every kind of part."""


def block_ends(text: bytes, block: int) -> list[int]:
    """`text` ends in an LF."""
    ends = [0]
    while ends[-1] < len(text):
        ends.append(text.find(b"\n", min(ends[-1] + block, len(text)) - 1) + 1)
    return ends[1:]


def uploaded(lane: Lane, text: bytes) -> Array:
    return lane.upload(memoryview(bytearray(text) + bytes(PADDING)))


def scanned(lane: Lane, text: Array, ends: list[int], blocks: int = 16, with_plain: bool = False) -> Scanned:
    """With stretches of so many blocks."""
    firsts, starts = [*range(0, len(ends), blocks), len(ends)], [0, *ends]
    return scan(
        lane,
        text,
        ends,
        firsts,
        [starts[end] - starts[first] for first, end in pairwise(firsts)],
        compile_formats(built_in()),
        with_plain,
    )


def matcher(lane: Lane, firsts: bytes) -> Callable[[Program], Array]:
    """Puts these first records on the lane. The function runs the match kernel, and returns their templates' rows."""
    streams = Streams.plain(firsts)
    count, unpacked = streams.templates, Unpacked(streams, streams.templates, Memory())
    rows = np.frombuffer(unpacked.memory.view("templates", 4 * TEMPLATE * count), np.int32)
    text, templates = (
        lane.xp.asarray(np.frombuffer(bytearray(unpacked.firsts), np.uint8)),
        lane.xp.asarray(rows),
    )
    visible = lane.xp.empty(len(text), np.uint8)

    def match(program: Program) -> Array:
        parts = lane.xp.asarray(np.frombuffer(bytearray(program.parts), np.int32))
        spellings = lane.xp.asarray(np.frombuffer(bytearray(program.spellings), np.uint8))
        lane.launch(match_templates, count, text, templates, parts, spellings, program.entry, YES, visible)
        return templates

    return match


def _verdicts(lane: Lane, found: Scanned) -> list[list[int]]:
    match = matcher(lane, b"".join(each.streams.firsts for each in found.stretches))
    return [lane.download(match(program))[0][VERDICT::TEMPLATE].tolist() for program in PROGRAMS]


def _fields(lane: Lane, text: Array, offsets: Array) -> dict[str, Any]:
    fields, found = parse_strings(lane, text, offsets, compile_formats(built_in())), {}
    for name in (*columns.NAMES[columns.FLAGS :], *POINT_COLUMNS, *CLOCK_COLUMNS):
        found[name] = fields[name].view(np.int64) if name == "value" else fields[name]
        if strings := fields.strings(name):  # threads find them in any order
            found[name] = np.array([*strings, None], object)[found[name]].tolist()
    return found


def output(engine: Engine, text: bytes, block: int = 128 << 10, blocks: int = 16) -> dict[str, Any]:
    """Lists have an entry for each stretch, block, record or point. Words are sorted."""
    with engine.lane() as lane:
        lane.most_records = len(text)
        on_lane = uploaded(lane, text)
        found = scanned(lane, on_lane, block_ends(text, block), blocks, with_plain=True)
        parts = {
            "offsets": lane.download(found.offsets)[0].copy(),
            "records": found.records,
            "newlines": found.newlines,
            "summary of words": found.summary.copy(),
            "streams": [(*map(bytes, each.streams[:4]), each.streams.templates) for each in found.stretches],
            "parses": [
                (each.parses, bytes(each.levels), each.minutes, each.worst) for each in found.stretches
            ],
            "filter of numbers": [bytes(each.filter) for each in found.stretches],
            "words": [sorted(b"".join([each.words, each.plain_words]).split()) for each in found.stretches],
            "word sets": [each.set_hashes.tolist() for each in found.stretches],
            "verdicts": _verdicts(lane, found),
        }
        return parts | _fields(lane, on_lane, found.offsets)


def differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The names of the parts that differ."""
    return [
        name
        for name, part in one.items()
        if not (part == other[name] if isinstance(part, list) else np.array_equal(part, other[name]))
    ]
