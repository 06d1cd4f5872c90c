"""Picks the best few runs out of a panel that has too many to tell apart."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from logsearch.reports.plot.curves import Curve, Panel
from logsearch.vocabulary import LOSS

MOST_RUNS = 24
BEST = 5
_MORE_IS_BETTER = re.compile(
    rf"(?i)^(?!.*(?:{LOSS}|err|time)).*(?:acc|reward|score|bleu|rouge|f1|auc|recall|precision|iou|psnr|ssim|top.?[15]"
    r"|\bm?ap\b|flop|mfu|throughput|per_sec|/s\b|\b[twq]ps\b|speed|bar_rate|bw\b|bandwidth)"
)
_IN_FRAME = 90  # percent of the other curves, so that one that diverged does not flatten all


class Picked(NamedTuple):
    named: list[Curve]
    others: list[Curve]  # with NaN where they leave the frame
    remark: str  # on the others


def _extremes(curves: list[Curve]) -> np.ndarray:
    drawn = (curve.y[~np.isnan(curve.y)] for curve in curves)
    return np.array([(y.min(), y.max()) for y in drawn if len(y)]).reshape(-1, 2)


def picked(panel: Panel) -> Picked:
    """The best end lowest, or for the like of an accuracy highest. A constant goes after them, and last a NaN.

    Each run keeps its most varied curve, since in a pipeline only one stage knows the loss.
    """
    by_run = defaultdict(list)
    for curve in panel.curves:
        by_run[curve.run].append(curve)
    if len(by_run) <= MOST_RUNS:
        return Picked(panel.curves, [], "")
    sign = -1 if _MORE_IS_BETTER.search(panel.title) else 1

    def rank(curve: Curve) -> tuple[int, float]:
        if np.isnan(last := curve.y[-1]):
            return 2, 0
        return int(len(curve.raw) > 1 and (curve.raw == curve.raw[-1]).all()), sign * last

    curves = sorted(
        (max(own, key=lambda curve: len(np.unique(curve.raw))) for own in by_run.values()), key=rank
    )
    named, others = curves[:BEST], curves[BEST:]
    remark = f"{len(others):,} others; the {len(named)} named end {'lowest' if sign > 0 else 'highest'}"
    if len(own := _extremes(named)) and len(rest := _extremes(others)):
        low = min(own.min(), np.percentile(rest[:, 0], 100 - _IN_FRAME))
        high = max(own.max(), np.percentile(rest[:, 1], _IN_FRAME))
        low, high = 2 * low - high, 2 * high - low
        if outside := int(((rest[:, 0] < low) | (rest[:, 1] > high)).sum()):
            others = [
                each._replace(y=np.where((each.y < low) | (each.y > high), np.nan, each.y)) for each in others
            ]
            remark += f"; {outside:,} off the scale"
    return Picked(named, others, remark)
