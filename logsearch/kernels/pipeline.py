"""The order in which the kernels run on a batch. Both engines follow it, each with its own arrays.

The host waits four times: to learn the counts of records, of templates, and of all else, and for the results.
"""

import contextlib
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from logsearch.errors import LogsearchError
from logsearch.kernels.parse import parsing
from logsearch.kernels.parse.fields import Fields
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.parse.row import CELLS, MOST_GUARDS
from logsearch.kernels.parse.tiles import check_guards, read_repeats
from logsearch.kernels.runtime.engine import Array, Lane
from logsearch.kernels.text import cleaning, distinct, layout, records, spelling
from logsearch.kernels.text.balancing import in_order
from logsearch.kernels.text.grouping import Grouping
from logsearch.kernels.text.layout import (
    ESCAPES,
    FILTER,
    FIRSTS,
    MISBUILT,
    MISBUILT_MESSAGE,
    PADDING,
    POINTS_FOUND,
    TALLY,
    TEMPLATES,
    TOTALS,
    WORD_BYTES,
    WORD_SLOTS,
    WORDS_FULL,
)
from logsearch.kernels.text.packed import Streams
from logsearch.words import SUMMARY_SLOTS

_UNTEMPLATED = 0.8  # of the text, in the first records of its templates


class TooManyRecords(MemoryError):
    pass


class Encoded(NamedTuple):
    """A stretch, as yet uncompressed. The buffers are the lane's, and good until its next batch."""

    streams: Streams
    parses: bytes  # int32s: the count of odd records, their numbers, the templates' parses, the odd records'
    levels: memoryview  # each record's, counted from 1
    filter: memoryview
    words: memoryview  # distinct, each followed by a space; all but the plain ones
    plain_words: memoryview
    set_hashes: memoryview  # an int64 for each template's word set; 0 for the empty one
    minutes: tuple[int, int]  # no stamp is earlier or later
    worst: int  # of `levels`


class Scanned(NamedTuple):
    stretches: list[Encoded]
    records: list[int]  # in each block
    newlines: list[int]
    summary: Array  # the slots of the Bloom filter of words
    visible: Callable[[], Array]  # makes the text without its escapes, until the lane's next batch
    offsets: Array  # of its records, on the lane
    has_plain: bool  # whether the stretches have their `plain_words`


