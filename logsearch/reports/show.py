"""The row of `logsearch show`, which sums a run up."""

import numpy as np

from logsearch.columns import BLANK
from logsearch.reports.kept import OF_LAST_ATTEMPT, WHY
from logsearch.reports.outlines import Outlines
from logsearch.reports.pace import bar_ticks, duration, stalls, stamps
from logsearch.reports.patterns.report import patterns
from logsearch.runs.facts.keeping import fact_of
from logsearch.runs.rows import Row
from logsearch.runs.run_data import RunData
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run, Snapshot

_WARNINGS = 3


def summary_of(snapshot: Snapshot, run: Run) -> list[Row]:
    data, attempts = RunData.of(snapshot, run), fact_of(snapshot, run, WHY.fact)
    outlines, times = Outlines(data), []
    seen: dict[str, set[int]] = {"host": set(), "rank": set()}
    for stretch in data.stretches():
        outlines.tally(stretch)
        times += stamps(data.field(stretch, "time"))
        for name, known in seen.items():
            values = data.field(stretch, name)
            known.update(np.unique(values[(values >= 0) & (stretch["flags"] & BLANK == 0)]).tolist())
    (metrics, stamped), bar = outlines.finish(), bar_ticks(snapshot, run)
    warned = patterns(snapshot, [run], filters=Filters(level="warning"))[:_WARNINGS]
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
        "warnings": [{name: each[name] for name in ("pattern", "count", "file", "line")} for each in warned],
    }
    return [row]
