"""Which points of one series are spikes. `docs/data.md` states the rule."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from logsearch.tables.arrow_columns import Column

FEWEST = 12  # points, below which a series has no usual course
SPREADS = 8
LEAST_CHANGE = 0.25
_SHORT, _LONG = 5, 21  # points before: the first follows a steep fall, and the second outlasts a spike
_WINDOW, _STRIDE = 100, 20  # points whose noise is measured, and how often
_DIGIT_STEPS = 3  # a change of so many units of the last printed digit may be mostly rounding
_AT_ONCE = 1 << 15  # windows


def _medians_before(values: Column, count: int) -> Column:
    """For each point from the `count`-th on."""
    windows = sliding_window_view(values[:-1], count)
    parts = (windows[at : at + _AT_ONCE] for at in range(0, len(windows), _AT_ONCE))
    return np.concatenate([np.sort(part)[:, count // 2].copy() for part in parts])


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
    return next((10.0**-n for n in range(7) if np.array_equal(values.round(n), values)), 0.0)


def jumps(values: Column, falls: bool) -> tuple[Column, Column]:
    """The places of the finite points that rise, or with `falls` also fall, and the usual value at each."""
    places = np.flatnonzero(
        np.isfinite(values) & (falls | (values != 0))
    )  # a skipped step prints a loss of 0
    ratios = (values[places] > 0).all()
    found = np.full(len(values), np.nan)
    if len(places) >= FEWEST:
        own = values[places]
        with np.errstate(all="ignore"):
            for sign in (1, -1)[: 1 + falls]:
                scaled = sign * (np.log(own) if ratios else own)
                usual = _usual(scaled)
                rises = scaled[_SHORT:] - usual
                far = np.flatnonzero(rises > _limits(rises))
                usual = np.exp(sign * usual[far]) if ratios else sign * usual[far]
                change = np.abs(own[_SHORT:][far] - usual)
                rounding = (_DIGIT_STEPS + 0.5) * _last_digit(own) if len(far) else 0
                clear = (change >= LEAST_CHANGE * np.abs(usual)) & (change > rounding)
                found[places[_SHORT:][far[clear]]] = usual[clear]
    places = np.flatnonzero(~np.isnan(found))
    return places, found[places]
