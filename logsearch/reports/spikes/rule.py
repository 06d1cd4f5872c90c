"""Which points of one series are spikes. `docs/data.md` states the rule."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from logsearch.cores import usable_cores
from logsearch.tables.arrow_columns import Column
from logsearch.tables.distinct import last_rows

FEWEST = 12  # points, below which a series has no usual course
SPREADS = 8
LEAST_CHANGE = 0.25
_SHORT, _LONG = 5, 21  # points before: the first follows a steep fall, and the second outlasts a spike
_WINDOW, _STRIDE = 100, 20  # points whose noise is measured, and how often
_DIGIT_STEPS = 3  # a change of so many units of the last printed digit may be mostly rounding
_AT_ONCE = 2000 * _STRIDE  # points, so that their windows stay in the processor's cache
_LEAD = 8 * _STRIDE  # points before them on which their usual values and their limits depend


def _medians_before(values: Column, count: int) -> Column:
    """For each point from the `count`-th on. Two neighbours share all their window but one value, and so one sort."""
    half, padded = count // 2, np.append(values[:-1], values[-2])
    shared = np.sort(sliding_window_view(padded[1:-1], count - 1)[::2])
    medians = np.empty(2 * len(shared))
    for parity, own in enumerate((padded[::2], padded[count::2])):
        medians[parity::2] = np.clip(own[: len(shared)], shared[:, half - 1], shared[:, half])
    return medians[: len(values) - count]


def _usual(values: Column) -> Column:
    """For each point from the `_SHORT`-th on."""
    usual = _medians_before(values, _SHORT)
    if len(values) > _LONG:
        usual[_LONG - _SHORT :] = np.minimum(usual[_LONG - _SHORT :], _medians_before(values, _LONG))
    return usual


def _limits(rises: Column) -> Column:
    """How far each point may rise. Only the upper side counts as noise, since a falling curve is no noise."""
    size = min(_WINDOW, len(rises))
    windows = np.sort(sliding_window_view(rises, size)[::_STRIDE])
    middle, high = windows[:, (size - 1) // 2], windows[:, round(0.84 * (size - 1))]
    limits = np.maximum(middle, 0) + SPREADS * (1 + 10 / size) * (high - middle)
    own: Column = limits[np.maximum(np.arange(len(rises)) - size, 0) // _STRIDE]
    return own


def _last_digit(values: Column) -> float:
    """What a unit of the last printed digit is worth, or 0 if there are many."""
    parts = np.split(values, range(_AT_ONCE, len(values), _AT_ONCE))
    return next(
        (10.0**-n for n in range(7) if all(np.array_equal(part.round(n), part) for part in parts)), 0.0
    )


def _far(values: Column, ratios: bool, sign: int, start: int) -> tuple[Column, Column]:
    """The places of those of the next `_AT_ONCE` values that go beyond their limit, and the usual value at each."""
    first = max(start - _LEAD, 0)
    own = values[first : start + _AT_ONCE]
    with np.errstate(all="ignore"):
        scaled = sign * (np.log(own) if ratios else own)
        usual = _usual(scaled)
        rises = scaled[_SHORT:] - usual
        far = np.flatnonzero(rises > _limits(rises))
        far = far[far + first + _SHORT >= start]
        return far + first + _SHORT, np.exp(sign * usual[far]) if ratios else sign * usual[far]


def jumps(values: Column, falls: bool) -> tuple[Column, Column]:
    """The places of the finite points that rise, or with `falls` also fall, and the usual value at each."""
    known = np.isfinite(values) & (falls | (values != 0))  # a skipped step prints a loss of 0
    if len(own := values if known.all() else values[known]) < FEWEST:
        return np.zeros(0, np.int64), np.zeros(0)
    work, signs = partial(_far, own, bool(own.min() > 0)), (1, -1)[: 1 + falls]
    tasks = zip(*product(signs, range(0, len(own), _AT_ONCE)), strict=True)
    if len(own) <= _AT_ONCE:
        found = list(map(work, *tasks))
    else:
        with ThreadPoolExecutor(usable_cores()) as pool:
            found = list(pool.map(work, *tasks))
    far, usual = map(np.concatenate, zip(*found, strict=True))
    with np.errstate(all="ignore"):
        change = np.abs(own[far] - usual)
        clear = np.flatnonzero(change >= LEAST_CHANGE * np.abs(usual))
        clear = clear[change[clear] > (_DIGIT_STEPS + 0.5) * _last_digit(own)] if len(clear) else clear
    clear = clear[last_rows(far[clear])]
    clear = clear[np.argsort(far[clear])]
    return far[clear] if own is values else np.flatnonzero(known)[far[clear]], usual[clear]
