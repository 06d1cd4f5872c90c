"""The reports that are facts of one run each: their columns, and their rows as they were kept.

A question that has been asked before ends here, so this loads neither the rules nor NumPy.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from logsearch.runs.cache.facts import (
    ALL_STEPS,
    ATTEMPTS,
    PROCESSES,
    RANK_COUNTS,
    SERIES,
    SETTINGS,
    STATED_HOSTS,
    Fact,
)
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import Run
from logsearch.tables.rows import Columns, Row, time_at

_PLACE: Columns = {"file": str, "line": int}
_LINK: Columns = {**_PLACE, "version": int}


class Report(NamedTuple):
    """Its fact is a list of rows without their `run`, with times in microseconds."""

    fact: Fact
    columns: Columns
    unlisted: tuple[str, ...] = ()  # keys of its rows that are no columns, but that callers read

    def finished(self, kept: Iterable[Row]) -> Iterator[Row]:
        """Kept rows, with every column, with no key that only the joins need, and with times as `datetime`."""
        times = [name for name, kind in self.columns.items() if kind is datetime]
        empty = dict.fromkeys([*self.columns, *self.unlisted])
        for known in kept:
            row = empty | known
            while len(row) > len(empty):  # the other keys come last
                row.popitem()
            for name in times:
                row[name] = time_at(row[name])
            yield row

    def rows(self, reader: IndexReader, runs: Sequence[Run]) -> Iterator[Row]:
        return self.finished(
            row | {"run": run.name} for run, kept in reader.facts(runs, self.fact) for row in kept
        )


_VERDICT: Columns = {"outcome": str, "cause": str, **_PLACE, "text": str, "rank": int, "host": str}
_SUSPECTS: Columns = {"suspects": [int], "suspect_hosts": [str]}
OF_LAST_ATTEMPT = (*_VERDICT, *_SUSPECTS, "message")

WHY = Report(
    Fact("why.report:verdicts_of", effort=6),
    {"run": str, "attempt": int, "first_line": int, **_VERDICT, "ranks": [int], **_SUSPECTS}
    | {"traceback": [str], "message": str, "blamed_hosts": [str], "time": datetime, "rule": str}
    | {
        "job_id": str,
        "user": str,
        "start_time": datetime,
        "end_time": datetime,
        "first_step": int,
        "last_step": int,
    }
    | {"gpus": int, "hosts": [str], "chain": str, "points_at": str, "evidence": [{**_PLACE, "text": str}]},
)
RANKS = Report(
    Fact("reports.ranks:ranks_of", effort=6),
    {"run": str, "attempt": int, "rank": int, "host": str, "last_step": int, "last_collective": int}
    | {"last_time": datetime, "suspect": bool, **_PLACE, "text": str},
    ("words",),
)
STRAGGLERS = Report(
    Fact("reports.stragglers:stragglers_of"),
    {"run": str, "attempt": int, "name": str, "rank": int, "host": str, "median": float, "unit": str}
    | {"ratio": float, "points": int, **_PLACE},
    ("slow",),
)
NCCL = Report(
    Fact("reports.nccl:communicators_of", effort=3),
    {"run": str, "attempt": int, "comm": str, "parent": str, "version": str, "nranks": int}
    | dict.fromkeys(("complete", "missing", "absent", "unlogged", "global_ranks"), [int])
    | {
        "hosts": [str],
        "channels": int,
        "transports": (str, int),
        "sockets": bool,
        "rings": [[int]],
        **_PLACE,
    },
)
STAGES = Report(
    Fact("reports.stages:stages_of", effort=3),
    {"run": str, "attempt": int, "name": str, "seconds": float, "status": str, **_PLACE, "end_line": int},
)
SHOW = Report(
    Fact("reports.show:summary_of", effort=8),
    {"run": str, "attempts": int, **_VERDICT, **_SUSPECTS, "files": int, "lines": int, "bytes": int}
    | {"start": datetime, "seconds": float, "hosts": [str], "ranks": [int], "last_step": int}
    | {
        "metrics": [
            {
                "name": str,
                "count": int,
                **dict.fromkeys(("first", "last", "min", "max"), float),
                "curve": [float],
            }
        ],
        "stalls": [{"step": int, "seconds": float, "usual": float, **_LINK}],
        "warnings": [{"pattern": str, "count": int, **_LINK}],
        "message": str,
        "spike_count": int,
        "spikes": [{"name": str, "step": int, "value": float, "usual": float, "points": int, **_LINK}],
    },
)
PATTERNS = Fact("reports.patterns.counting:every_shape", effort=4)
DURATION = Fact("reports.pace:duration_of")

EVERY_FACT = (
    PROCESSES,
    STATED_HOSTS,
    RANK_COUNTS,
    ALL_STEPS,
    ATTEMPTS,
    SETTINGS,
    SERIES,
    PATTERNS,
    DURATION,
    *(each.fact for each in (WHY, RANKS, NCCL, STAGES, SHOW)),
)
