"""A batch's *repeats*: the records that are not the first of their template, listed template by template.

All repeats of a template need the same steps at the same places. So a kernel takes a *tile* of the list, and does one
step for all of a template's repeats there before the next. The CPU's branches are then predictable. A GPU thread's
tile is one repeat, and its neighbours in the warp mostly have the same template.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import item, prefetch
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, shared, together
from logsearch.kernels.text.records import LOW

Run = tuple[int, Longs, int, int]
"""One template's repeats within a tile: (the template, the list, their first place, their end)"""


@shared
def list_repeat(repeats: Longs, place: int, record: int, start: int) -> None:
    """`start` is its offset in the text, which is below 4 GiB."""
    repeats[np.uint64(place)] = record << 32 | start


@shared
def repeat_record(repeats: Longs, place: int) -> int:
    return repeats[np.uint64(place)] >> 32  # type: ignore[no-any-return]


@shared
def repeat_start(repeats: Longs, place: int) -> int:
    """Its offset in the text."""
    return repeats[np.uint64(place)] & LOW  # type: ignore[no-any-return]


@shared
def run_at(place: int, stop: int, repeats: Longs, which: Ints, sums: Longs) -> Run:
    """The run from this place on, in a tile that ends at `stop`. `sums` has where each template's repeats start."""
    template = item(which, repeat_record(repeats, place))
    return template, repeats, place, together(place, min(sums[template + 1], stop))


@shared
def prefetch_repeats(run: Run, tile: int, count: int, text: Bytes) -> None:
    """For the CPU: the starts of the records that are a tile ahead of these."""
    _, repeats, low, high = run
    for place in range(low + tile, min(high + tile, count)):
        for line in range(3):
            prefetch(text, repeat_start(repeats, place) + 64 * line)
