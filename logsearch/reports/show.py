"""The row of `logsearch show`, which sums a run up."""

import math

from logsearch.columns import BLANK
from logsearch.reports.kept import OF_LAST_ATTEMPT, SHOW, WHY
from logsearch.reports.outlines import Outlines
from logsearch.reports.pace import bar_ticks, duration, stalls, stamps
from logsearch.reports.patterns.report import patterns
from logsearch.reports.spikes.report import Spikes
from logsearch.runs.facts.keeping import fact_of
from logsearch.runs.found import numbered
from logsearch.runs.points import points_of
from logsearch.runs.rows import Row
from logsearch.runs.run_data import RunData
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run, Snapshot

_WARNINGS = _SPIKES = 3


def _gravity(episode: Row) -> float:
    """What is not finite goes first, and then the greatest ratio."""
    usual = episode["usual"]
    return math.inf if usual is None else float(abs(episode["value"] - usual) / (abs(usual) or 1))


def summary_of(snapshot: Snapshot, run: Run) -> list[Row]:
    data = RunData.of(snapshot, run)
    outlines, spikes, times = Outlines(data), Spikes(data, [], Filters()), []
    seen: dict[str, set[int]] = {"host": set(), "rank": set()}
    for stretch in data.stretches():
        found = points_of(data, stretch, [])
        outlines.tally(stretch, found)
        spikes.take(stretch, found)
        times += stamps(data.field(stretch, "time"))
        spoken = stretch["flags"] & BLANK == 0
        for name, known in seen.items():
            values = data.field(stretch, name)
            known.update(numbered(values[spoken & (values >= 0)])[0].tolist())
    (metrics, stamped), bar = outlines.finish(), bar_ticks(snapshot, run)
    warned = patterns(snapshot, [run], filters=Filters(level="warning"))[:_WARNINGS]
    episodes = sorted(spikes.episodes(), key=_gravity, reverse=True)
    attempts = fact_of(snapshot, run, WHY.fact)  # last, since its steps then need no pass of their own
    last = attempts[-1] if attempts else {}
    row = {
        "attempts": len(attempts),
        **{name: last[name] for name in OF_LAST_ATTEMPT if name in last},
        "files": len(data.files),
        "lines": sum(file.lines for file in data.files),
        "bytes": sum(file.size for file in data.files),
        "start": min(times, default=None),
        "seconds": duration(times, bar),
        "hosts": sorted(data.strings[number] for number in seen["host"]),
        "ranks": sorted(seen["rank"]),
        "last_step": outlines.last_step if outlines.last_step >= 0 else None,
        "metrics": metrics,
        "stalls": list(stalls(data, max(stamped, bar, key=lambda ticks: len(ticks.steps)))),
        "spike_count": len(episodes),
        "spikes": [{name: each[name] for name in SHOW.columns["spikes"][0]} for each in episodes[:_SPIKES]],
        "warnings": [{name: each[name] for name in ("pattern", "count", "file", "line")} for each in warned],
    }
    return [row]
