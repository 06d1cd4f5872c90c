"""How long a run took, and where it stalled, by its timestamps or by the clock of its progress bar."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logsearch.runs.run import RunData
from logsearch.runs.statements import StatementBatch
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column
from logsearch.tables.rows import Row, spelled

SLOWER = 3  # a stall takes this many times as long as is usual
LEAST = 20  # and this many seconds longer

_BARS = ("*it/s", "*s/it")
_ELAPSED = re.compile(rb"\d \[((?:\d{1,6}:)?\d\d:\d\d)<")
_WEIGHTS = (1, 10, 0, 60, 600, 0, *(3600 * 10**n for n in range(6)))  # of a clock's characters, from its end


class Ticks(NamedTuple):
    """When each step was first printed."""

    steps: Column
    seconds: Column
    files: Column  # their ids
    lines: Column

    @classmethod
    def of(cls, file: File, steps: Column, seconds: Column, lines: Column) -> "Ticks":
        return cls(steps, seconds, np.full(len(steps), file.id, np.int32), lines)._firsts()

    @classmethod
    def joined(cls, parts: Sequence["Ticks"]) -> "Ticks":
        return cls(
            *(np.concatenate([part[n] for part in parts] or [np.zeros(0)]) for n in range(4))
        )._firsts()

    def _firsts(self) -> "Ticks":
        new = np.diff(self.steps, prepend=-1) != 0
        return self if new.all() else Ticks(*(column[new] for column in self))


def _elapsed(batch: StatementBatch) -> Column:
    """The seconds on the clock of each statement's bar, or -1. A template says where its digits stand."""
    (firsts, which), texts = batch.templates, batch.texts()
    clocks = map(_ELAPSED.search, map(texts.__getitem__, firsts.tolist()))
    starts, ends = np.array([clock.span(1) if clock else (0, 0) for clock in clocks])[which].T
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    digits, lasts = np.frombuffer(b"".join(texts), np.uint8), sizes.cumsum() - sizes + ends - 1
    seconds = np.where(ends > 0, 0, -1)
    for back, weight in enumerate(_WEIGHTS[: (ends - starts).max()]):
        within = back < ends - starts
        seconds[within] += (digits[lasts[within] - back] & 15) * np.int64(weight)
    return seconds


def bar_ticks(data: RunData) -> Ticks:
    """The steps of the progress bar that ran longest."""
    bars: dict[tuple[str, int], list[Ticks]] = defaultdict(list)
    for whole in data.mentions(_BARS):
        for file, batch in whole.by_file():
            counts, totals, seconds = batch["bar"], batch["bar_total"], _elapsed(batch)
            totals = np.where((counts >= 0) & (seconds >= 0), totals, -1)
            for total in dict.fromkeys(totals[(totals >= 0) & (np.diff(totals, prepend=-1) != 0)].tolist()):
                own = totals == total
                bars[file.path, total].append(Ticks.of(file, counts[own], seconds[own], batch.lines[own]))
    return max(
        map(Ticks.joined, bars.values()), key=lambda ticks: ticks.seconds.max(), default=Ticks.joined([])
    )


def stamps(times: Column) -> list[int]:
    """The earliest and the latest, if there are any."""
    return [int(known.min()), int(known.max())] if len(known := times[times >= 0]) else []


def duration(times: Iterable[int], bar: Ticks) -> float | None:
    """Many trainers stamp only their first lines, and leave the time to a bar, which may start again each epoch."""
    steps, seconds, known = bar.steps.astype(np.int64), bar.seconds, sorted(times)
    again = (2 * steps[1:] < steps[:-1]) & (2 * seconds[1:] < seconds[:-1])
    by_bar = float(seconds[:-1][again].sum() + seconds[-1:].sum())
    return max((known[-1] - known[0]) / 1e6 if known else 0, by_bar) or None


def duration_of(data: RunData) -> float | None:
    times = [time for each in data.stretches if each.has("minute") for time in stamps(each.field("time"))]
    return duration(times, bar_ticks(data))


def _global_step(data: RunData, ticks: Ticks, at: int) -> int:
    """That of a tick. A bar's own count may start again in each epoch, even within one line."""
    count, _, file, line = (column[at].item() for column in ticks)
    earlier = int(((ticks.steps == count) & (ticks.files == file) & (ticks.lines == line))[:at].sum())
    said = data.lines(data.file_with_id[file]).read(line, line)
    steps = list(dict.fromkeys(each.field("step") or 0 for each in said if each.says("bar") == count))
    return int(max([count, *steps[earlier : earlier + 1]]))


def place_in(data: RunData, file: File, line: int) -> Row:
    return {"file": spelled(file.path), "line": line, "version": data.reader.version_of(file)}


def stalls(data: RunData, ticks: Ticks) -> Iterator[Row]:
    """The stretches between two printed steps that took far longer than the median step would."""
    steps, seconds = np.diff(ticks.steps), np.diff(ticks.seconds)
    if (onward := (steps > 0) & (seconds >= 0)).sum() < 5:
        return
    usual = np.median(seconds[onward] / steps[onward]) * steps
    for at in np.flatnonzero(onward & (seconds >= np.maximum(SLOWER * usual, usual + LEAST))).tolist():
        step = _global_step(data, ticks, at + 1)
        file = ticks.files[at + 1].item()
        line = ticks.lines[at + 1].item()
        took = {"step": step, "seconds": float(seconds[at]), "usual": float(usual[at])}
        yield took | place_in(data, data.file_with_id[file], line)
