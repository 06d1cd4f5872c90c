"""Derives a run's metric points: the kernels' numeric pairs that are measurements, with the fields of their records."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from logsearch.runs.metrics.bars import Bar
from logsearch.runs.metrics.candidates import Candidates, Variant, wanted_by
from logsearch.runs.metrics.file_pass import FileMetricsPass, Request, read_files
from logsearch.runs.metrics.measuring import IF_VARYING, IN_STANZA, PRECISE, is_measurement
from logsearch.runs.metrics.pairs import firsts
from logsearch.runs.metrics.stanzas import first_row
from logsearch.runs.metrics.table import PointTable
from logsearch.runs.run import RunData
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column
from logsearch.tables.rows import spelled
from logsearch.vocabulary import PHASES

VARYING = 5
"""So many different fractions in one file make a measurement of a name that says nothing."""

_READ_AS = {"time": ("minute", "micros"), "attempt": ("line",), "file": (), "step": ()}
"""The fields that are worked out only after the pass, and what it reads for each."""


def _measured(done: FileMetricsPass, number: int, found: Candidates) -> Column:
    return is_measurement(found.conditions, first_row(number) + found.rows[found.owners], done.stanzas)


def _varying_names(done: FileMetricsPass) -> set[str]:
    seen: dict[str, set[float]] = defaultdict(set)
    for number, stretch in enumerate(done.stretches):
        if stretch.conditions & (IF_VARYING | PRECISE) and (found := stretch.candidates):
            telling = found.conditions & np.where(_measured(done, number, found), PRECISE, IF_VARYING) != 0
            points = (telling & (np.trunc(found.values) != found.values) & ~np.isnan(found.values)).nonzero()[
                0
            ]
            points = points[np.argsort(found.which[points], kind="stable")]
            for same in (
                np.split(points, np.diff(found.which[points]).nonzero()[0] + 1) if len(points) else ()
            ):
                values = seen[found.variants[found.which[same[0]]].series.name]
                if len(values) < VARYING:
                    values.update(np.unique(found.values[same])[:VARYING].tolist())
    return {name for name, values in seen.items() if len(values) >= VARYING}


def _bar_suffix(bar: Bar, training: set[Bar]) -> str:
    return (
        "" if bar in training or not (bar.name or training) else "/" + ("_".join(bar.name.split()) or "other")
    )


def _may_have(data: RunData, file: File, names: Sequence[str]) -> bool:
    """False if the parses show that no pair of the file has such a name. That reads none of its values."""
    scans = list(map(data.reader.stretches.scan_for_metric, names))
    own = data.stretches_of(file)
    return not names or any(part.whole.has_hits(scan, part.extent.blocks) for part in own for scan in scans)


class _Points(NamedTuple):
    """Those of one stretch."""

    done: FileMetricsPass
    number: int  # of the stretch in its file
    found: Candidates
    names: list[str]  # of its variants
    kept: Column  # a mask of its pairs


class RunPoints:
    """The points of a run whose names match any of some globs, or all if there are none, with some of their fields.

    Going through it gives a table for each stretch, so that only one need be in memory. That may be done again.
    """

    def __init__(
        self, data: RunData, names: Sequence[str], fields: Sequence[str], files: Sequence[File] | None = None
    ) -> None:
        self._data, self._wanted, self._fields = data, wanted_by(tuple(names)), fields
        read = tuple(sorted({each for name in fields for each in _READ_AS.get(name, (name,))}))
        chosen = [
            file for file in (data.measured_files if files is None else files) if _may_have(data, file, names)
        ]
        self._passes = (
            read_files(data, chosen, Request(tuple(names), read, "step" in fields)) if chosen else []
        )
        self.aliases: dict[str, str] = {}
        """The other name that finds each series, for those that have been gone through."""
        self._existing: dict[str, bool] = {}
        phases = {pair for done in self._passes for stretch in done.stretches for pair in stretch.phases}
        self._in_several_phases = {
            name for name, count in Counter(name for name, _ in phases).items() if count > 1
        }

    def _name(self, done: FileMetricsPass, variant: Variant) -> tuple[str, str]:
        """With its alias. Where a run prints a name in several phases, an evaluation's is `val/loss`."""
        series, phase, bar = variant
        name = series.name + (_bar_suffix(bar, done.steps.training) if bar else "")
        if phase and name in self._in_several_phases:
            return f"{PHASES[phase]}/{name}", series.alias or name
        return name, series.alias

    def _exists(self, name: str) -> bool:
        """Whether the run has a point of exactly this name."""
        if name not in self._existing:
            self._existing[name] = any(self._points(lambda own, _: own == name))
        return self._existing[name]

    def _is_wanted(self, name: str, alias: str) -> bool:
        """`loss` stands for `val/loss` only in a run that has no `loss`."""
        if self._wanted(name, ""):
            return True
        return self._wanted(name, alias) and not (self._wanted.exactly(alias) and self._exists(alias))

    def _field(self, done: FileMetricsPass, number: int, found: Candidates, name: str) -> Column:
        match name:
            case "step":
                return done.steps.of(number, found.rows)
            case "time":
                return self._data.fields.microseconds(
                    done.file, found.fields["minute"], found.fields["micros"]
                )
            case "attempt":
                return self._data.attempts_at(done.file, found.fields["line"]).astype(np.int32)
            case "file":
                return np.zeros(len(found.rows), np.int32)
        return found.fields[name]

    def _points(self, is_wanted: Callable[[str, str], bool]) -> Iterator[_Points]:
        """For each stretch that has points whose names and aliases pass."""
        for done in self._passes:
            varying = _varying_names(done) if done.has_doubts else set()
            for number, stretch in enumerate(done.stretches):
                if not (found := stretch.candidates):
                    continue
                names = [self._name(done, variant) for variant in found.variants]
                self.aliases.update(each for each in names if each[1])
                wanted = list(starmap(is_wanted, names))
                kept = np.ones(len(found.values), bool) if all(wanted) else np.array(wanted).take(found.which)
                if stretch.conditions & (IN_STANZA | IF_VARYING):
                    varies = np.array([each.series.name in varying for each in found.variants]).take(
                        found.which
                    )
                    kept &= _measured(done, number, found) | varies & (found.conditions & IF_VARYING != 0)
                if kept.any():
                    yield _Points(done, number, found, [name for name, _ in names], kept)

    def __iter__(self) -> Iterator[tuple[File, PointTable]]:
        for done, number, found, names, kept in self._points(self._is_wanted):
            series = [(name, each.series.unit) for name, each in zip(names, found.variants, strict=True)]
            fields = {name: self._field(done, number, found, name) for name in self._fields}
            table = PointTable(
                series, found.which, found.values, found.owners, fields, [spelled(done.file.path)]
            )
            yield done.file, table.only(kept)


