"""A search as the API and the command line ask for it, and the forms its answer can take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.finding.choices import MAY_BE_MISSING, PERIODS
from logsearch.finding.matches import field_values, matches
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.hits import Hit
from logsearch.search.names import select_runs
from logsearch.search.narrowing import is_nan
from logsearch.search.query import Query
from logsearch.search.scan import Scan, limited
from logsearch.search.text import Found
from logsearch.store.catalog import Run

COUNTABLE = (*(name for name in Hit._fields if name not in ("line", "text", "version", "context")), *PERIODS)
_OF_A_FILE = {"run": attrgetter("run.name"), "file": attrgetter("path")}  # in the order of a `Count`


def count_fields(names: str | Sequence[str]) -> list[str]:
    """From a list, or from names with commas between them."""
    text = names if isinstance(names, str) else ",".join(names)
    fields = list(dict.fromkeys(name.strip() for name in text.split(",")))
    if not set(fields) <= set(COUNTABLE):
        raise LogsearchError(f"--count-by takes fields of {', '.join(COUNTABLE)}; not {text!r}")
    return fields


def _values(reader: IndexReader, found: Found, name: str) -> list[Any]:
    if name in _OF_A_FILE:
        return [_OF_A_FILE[name](found.place.file)] * len(found)
    if name not in PERIODS:
        return field_values(reader, found, [name])[0]
    stretch = reader.run(found.place.file.run).stretch_at(found.place)
    minutes = stretch.field("near_time")[stretch.rows_of(found.place.block, found.slots)] // 60_000_000
    starts = {minute: _start_of(name, minute) for minute in set(minutes.tolist())}
    return list(map(starts.__getitem__, minutes.tolist()))


def _start_of(period: str, minute: int) -> datetime:
    shown = datetime.fromtimestamp(60 * minute)
    start = shown.replace(
        hour=0 if period == "day" else shown.hour, minute=shown.minute * (period == "minute")
    )
    return start.replace(fold=0 if period == "day" else start.fold).astimezone(UTC)


class Request(NamedTuple):
    query: Query
    runs: list[str]
    filters: Filters
    limit: int | None

    def selected(self, reader: IndexReader) -> list[Run] | None:
        return select_runs(reader, self.runs) if self.runs else None

    def _counted(self, reader: IndexReader) -> tuple[dict[Run, int], list[Run]] | None:
        """What the runs' tables say: the count of each run that has matches, and the runs that they cannot tell of.

        That is exact only if `_tables_decide`, and else no count is too small. None if asking them is no quicker than
        a search.
        """
        filters = self.filters
        if self.limit is not None or not (filters.tests or self._tables_decide):
            return None
        runs = self.selected(reader)
        if not self._tables_decide or any(
            map(is_nan, filters.tests)
        ):  # the index rules out most runs more cheaply
            names: set[str] = set()
            for name, _, _ in Scan(reader, self.query, filters, "counts").counts(runs, names):
                names.add(name)
            runs = [run for name in sorted(names) for run in reader.runs_named(name)]
        if runs == []:
            return {}, []
        from logsearch.finding.counting import counts_by_points, counts_by_rank

        runs, edited = reader.runs() if runs is None else runs, reader.ids_of_edited_runs()
        whole = [run for run in runs if run.id not in edited]
        counts = (
            counts_by_points(reader, whole, filters.tests)
            if filters.tests
            else dict(counts_by_rank(reader, whole, filters))
        )
        return {run: count for run, count in counts.items() if count}, [
            run for run in runs if run.id in edited
        ]

    @property
    def _tables_decide(self) -> bool:
        """Whether it has no query, and either only tests of metrics or only a filter on ranks."""
        filters = self.filters
        alone = not filters.fields if filters.tests else filters.fields == ["rank"]
        return self.query.is_empty and alone and not (filters.files or filters.lacked)

    def possible_runs(self, reader: IndexReader) -> list[Run] | None:
        """Those that may have a match; None for all."""
        if (counted := self._counted(reader)) is None:
            return self.selected(reader)
        return sorted([*counted[0], *counted[1]], key=attrgetter("name"))

    def blocks(self, reader: IndexReader) -> Iterator[Found]:
        found = matches(
            reader, self.query, self.possible_runs(reader), self.filters, limited=self.limit is not None
        )
        return limited(found, self.limit)

    def _counting(self, reader: IndexReader) -> Scan | None:
        """None if the hits themselves are needed."""
        if self.filters.need_fields or self.limit is not None:
            return None
        return Scan(reader, self.query, self.filters, wanted="counts")

    def count(self, reader: IndexReader) -> int:
        if self._tables_decide and (counted := self._counted(reader)):
            return sum(counted[0].values()) + sum(
                map(len, matches(reader, self.query, counted[1], self.filters))
            )
        scan = self._counting(reader)
        return scan.count(self.selected(reader)) if scan else sum(map(len, self.blocks(reader)))

    def matching_runs(self, reader: IndexReader) -> Iterator[str]:
        """Reads no more of a run once it has a hit."""
        if self.query.decisive and (scan := self._counting(reader)):
            names: set[str] = set()
            for name, _, _ in scan.counts(self.selected(reader), names):
                names.add(name)
            yield from sorted(names)
            return
        done: set[Run] = set()
        for found in matches(
            reader, self.query, self.possible_runs(reader), self.filters, done, limited=True
        ):
            if len(done) == self.limit:
                return
            done.add(found.place.file.run)
            yield found.place.file.run.name

    def count_by(self, reader: IndexReader, fields: Sequence[str]) -> list[dict[str, Any]]:
        """A row for each combination of values, in their order, unknown values last."""
        counts: Counter[tuple[Any, ...]] = Counter()
        if _OF_A_FILE.keys() >= set(fields) and (scan := self._counting(reader)):
            places = [list(_OF_A_FILE).index(name) for name in fields]
            for each in scan.counts(self.selected(reader)):
                key = tuple(map(each.__getitem__, places))
                counts[key] = counts.get(key, 0) + each[2]
            return [dict(zip([*fields, "count"], (*key, counts[key]), strict=True)) for key in sorted(counts)]
        for found in self.blocks(reader):
            counts.update(zip(*(_values(reader, found, name) for name in fields), strict=True))
        ordered = sorted(counts, key=lambda values: [(value is None, value) for value in values])
        return [{**dict(zip(fields, values, strict=True)), "count": counts[values]} for values in ordered]

    def missing(self, reader: IndexReader, field: str) -> Iterator[dict[str, Any]]:
        """The ranks or hosts that a run has, and that printed no match."""
        if field not in MAY_BE_MISSING:
            raise LogsearchError(f"--missing takes {' or '.join(MAY_BE_MISSING)}, not {field!r}")
        from logsearch.runs.roster import known_values

        printed = {}
        for run, blocks in groupby(
            self._replace(limit=None).blocks(reader), lambda found: found.place.file.run
        ):
            printed[run] = {value for found in blocks for value in _values(reader, found, field)}
        for run in select_runs(reader, self.runs):
            for value in known_values(reader.run(run), field):
                if value not in printed.get(run, ()) and self.filters.admits(field, value):
                    yield {"run": run.name, field: value}
