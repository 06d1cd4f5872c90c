"""How long a run took, and where it stalled, by its timestamps or by the clock of its progress bar."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from logsearch.runs.statements import find
from logsearch.search.query import Query
from logsearch.store.catalog import Run, Snapshot

SLOWER = 3  # a stall takes this many times as long as is usual
LEAST = 20  # and this many seconds longer

_BARS = Query(["*it/s", "*s/it"])
_ELAPSED = re.compile(r"\d \[(?:(\d{1,6}):)?(\d\d):(\d\d)<")


class Tick(NamedTuple):
    """When a step was first printed."""

    step: int
    seconds: float
    file: str
    line: int


def bar_ticks(snapshot: Snapshot, run: Run) -> list[Tick]:
    """The steps of the progress bar that ran longest."""
    bars: dict[tuple[str, int], list[Tick]] = defaultdict(list)
    for hit in find(snapshot, _BARS, [run]):
        count, total = hit.says("bar", "bar_total")
        if min(count, total) >= 0 and (clock := _ELAPSED.search(hit.text)):
            ticks = bars[hit.file, total]
            if not ticks or ticks[-1].step != count:
                seconds = 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + int(clock[3])
                ticks.append(Tick(count, seconds, hit.file, hit.line))
    return max(bars.values(), key=lambda ticks: max(tick.seconds for tick in ticks), default=[])


def bar_seconds(ticks: list[Tick]) -> float:
    """The time on a bar's clock, with that of each earlier epoch for which it started again."""
    earlier = sum(a.seconds for a, b in pairwise(ticks) if 2 * b.step < a.step and 2 * b.seconds < a.seconds)
    return earlier + ticks[-1].seconds if ticks else 0


def stalls(ticks: list[Tick]) -> Iterator[dict[str, Any]]:
    """The stretches between two printed steps that took far longer than the median step would."""
    stretches = [(a, b) for a, b in pairwise(ticks) if b.step > a.step and b.seconds >= a.seconds]
    if len(stretches) < 5:
        return
    per_step = median((b.seconds - a.seconds) / (b.step - a.step) for a, b in stretches)
    for a, b in stretches:
        seconds, usual = b.seconds - a.seconds, per_step * (b.step - a.step)
        if seconds >= max(SLOWER * usual, usual + LEAST):
            yield {"step": b.step, "seconds": seconds, "usual": usual, "file": b.file, "line": b.line}
