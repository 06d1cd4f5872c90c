"""The kernels that read a tile of `text/repeats.py`'s list, once the first records have said what to look for."""

from __future__ import annotations

from logsearch.kernels.parse.parsing import mark_odd
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, kernel
from logsearch.kernels.text.distinct import read_spots
from logsearch.kernels.text.repeats import prefetch_repeats, run_at
from logsearch.kernels.text.templates import as_written, split_digits


@kernel
def check_guards(
    i: int, tile: int, count: int, repeats: Longs, which: Ints, sums: Longs, templates: Ints, visible: Bytes,
    cells: Ints, guards: Longs, odd_sums: Longs, totals: Longs,
) -> None:  # fmt: skip
    """Only finds the odd records, for text that is parsed and not stored."""
    place, stop = i * tile, min((i + 1) * tile, count)
    while place < stop:
        run = run_at(place, stop, repeats, which, sums)
        prefetch_repeats(run, tile, count, visible)
        mark_odd(run, visible, templates, cells, guards, odd_sums, totals)
        place = run[3]


@kernel
def read_repeats(
    i: int, tile: int, count: int, repeats: Longs, which: Ints, sums: Longs, templates: Ints, visible: Bytes,
    cells: Ints, guards: Longs, odd_sums: Longs, totals: Longs, raw: Bytes, varies: Bytes, digits: Bytes,
    bounds: Longs, table: Longs, filters: Longs, spots: Longs, counts: Longs, tally: Longs,
) -> None:  # fmt: skip
    """Splits out the repeats' digits, checks their guards and adds their words.

    It is one kernel, since fetching their text from memory costs as much as any of the three steps.
    """
    place, stop = i * tile, min((i + 1) * tile, count)
    while place < stop:
        run = run_at(place, stop, repeats, which, sums)
        prefetch_repeats(run, tile, count, visible)
        split_digits(
            run, sums[run[0]], as_written(run[0], templates, raw, visible), templates, varies, digits
        )
        mark_odd(run, visible, templates, cells, guards, odd_sums, totals)
        read_spots(run, visible, bounds, templates, table, filters, spots, counts, totals, tally)
        place = run[3]