def point_table(
    data: RunData, names: Sequence[str], fields: Sequence[str], files: Sequence[File] | None = None
) -> PointTable | None:
    """All the tables of `RunPoints` as one, in which `file` is a file's place in the run. None if there is no point."""
    numbers: dict[tuple[str, str | None], int] = {}
    which, values, owners, rows = [], [], [], 0
    columns: dict[str, list[Column]] = {name: [] for name in fields}
    for file, table in RunPoints(data, names, fields, files):
        assert table.owners is not None
        present = np.bincount(table.which, minlength=len(table.series)).tolist()
        own = [
            numbers.setdefault(each, len(numbers)) if count else 0
            for each, count in zip(table.series, present, strict=True)
        ]
        which.append(np.array(own, np.min_scalar_type(len(numbers))).take(table.which))
        values.append(table.values)
        used = table.owners[opens := firsts(table.owners)]
        owners.append(opens.cumsum() + (rows - 1))
        rows += len(used)
        for name, parts in columns.items():
            parts.append(
                table.fields[name][used] + (data.file_places.get(file.id, 0) if name == "file" else 0)
            )
    if not values:
        return None
    return PointTable(
        list(numbers),
        np.concatenate(which),
        np.concatenate(values),
        None if rows == sum(map(len, values)) else np.concatenate(owners),
        {name: np.concatenate(columns.pop(name)) for name in fields},
        [spelled(file.path) for file in data.files] if "file" in fields else [],
    )
