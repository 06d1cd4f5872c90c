"""A search as the API and the command line ask for it, and the forms its answer can take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.runs.finding import matches, run_data
from logsearch.search.filters import Filters
from logsearch.search.hits import Hit
from logsearch.search.names import select_runs
from logsearch.search.query import Query
from logsearch.search.scan import Scan, limited
from logsearch.search.text import Found
from logsearch.store.catalog import Run, Snapshot

PERIODS = {"minute": 60, "hour": 3600, "day": 86400}
"""In seconds. A time is counted under the start of its period, in UTC."""
COUNTABLE = (*(name for name in Hit._fields if name not in ("line", "text", "context")), *PERIODS)
MAY_BE_MISSING = ("rank", "host")
_OF_A_FILE = {"run": attrgetter("run.name"), "file": attrgetter("path")}  # in the order of a `Count`


def count_fields(names: str | Sequence[str]) -> list[str]:
    """From a list, or from names with commas between them."""
    text = names if isinstance(names, str) else ",".join(names)
    fields = list(dict.fromkeys(name.strip() for name in text.split(",")))
    if not set(fields) <= set(COUNTABLE):
        raise LogsearchError(f"--count-by takes fields of {', '.join(COUNTABLE)}; not {text!r}")
    return fields


def _values(snapshot: Snapshot, found: Found, name: str) -> list[Any]:
    """Periods are numbered from 1970."""
    if name in _OF_A_FILE:
        return [_OF_A_FILE[name](found.place.file)] * len(found)
    data = run_data(snapshot, found.place.file.run)
    part = data.part(found.place, found.slots)
    if name not in PERIODS:
        return data.values(part, name)
    times = data.field(part, "time")
    return [None if number < 0 else number for number in (times // (PERIODS[name] * 1_000_000)).tolist()]


def _cell(name: str, value: Any) -> tuple[str, Any]:
    if name in PERIODS and value is not None:
        return name, datetime.fromtimestamp(value * PERIODS[name], UTC)
    return name, value


class Request(NamedTuple):
    query: Query
    runs: list[str]
    filters: Filters
    limit: int | None

    def selected(self, snapshot: Snapshot) -> list[Run] | None:
        return select_runs(snapshot, self.runs) if self.runs else None

    def blocks(self, snapshot: Snapshot) -> Iterator[Found]:
        found = matches(
            snapshot, self.query, self.selected(snapshot), self.filters, limited=self.limit is not None
        )
        return limited(found, self.limit)

    def _counting(self, snapshot: Snapshot) -> Scan | None:
        """None if the hits themselves are needed."""
        if self.filters.need_fields or self.limit is not None:
            return None
        return Scan(snapshot, self.query, self.filters, counting=True)

    def count(self, snapshot: Snapshot) -> int:
        scan = self._counting(snapshot)
        return scan.count(self.selected(snapshot)) if scan else sum(map(len, self.blocks(snapshot)))

    def matching_runs(self, snapshot: Snapshot) -> Iterator[str]:
        """Reads no more of a run once it has a hit."""
        if self.query.decisive and (scan := self._counting(snapshot)):
            names: set[str] = set()
            for name, _, _ in scan.counts(self.selected(snapshot), names):
                names.add(name)
            yield from sorted(names)
            return
        done: set[Run] = set()
        for found in matches(snapshot, self.query, self.selected(snapshot), self.filters, done, limited=True):
            if len(done) == self.limit:
                return
            done.add(found.place.file.run)
            yield found.place.file.run.name

    def count_by(self, snapshot: Snapshot, fields: Sequence[str]) -> list[dict[str, Any]]:
        """A row for each combination of values, in their order, unknown values last."""
        counts: Counter[tuple[Any, ...]] = Counter()
        if _OF_A_FILE.keys() >= set(fields) and (scan := self._counting(snapshot)):
            places = [list(_OF_A_FILE).index(name) for name in fields]
            for each in scan.counts(self.selected(snapshot)):
                key = tuple(map(each.__getitem__, places))
                counts[key] = counts.get(key, 0) + each[2]
            return [dict(zip([*fields, "count"], (*key, counts[key]), strict=True)) for key in sorted(counts)]
        for found in self.blocks(snapshot):
            counts.update(zip(*(_values(snapshot, found, name) for name in fields), strict=True))
        ordered = sorted(counts, key=lambda values: [(value is None, value) for value in values])
        return [{**dict(map(_cell, fields, values)), "count": counts[values]} for values in ordered]

    def missing(self, snapshot: Snapshot, field: str) -> Iterator[dict[str, Any]]:
        """The ranks or hosts that a run has, and that printed no match."""
        if field not in MAY_BE_MISSING:
            raise LogsearchError(f"--missing takes {' or '.join(MAY_BE_MISSING)}, not {field!r}")
        printed = {}
        for run, blocks in groupby(
            self._replace(limit=None).blocks(snapshot), lambda found: found.place.file.run
        ):
            printed[run] = {value for found in blocks for value in _values(snapshot, found, field)}
        for run in select_runs(snapshot, self.runs):
            for value in run_data(snapshot, run).known(field):
                if value not in printed.get(run, ()) and self.filters.admits(field, value):
                    yield {"run": run.name, field: value}
