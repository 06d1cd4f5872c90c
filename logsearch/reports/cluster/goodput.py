"""The rows of `logsearch goodput`: what failures cost each chain."""

from itertools import pairwise

from logsearch.reports.cluster.chains import Chain, Link
from logsearch.tables.rows import Columns, Row

COLUMNS: Columns = {"chain": str, "runs": [str], "attempts": int, "failures": int, "gpu_hours": float}
COLUMNS |= {"lost_gpu_hours": float, "redone_steps": int, "goodput": float, "file": str, "line": int}
_HOUR = 3600e6


def _lost_from(link: Link, step: int) -> float | None:
    """When it was at a step, going by the pace between its first and its last."""
    if step <= link.resumed or link.first_step is None or link.last_step is None:
        return link.start
    first, last = link.step_times
    if first is None or last is None:
        return None
    share = (step - link.first_step) / ((link.last_step - link.first_step) or 1)
    return min(max(first + share * (last - first), link.start or 0), link.end or last)


def _gpu_hours(link: Link, since: float | None) -> float | None:
    return None if not (link.gpus and link.end and since) else link.gpus * max(link.end - since, 0) / _HOUR


def _total(values: list[float | None]) -> float | None:
    return None if None in values else round(sum(filter(None, values)), 4)


def goodput_of(chain: Chain) -> Row:
    links = chain.links
    spent = _total([_gpu_hours(link, link.start) for link in links])
    lost = _total(
        [_gpu_hours(link, _lost_from(link, cut)) for link, cut in chain.kept_steps() if cut is not None]
    )
    return {
        "chain": chain.name,
        "runs": chain.runs,
        "attempts": len(links),
        "failures": sum(link.failed for link in links),
        "gpu_hours": spent,
        "lost_gpu_hours": lost,
        "redone_steps": sum(max(link.reached - later.resumed, 0) for link, later in pairwise(links)),
        "goodput": round(1 - lost / spent, 4) if spent and lost is not None else None,
        "file": links[-1].file,
        "line": links[-1].line,
    }


def goodput_summary(chain: Chain) -> tuple[Row, list[int]]:
    """Its row, and when each of its attempts ended."""
    return goodput_of(chain), [link.end or link.order for link in chain.links]
