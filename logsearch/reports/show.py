"""The row of `logsearch show`, which sums a run up."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from logsearch.columns import BLANK, YEARLESS
from logsearch.reports.definitions import SHOW, WHY
from logsearch.reports.outlines import Outlines
from logsearch.reports.pace import Ticks, bar_ticks, duration, place_in, stalls, stamps
from logsearch.reports.patterns.counting import counted_by_file
from logsearch.reports.spikes.report import Spikes
from logsearch.runs.cache.facts import PROCESSES, STATED_HOSTS, Fact
from logsearch.runs.metrics.pairs import numbered
from logsearch.runs.metrics.points import RunPoints
from logsearch.runs.run import RunData
from logsearch.runs.spans import Span, over_spans
from logsearch.search.filters import Filters
from logsearch.tables.rows import Row

_WARNINGS = _SPIKES = 3
_PRESENCE = Fact("reports.show:presence_in")


class Presence(NamedTuple):
    """When some records were printed, and by whom."""

    times: list[int]  # the earliest and the latest stamp with a year
    yearless: bool  # whether any other has none, so that its time depends on more than these records
    hosts: list[str]
    ranks: list[int]


def presence_in(data: RunData, span: Span) -> Presence:
    times, yearless, seen = [], False, {"host": set[int](), "rank": set[int]()}
    for stretch, rows in span.rows():
        if stretch.has("minute"):
            yearless |= bool((stretch["minute"][rows] <= YEARLESS).any())
            times += [] if yearless else stamps(stretch.field("time")[rows])
        spoken = stretch["flags"][rows] & BLANK == 0
        for name, known in seen.items():
            values = stretch.field(name)[rows]
            known.update(numbered(values[spoken & (values >= 0)])[0].tolist())
    hosts = [data.fields.strings[number] for number in seen["host"]]
    return Presence(stamps(np.array(times)), yearless, hosts, list(seen["rank"]))


def _commonest_warnings(data: RunData) -> list[Row]:
    scan = data.reader.stretches.scan_for_warnings()
    shapes = (
        {"pattern": shape, "count": count, **place_in(data, file, line)}
        for file, own in counted_by_file(data.found_by(scan))
        for shape, line, count, _ in own
    )
    return sorted(shapes, key=itemgetter("count"), reverse=True)[:_WARNINGS]


def _gravity(episode: Row) -> float:
    """What is not finite goes first, and then the greatest ratio."""
    usual = episode["usual"]
    return math.inf if usual is None else float(abs(episode["value"] - usual) / (abs(usual) or 1))


def summary_of(data: RunData) -> list[Row]:
    attempts = data.fact(WHY.fact)
    outlines, spikes = Outlines(), Spikes(data.run.name, [], Filters())
    points = RunPoints(data, [], ("step", "rank", "file", "line", "time"))
    for file, table in points:
        outlines.tally(table)
        spikes.take(table, data.file_places[file.id])
    episodes = sorted(spikes.episodes(), key=_gravity, reverse=True)
    del spikes
    for each in episodes[:_SPIKES]:
        each["version"] = data.reader.version_of(data.files[each["file_place"]])
    (metrics, stamped), bar = outlines.finish(points), bar_ticks(data)
    del points
    stamped_steps = Ticks.joined(stamped)
    del stamped
    spans, times = over_spans(data, _PRESENCE, Presence, [PROCESSES, STATED_HOSTS]), []
    for span, own in spans:
        times += (
            [time for each, rows in span.rows() for time in stamps(each.field("time")[rows])]
            if own.yearless
            else own.times
        )
    row = {
        "attempts": len(attempts) * data.is_job,
        "suspects": [],
        "suspect_hosts": [],
        "files": len(data.files),
        "lines": sum(file.lines for file in data.files),
        "bytes": sum(file.size for file in data.files),
        "start": min(times, default=None),
        "seconds": duration(times, bar),
        "hosts": sorted({host for _, own in spans for host in own.hosts}),
        "ranks": sorted({rank for _, own in spans for rank in own.ranks}),
        "last_step": outlines.last_step if outlines.last_step >= 0 else None,
        "metrics": metrics,
        "stalls": list(stalls(data, max(stamped_steps, bar, key=lambda ticks: len(ticks.steps)))),
        "spike_count": len(episodes),
        "spikes": [{name: each[name] for name in SHOW.columns["spikes"][0]} for each in episodes[:_SPIKES]],
        "warnings": _commonest_warnings(data),
    }
    return [row]