class Parses:
    """Runs the kernels of `parsing.py`. Its tables start at a guess, and `fitted` says whether that was enough."""

    def __init__(self, grouping: Grouping, raw: Array, visible: Array, grammar: Grammar) -> None:
        self._tables = grouping.lane.xp.asarray(np.frombuffer(grammar.tables, np.int32))
        self._grouping, self._visible, self._templates = grouping, visible, grouping.end(TEMPLATES)
        self.raw = raw
        self._odd_room = min(grouping.records // 8 + 64, grouping.records - self._templates)
        self._point_room = len(visible) // 16 + 64

    def read_firsts(self, totals: Array, tally: Array) -> None:
        group, lane, count = self._grouping, self._grouping.lane, self._templates + self._odd_room
        self._cells = lane.scratch("cells", CELLS * count, np.int32)
        guards = lane.scratch("guards", MOST_GUARDS * count)
        self._found = lane.scratch("found", 2 * self._point_room)
        self._sums = lane.zeros("parse sums", count + 1)
        self._odd_sums = lane.zeros("odd sums", group.records + 1)
        self.odd = lane.scratch("odd", self._odd_room + 1, np.int32)
        self.odd.fill(-1)
        column = self._visible, group.offsets, group.templates
        order = in_order(lane, parsing.weigh_records, self._templates, *column, span=65_536)
        tables = self._tables, self._cells, guards, self._found, self._point_room, self._sums, totals, tally
        self._order, self._parsing = (
            order,
            (self._templates, self.raw, *column, group.which, self.odd, *tables),
        )
        lane.launch(parsing.parse_records, self._templates, order, 0, *self._parsing)
        self.guarding = self._visible, self._cells, guards, self._odd_sums, totals
        """What the kernels of `tiles.py` take to find the odd records."""

    def read_odd(self, totals: Array) -> None:
        group, lane = self._grouping, self._grouping.lane
        lane.add_up(self._odd_sums)
        lane.launch(parsing.list_odd, group.records, self._odd_sums, self.odd, self._odd_room)
        lane.launch(parsing.parse_records, self._odd_room, self._order, self._templates, *self._parsing)
        lane.add_up(self._sums)
        sums = group.digit_sums, self._odd_sums, self._sums, self._templates, self._odd_room
        lane.launch(parsing.total_stretches, group.stretches + 1, group.lane_bounds, *sums, totals)

    def fitted(self, totals: list[int], tally: list[int]) -> bool:
        """Takes the last row of totals. If the tables were too small, they are larger in the next run."""
        self._odd, self._points, self._size = (
            totals[layout.ODD_AT],
            tally[POINTS_FOUND],
            totals[layout.ODD_PARSES_AT],
        )
        fitted = self._odd <= self._odd_room and self._points <= self._point_room
        self._odd_room, self._point_room = max(self._odd_room, self._odd), max(self._point_room, self._points)
        return fitted

    def stored(self) -> tuple[Array, Array, Array]:
        """The parses end to end, and for each record where its own starts and its level."""
        group, lane = self._grouping, self._grouping.lane
        parses = lane.scratch("parses", self._size, np.int32)
        starts, levels = (
            lane.scratch("starts", group.records, np.int32),
            lane.scratch("levels", group.records, np.uint8),
        )
        cells = self._cells, self._sums
        lane.launch(parsing.write_parses, self._templates + self._odd, *cells, parses)
        lane.launch(parsing.write_points, self._points, self._found, *cells, parses)
        lane.launch(
            parsing.assign_parses,
            group.records,
            group.which,
            self._templates,
            self._odd_sums,
            *cells,
            starts,
            levels,
        )
        return parses, starts, levels


class _Words:
    """Runs the kernels of `distinct.py`."""

    def __init__(self, grouping: Grouping, with_plain: bool) -> None:
        self._grouping, self._visible, self._with_plain = grouping, grouping.text, int(with_plain)

    def read_firsts(self, totals: Array, tally: Array) -> None:
        group, lane = self._grouping, self._grouping.lane
        self._table, self.filters = (
            lane.zeros("word table", group.end(WORD_SLOTS)),
            lane.zeros("filters", group.end(FILTER)),
        )
        spots, counts = (
            lane.scratch("spots", group.end(FIRSTS) // 2),
            lane.zeros("spot counts", group.end(TEMPLATES)),
        )
        column = self._visible, group.offsets, group.lane_bounds, group.templates
        tables = self._table, self.filters, spots, counts, totals, tally
        self.set_hashes = lane.zeros("set hashes", len(counts))
        items, *pieces = group.pieces()
        order = in_order(lane, distinct.weigh_words, items, *pieces, *column[:2], group.templates, span=4096)
        sets = self.set_hashes, self._with_plain
        lane.launch(distinct.find_words, items, order, *pieces, *column, group.varies, *tables, *sets)
        self.spotting = group.lane_bounds, *tables[:4], tally
        """What `read_repeats` takes to find the words of the other records."""

    def fitted(self, totals: list[int], tally: list[int]) -> bool:
        if tally[WORDS_FULL]:
            self._grouping.bounds[:, WORD_SLOTS] *= 4
            self._grouping.lane_bounds = self._grouping.lane.xp.asarray(self._grouping.bounds.ravel())
        return not tally[WORDS_FULL]

    def spelled(self, starts: list[int]) -> tuple[Array, Array, Array]:
        """The stretches' words in the rooms that start there, `spelling.py`'s cursors, and the Bloom filter."""
        group, lane = self._grouping, self._grouping.lane
        spelled, summary = lane.scratch("spelled", starts[-1], np.uint8), lane.zeros("summary", SUMMARY_SLOTS)
        cursors = lane.xp.asarray(np.array(list(pairwise(starts)), np.int64).ravel())
        places = self._table, group.lane_bounds, group.stretches, cursors
        lane.launch(spelling.spell_words, len(self._table) // 64, self._visible, *places, spelled, summary)
        return spelled, cursors, summary


def _settled(group: Grouping, parses: Parses, words: _Words | None) -> list[list[int]]:
    """Reads the records, again in the rare case that a table fills, and returns the stretches' totals.

    Without `words`, the text is only parsed, and gets no `digits`.
    """
    lane, stages = group.lane, list[Parses | _Words]([parses, words] if words else [parses])
    while True:
        totals, tally = lane.zeros("totals", TOTALS * (group.stretches + 1)), lane.zeros("tally", TALLY)
        for stage in stages:
            stage.read_firsts(totals, tally)
        if words:
            streams = parses.raw, group.varies, group.digits
            lane.launch(read_repeats, *group.tiles(), *parses.guarding, *streams, *words.spotting)
            if lane.checks_itself:
                group.check(parses.raw, tally)
        else:
            lane.launch(check_guards, *group.tiles(), *parses.guarding)
        parses.read_odd(totals)
        totals, tally = lane.download(totals, tally)
        if tally[MISBUILT]:
            raise LogsearchError(MISBUILT_MESSAGE)
        rows: list[list[int]] = totals.reshape(-1, TOTALS).tolist()
        if all([stage.fitted(rows[-1], tally.tolist()) for stage in stages]):
            return rows


def parse_strings(lane: Lane, text: Array, offsets: Array, grammar: Grammar) -> Fields:
    """For a strings column with PADDING. The result is good until the lane's next batch."""
    grouping = Grouping(lane, text, offsets, [0, len(offsets) - 1], [len(text)])
    grouping.split()
    visible = grouping.without_escapes()
    parses = Parses(grouping, text, visible, grammar)
    _settled(grouping, parses, None)
    return Fields(lane, *parses.stored()[:2], lambda: (visible, offsets), grammar.strings)


def clean_strings(lane: Lane, text: Array, offsets: Array) -> tuple[Array, Array]:
    """A copy of a strings column without line ends, and with `?` for each NUL or byte that is not UTF-8."""
    count = len(offsets) - 1
    bounds = lane.zeros("clean offsets", count + 1)
    lane.launch(cleaning.measure_records, count, text, offsets, bounds[1:])
    lane.add_up(bounds)
    clean = lane.scratch("clean", int(bounds[-1]), np.uint8)
    lane.launch(cleaning.copy_records, count, text, offsets, bounds, clean)
    return clean, bounds


def _find_records(lane: Lane, text: Array, block_ends: list[int]) -> tuple[Array, Array, bool]:
    """The offsets, the records and LFs before each block as `count_blocks` packs them, and whether there is an ESC."""
    tiles = -(-block_ends[-1] // 64)
    planes, sums, tally = (
        lane.scratch("planes", 2 * tiles),
        lane.scratch("sums", tiles),
        lane.zeros("tally", TALLY),
    )
    lane.launch(records.count_ends, tiles, text, planes, sums, tally)
    lane.add_up(sums)
    counts, ends = (
        lane.zeros("block counts", len(block_ends) + 1),
        lane.xp.asarray(np.array(block_ends, np.int64)),
    )
    lane.launch(records.count_blocks, len(block_ends), planes, sums, ends, counts[1:])
    counts, tally = lane.download(counts, tally)
    count = int(counts[-1]) & records.LOW
    if count > lane.most_records and len(block_ends) > 1:
        raise TooManyRecords
    offsets = lane.scratch("offsets", count + 1 + 64)  # the last tile goes on into the padding
    lane.launch(records.place_ends, tiles, planes, sums, offsets)
    return offsets[: count + 1], counts, bool(tally[ESCAPES])


def _collected(
    group: Grouping, parses: Parses, words: _Words, totals: list[list[int]]
) -> tuple[list[Encoded], Array]:
    """Downloads the results, and cuts them into stretches."""
    word_starts = list(accumulate((2 * row[WORD_BYTES] for row in totals[:-1]), initial=0))
    stored, _, levels = parses.stored()
    firsts, varies, numbers, digits, odd, stored, levels, *of_words = group.lane.download(
        group.firsts, group.varies, group.numbers, group.digits[: totals[-1][layout.DIGITS_AT]],
        parses.odd[: totals[-1][layout.ODD_AT]], stored, levels, words.filters, words.set_hashes,
        *words.spelled(word_starts),
    )  # fmt: skip
    (filters, hashes, spelled, cursors, summary), stretches = of_words, []
    for n, ((low, high), (own, after)) in enumerate(
        zip(pairwise(group.bounds.tolist()), pairwise(totals), strict=True)
    ):
        start, size, first = low[FIRSTS], group.first_bytes[n], low[layout.RECORDS]
        streams = Streams(
            firsts[start : start + size].data,
            varies[start // 8 : (start + size + 7) // 8].data,
            numbers[low[layout.NUMBERS] : high[layout.NUMBERS]].data,
            digits[own[layout.DIGITS_AT] : after[layout.DIGITS_AT]].data,
            high[TEMPLATES] - low[TEMPLATES],
        )
        own_odd = odd[own[layout.ODD_AT] : after[layout.ODD_AT]] - np.int32(first)
        lists = [stored[own[kind] : after[kind]] for kind in (layout.PARSES_AT, layout.ODD_PARSES_AT)]
        stretches.append(
            Encoded(
                streams,
                b"".join([len(own_odd).to_bytes(4, "little"), own_odd, *lists]),
                levels[first : high[layout.RECORDS]].data,
                filters[low[FILTER] : high[FILTER]].data,
                spelled[word_starts[n] : cursors[2 * n]].data,
                spelled[cursors[2 * n + 1] : word_starts[n + 1]].data,
                hashes[low[TEMPLATES] : high[TEMPLATES]].data,
                (layout.END_OF_TIME - own[layout.EARLIEST], own[layout.LATEST]),
                own[layout.WORST],
            )
        )
    return stretches, summary


def scan(
    lane: Lane,
    text: Array,
    block_ends: list[int],
    first_blocks: list[int],
    sizes: list[int],
    grammar: Grammar,
    with_plain: bool = False,
) -> Scanned:
    """Runs every kernel on blocks that lie end to end in the lane's memory, each ending in a CR or LF.

    PADDING follows the last block. `first_blocks` are each stretch's first block, and last their count, and
    `sizes` the stretches' bytes of log text. `with_plain` asks for the stretches' plain words. Text whose
    records hardly share templates gets them anyway, since its word sets will be too many to list.
    Records with escapes are changed meanwhile, and put back.
    """
    assert len(text) >= block_ends[-1] + PADDING
    offsets, counts, has_escapes = _find_records(lane, text, block_ends)
    grouping = Grouping(lane, text, offsets, (counts[first_blocks] & records.LOW).tolist(), sizes)
    grouping.split()
    with_plain = with_plain or sum(grouping.first_bytes) > _UNTEMPLATED * sum(sizes)
    with grouping.escapes_set_aside() if has_escapes else contextlib.nullcontext(text) as raw:
        parses, words = Parses(grouping, raw, text, grammar), _Words(grouping, with_plain)
        stretches, summary = _collected(grouping, parses, words, _settled(grouping, parses, words))
    counts = counts[1:] - counts[:-1]
    return Scanned(
        stretches,
        (counts & records.LOW).tolist(),
        (counts >> 32).tolist(),
        summary,
        grouping.without_escapes if has_escapes else lambda: text,
        offsets,
        with_plain,
    )
