"""Runs the kernels of `templates.py` on a strings column."""

import contextlib
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from logsearch.kernels.runtime.engine import Array, Lane
from logsearch.kernels.text import templates as kernels
from logsearch.kernels.text.layout import (  # fmt: skip
    BOUNDS,
    FILTER,
    FIRSTS,
    MOST_IDS,
    NUMBERS,
    PADDING,
    RECORDS,
    TEMPLATE,
    TEMPLATE_SLOTS,
    TEMPLATES,
    WIDTH,
    WORD_SLOTS,
    number_width,
)
from logsearch.kernels.text.records import LOW
from logsearch.words import BYTES_PER_ID, filter_size


def _power_of_two(least: int) -> int:
    return 1 << least.bit_length()


class Grouping:
    """A column's records by template. The arrays are the lane's, and good until its next batch.

    `firsts` are each stretch's first record, and last their count. `sizes` are the stretches' bytes of log text.
    """

    def __init__(self, lane: Lane, text: Array, offsets: Array, firsts: list[int], sizes: list[int]) -> None:
        self.lane, self.text, self.offsets = lane, text, offsets
        self.records, self.stretches = firsts[-1], len(sizes)
        self.bounds = np.zeros((len(firsts), BOUNDS), np.int64)
        self._counts = [end - start for start, end in zip(firsts, firsts[1:], strict=False)]
        self.bounds[:, RECORDS] = firsts
        self._place(TEMPLATE_SLOTS, [_power_of_two(count + count // 4) for count in self._counts])
        self._marks = lane.zeros("marks", len(text) // 64 + 2)
        holders, leads, sums = self._find()
        self._plan(sums, sizes)
        self._rank(holders, leads, sums)

    def _place(self, kind: int, sizes: list[int]) -> None:
        self.bounds[1:, kind] = list(accumulate(sizes))

    def end(self, kind: int) -> int:
        """The size of an array in which each stretch has a part."""
        return int(self.bounds[-1, kind])

    def pieces(self) -> tuple[int, int, int]:
        """The count of items that covers the pieces of the first records, the count of those, and a piece's size."""
        count, piece = self.end(TEMPLATES), self.lane.piece
        return count + self.end(FIRSTS) // piece + self.lane.has_warps, count, piece

    def _record_pieces(self) -> tuple[int, int, int]:
        """Likewise for all records."""
        piece = 2 * self.lane.piece  # since every span of the text costs an item
        return self.records + len(self.text) // piece + self.lane.has_warps, self.records, piece

    def tiles(self) -> tuple[int, int, int, Array, Array, Array, Array]:
        """The count of tiles that covers the repeats, and the first arguments of the kernels that take one."""
        count, tile = self.records - self.end(TEMPLATES), self.lane.tile
        return -(count // -tile), tile, count, self._repeats, self.which, self._repeat_sums, self.templates

    def _find(self) -> tuple[Array, Array, Array]:
        lane, count = self.lane, self.records
        self.lane_bounds = lane.xp.asarray(self.bounds.ravel())
        table, leads = lane.zeros("template table", self.end(TEMPLATE_SLOTS)), lane.zeros("leads", count)
        holders, sums = lane.scratch("holders", count, np.int32), lane.scratch("first sums", count + 1)
        places = self.lane_bounds, self.stretches, table, self._marks
        lane.launch(kernels.find_templates, count, self.text, self.offsets, *places, holders, leads)
        lane.launch(kernels.count_firsts, count, self.offsets, holders, leads, sums)
        lane.add_up(sums)
        return holders, leads, sums

    def _plan(self, sums: Array, sizes: list[int]) -> None:
        """Lays out the streams, once the device has told how many templates each stretch has."""
        lane = self.lane
        samples = lane.scratch("samples", self.stretches + 1)
        lane.launch(kernels.sample_sums, len(samples), self.lane_bounds, sums, samples)
        (before,) = lane.download(samples)
        own = (before[1:] - before[:-1]).tolist()
        self.first_bytes = [each & LOW for each in own]
        widths = [number_width(count, each >> 32) for count, each in zip(self._counts, own, strict=True)]
        self.bounds[:, TEMPLATES], self.bounds[:-1, WIDTH] = before >> 32, widths
        self.bounds[:-1, MOST_IDS] = [size // BYTES_PER_ID for size in sizes]
        self._place(FIRSTS, [-(size // -64) * 64 for size in self.first_bytes])
        self._place(NUMBERS, [count * width for count, width in zip(self._counts, widths, strict=True)])
        self._place(FILTER, [filter_size(size) // 8 for size in sizes])
        words = zip(self.first_bytes, sizes, strict=True)
        self._place(WORD_SLOTS, [_power_of_two(first // 16 + size // 128 + 64) for first, size in words])
        self.lane_bounds = lane.xp.asarray(self.bounds.ravel())

    def _rank(self, holders: Array, leads: Array, sums: Array) -> None:
        lane, count = self.lane, self.end(TEMPLATES)
        self._shares = min(lane.shares, 16 * self.records // count)
        self.templates = lane.scratch("templates", TEMPLATE * count, np.int32)
        self._seen = lane.zeros("seen", count * self._shares, np.int32)
        self.which, self.ranks = (lane.scratch(name, self.records, np.int32) for name in ("which", "ranks"))
        ranked = self.templates, self._seen, self.which, self.ranks
        shares = self.stretches * self._shares, self._shares
        lane.launch(kernels.rank_records, *shares, self.lane_bounds, holders, leads, sums, *ranked)

    def split(self) -> None:
        """Fills the streams, all but `digits`, and lists the repeats."""
        lane, count = self.lane, self.end(TEMPLATES)
        self.firsts = lane.scratch("firsts", self.end(FIRSTS) + PADDING, np.uint8)
        varies = lane.zeros("varies", self.end(FIRSTS) // 64 + 2)
        self.varies, self.digit_sums = varies.view(np.uint8), lane.scratch("digit sums", count + 1)
        self._repeat_sums = lane.scratch("repeat sums", count + 1)
        counts = self.templates, self._seen, self._repeat_sums, self.digit_sums
        lane.launch(kernels.count_members, count, self._shares, self.offsets, *counts)
        lane.add_up(self._repeat_sums)
        copies = self._marks.view(np.uint8), self.templates, self.firsts, varies, self.digit_sums
        lane.launch(kernels.copy_firsts, *self.pieces(), self.text, self.offsets, *copies)
        lane.add_up(self.digit_sums)
        self.numbers = lane.scratch("numbers", self.end(NUMBERS) + 8, np.uint8)
        self.digits = lane.scratch("digits", len(self.text), np.uint8)
        self._repeats = lane.scratch("repeats", self.records - count + 1)
        ranked = self.templates, self._seen, self.which, self.ranks
        lists = self.digit_sums, self.numbers, self._repeat_sums, self._repeats
        lane.launch(
            kernels.number_records,
            self.records,
            self._shares,
            self.offsets,
            self.lane_bounds,
            *ranked,
            *lists,
        )

    def check(self, raw: Array, tally: Array) -> None:
        """Rebuilds every record where it lies, and notes in the tally if one comes out wrong."""
        rebuilt = self.lane.scratch("rebuilt", len(self.text), np.uint8)
        column = raw, self.text, self.offsets, self.lane_bounds, self.templates, self.which, self.ranks
        streams = self.firsts, self.varies, self.numbers, self.digits
        self.lane.launch(kernels.check_rebuilt, *self._record_pieces(), *column, *streams, rebuilt, tally)

    def _strip(self, raw: Array, visible: Array) -> None:
        self.lane.launch(
            kernels.strip_escapes, self.records, self.offsets, self.templates, self.which, raw, visible
        )

    def _copy_escaped(self, source: Array, target: Array) -> None:
        column = self.offsets, self.templates, self.which
        self.lane.launch(kernels.copy_escaped, *self._record_pieces(), *column, source, target)

    def without_escapes(self) -> Array:
        """A copy of the text, with the same offsets."""
        visible = self.lane.scratch("visible", len(self.text), np.uint8)
        visible[:] = self.text
        self._strip(self.text, visible)
        return visible

    @contextlib.contextmanager
    def escapes_set_aside(self) -> Iterator[Array]:
        """Meanwhile the text has no escapes. It gives an array in which the records that had any lie as they were.

        The rest of that is unset: such records are mostly few, and a whole copy would crowd the caches.
        """
        raw = self.lane.scratch("raw", len(self.text), np.uint8)
        self._copy_escaped(self.text, raw)
        try:
            self._strip(raw, self.text)
            yield raw
        finally:
            self._copy_escaped(raw, self.text)
