"""Lists a run's named phases with their durations: pipeline stages and MLPerf's intervals."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from logsearch.runs.events.roles import HEAD
from logsearch.runs.run import RunData
from logsearch.runs.statements import Statement
from logsearch.runs.tools import mlperf
from logsearch.store.catalog import File
from logsearch.tables.rows import Row, spelled

_BEGINS = ("running", "starting", "entering", "beginning")
_ENDS = ("completed", "finished", "done", "took", "failed")
_QUERIES = [f"{noun} {verb}" for noun in ("stage", "phase") for verb in (*_BEGINS, "started", *_ENDS)]
_NAME = r"(?:stage|phase):? ['\"]?(?P<name>\w[\w./-]{0,100}?)['\"]?"
_STARTS = [
    re.compile(rf"(?i)\b(?:{'|'.join(_BEGINS)}) (?:pipeline )?{_NAME}[ .:=*-]*$"),
    re.compile(rf"(?i)\b{_NAME} started[ .=*-]*$"),
]
_AMOUNT = (
    r"(\d[\d,]{0,15}(?:\.\d+)?(?:e-\d{1,3})?) ?(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)(?![a-z])"
)
_DURATION = rf"(?:(?: in| after)? (?P<time>\d{{1,6}}(?::\d\d){{1,2}}(?:\.\d+)?|(?:{_AMOUNT} ?)+)"
_STOPS = [
    re.compile(
        rf"(?i)\b{_NAME} (?P<verb>{'|'.join(_ENDS)})(?: successfully)?{_DURATION}|[ .!=*-]*$|: | with | in \d)"
    ),
    re.compile(rf"(?i)\b(?P<verb>completed|finished) (?:pipeline )?{_NAME}{_DURATION}|[ .!=*-]*$)"),
]
_UNITS = {"s": 1, "m": 60, "h": 3600}


class _Edge(NamedTuple):
    """A record that starts or ends a stage."""

    name: str
    status: str | None  # None at a start
    time: float | None
    seconds: float | None = None  # as the record states it
    counter: str | None = None  # which of several like-named intervals it is


@dataclass
class _Stage:
    start: _Edge
    file: File
    line: int
    status: str = "unfinished"
    seconds: float | None = None
    end_line: int | None = None


def _seconds(time: str) -> float:
    """Of a duration such as `1h 2m 3s`, `1,234.5 s` or `0:01:05`."""
    if ":" in time:
        return sum(float(part) * 60.0**at for at, part in enumerate(reversed(time.split(":"))))
    return sum(
        float(amount.replace(",", "")) * (0.001 if unit == "ms" else _UNITS[unit[0]])
        for amount, unit in re.findall(_AMOUNT, time.lower())
    )


def _edges(statement: Statement) -> Iterator[_Edge]:
    text = statement.own
    if mlperf.MARK in text:
        yield from (
            _Edge(name, status, time, None, counter)
            for name, status, time, counter in mlperf.interval_edges(text)
        )
        return
    text = text[:HEAD]
    for pattern in _STARTS:
        if found := pattern.search(text):
            yield _Edge(found["name"], None, statement.clock)
    for pattern in _STOPS:
        if found := pattern.search(text):
            status = "failed" if found["verb"].lower() == "failed" else "completed"
            yield _Edge(
                found["name"], status, statement.clock, _seconds(found["time"]) if found["time"] else None
            )
            return


class _Timeline:
    """Pairs the starts and ends of one attempt, each of which many ranks may print."""

    def __init__(self) -> None:
        self.stages: list[_Stage] = []
        self._open: dict[str, dict[str | None, _Stage]] = defaultdict(dict)
        self._last: dict[tuple[str, str | None, bool], _Edge] = {}

    def _is_echo(self, edge: _Edge, of_mlperf: bool) -> bool:
        key = (edge.name, edge.counter, edge.status is None)
        earlier = self._last.get(key)
        self._last[key] = edge
        if earlier and of_mlperf and edge.name in mlperf.ONCE:
            return True
        if edge.status is None and edge.counter in self._open[edge.name]:
            return True
        if not earlier or edge.time is None or earlier.time is None:
            return bool(earlier and edge.status and not self._open[edge.name])
        if edge.status is None:  # a slow rank's start may be written after a quick rank's end
            end = self._last.get((edge.name, edge.counter, False))
            return edge.counter is not None and end is not None and edge.time <= (end.time or 0)
        return (
            edge.counter is not None
            and edge.counter not in self._open[edge.name]
            or not self._open[edge.name]
        )

    def add(self, edge: _Edge, file: File, line: int, of_mlperf: bool) -> None:
        if self._is_echo(edge, of_mlperf):
            return
        waiting = self._open[edge.name]
        if edge.status is None:
            waiting[edge.counter] = _Stage(edge, file, line)
            self.stages.append(waiting[edge.counter])
            return
        if waiting:  # counters of samples or steps move on between a start and its end
            stage = waiting.pop(edge.counter, None) or waiting.popitem()[1]
            start, end = stage.start.time, edge.time
            stage.seconds = (
                round(end - start, 3) if start is not None and end is not None and start <= end else None
            )
        elif edge.seconds is not None:
            self.stages.append(stage := _Stage(edge, file, line))
        else:
            return
        stage.status, stage.end_line = edge.status, line
        stage.seconds = stage.seconds if edge.seconds is None else edge.seconds


def stages_of(data: RunData) -> list[Row]:
    """A row per stage, in the order they began within each attempt."""
    timelines: dict[int, _Timeline] = defaultdict(_Timeline)
    for said in chain.from_iterable(data.mentions([*_QUERIES, *mlperf.INTERVAL_QUERIES])):
        for edge in _edges(said):
            timeline = timelines[data.attempt_at(said.file, said.line)]
            timeline.add(edge, said.file, said.line, mlperf.MARK in said.text)
    return [
        {"attempt": attempt, "name": it.start.name, "seconds": it.seconds, "status": it.status}
        | {"file": spelled(it.file.path), "line": it.line, "end_line": it.end_line}
        for attempt, timeline in sorted(timelines.items())
        for it in timeline.stages
    ]
