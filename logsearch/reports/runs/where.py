"""The tests of `runs --where`, on any column that `--columns` takes."""

import math
import operator
import re
import warnings
from collections.abc import Callable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.reports.runs.columns import LAST, OWN_COLUMNS, Logged, canonical, own_values
from logsearch.reports.runs.totals import COLUMNS
from logsearch.runs.metrics.summaries import named, summaries_by_run
from logsearch.runs.reader import IndexReader
from logsearch.runs.settings.kept import Setting, as_number, identity, latest, settings_by_run
from logsearch.runs.settings.literals import literal
from logsearch.search.filters import Filters, seconds_of
from logsearch.search.names import SUGGESTING_RUNS, closest
from logsearch.store.catalog import Run

_TEST = re.compile(
    r"\s*(?P<name>\w+\(.+\)|[^<>=!]*[^<>=!\s])\s*(?P<sign>[<>=!]=|[<>=])\s*(?P<value>[^<>=].*)"
)
_SIZE = re.compile(r"(\d+\.?\d*) ?([kMGT]?)B", re.IGNORECASE)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Test(NamedTuple):
    name: str
    sign: str
    text: str
    value: Any

    @property
    def column(self) -> Logged:
        return Logged.named(self.name)

    def holds(self, value: Any) -> bool:
        if isinstance(value, datetime):  # a day or a minute is a span of time
            (start, end), moment = self.value, round(value.timestamp() * 1e6)
            side = (moment > end) - (moment < start)
            return _ORDERS[self.sign](side, 0) if self.sign in _ORDERS else (side == 0) != (self.sign == "!=")
        if self.sign in _ORDERS:
            return as_number(value) is not None and _ORDERS[self.sign](value, self.value)
        if isinstance(value, str):
            equal = value == self.text or fnmatchcase(value, self.text)
        else:
            equal = self.text == "*" or identity(value) == identity(self.value)
        return equal != (self.sign == "!=")


def _value(name: str, text: str) -> Any:
    """What a test compares with. A size and a duration may have a unit, and a time is a span of microseconds."""
    if name == "modified":
        return Filters(since=text, until=text).ranges["near_time"][0]
    if name == "bytes" and (size := _SIZE.fullmatch(text)):
        return float(size[1]) * 1000 ** " kmgt".index(size[2].lower() or " ")
    if name == "duration" and text[-1:].isalpha():
        return seconds_of("where", text)
    return literal(text)


def _parse(test: str) -> _Test:
    found = _TEST.fullmatch(test) if len(test) < 2000 else None
    if not found:
        raise LogsearchError(
            f"cannot read --where {test!r}; expected a test such as 'loss<0.5' or 'dtype=bf16'"
        )
    name, sign, text = canonical(found["name"]), found["sign"], found["value"].strip()
    try:
        value = _value(name, text)
    except LogsearchError:
        example = "a time such as 2026-03-01T10:00" if name == "modified" else "seconds, or such as 10m or 2h"
        raise LogsearchError(f"cannot read --where {test!r}: {name} needs {example}, not {text!r}") from None
    if sign in _ORDERS and name != "modified" and (type(value) not in (int, float) or math.isnan(value)):
        raise LogsearchError(f"cannot read --where {test!r}: {sign} needs a number, not {text!r}")
    return _Test(name, sign, value if isinstance(value, str) else text, value)


def needs_catalog(test: str) -> bool:
    """Whether it is about a column of the plain table."""
    return _parse(test).name in COLUMNS


def _settings_for(test: _Test, current: dict[str, list[Setting]]) -> list[Any]:
    glob = (column := test.column).key
    return [
        setting.value
        for key, found in current.items()
        if column.may_be_setting and (key == glob or fnmatchcase(key, glob))
        for setting in found
        if test.sign not in _ORDERS or as_number(setting.value) is not None
    ]


def closest_names(reader: IndexReader, runs: list[Run], column: str) -> str:
    """The end of a message about a column that names no setting or metric of these runs, or several metrics."""
    runs, name = runs[:SUGGESTING_RUNS], Logged.named(column).key
    keys = {key for _, own in settings_by_run(reader, runs, ()) for key in latest(own)}
    return closest(
        [name], keys.union(OWN_COLUMNS, *(own for _, own in summaries_by_run(reader, runs))) - {name}
    )


def _logged_values(reader: IndexReader, runs: list[Run], tests: list[_Test]) -> dict[Run, list[list[Any]]]:
    """For each run and each test, the values that its name stands for."""
    columns = [test.column for test in tests]
    keys = [each.key for each in columns if each.may_be_setting]
    found = settings_by_run(reader, runs, keys) if keys else ()
    values = {run: [_settings_for(test, latest(own)) for test in tests] for run, own in found}
    lacking = [run for run in runs if not all(values.setdefault(run, [[] for _ in tests]))]
    names = [each.key for each in columns if each.may_be_metric]
    for run, summaries in summaries_by_run(reader, lacking, names) if names else ():
        for own, column in zip(values[run], columns, strict=True):
            if not own and column.may_be_metric:
                own += (row[column.kind or LAST] for row in named(summaries, column.key))
    return values


def runs_where(reader: IndexReader, runs: list[Run], where: Sequence[str]) -> list[Run]:
    """The runs that pass every test. A name is a setting where the run has one so named, else a metric."""
    tests = [_parse(test) for test in where]
    if logged := [test for test in tests if test.name not in OWN_COLUMNS]:
        values = _logged_values(reader, runs, logged)
        for number, test in enumerate(logged):
            if not any(own[number] for own in values.values()):
                name, offer = test.column.key, closest_names(reader, runs, test.name)
                warnings.warn(
                    f"no run has a setting or metric named {name} that fits the test{offer}", stacklevel=3
                )
        runs = [
            run
            for run in runs
            if all(any(map(test.holds, own)) for test, own in zip(logged, values[run], strict=True))
        ]
    for test in tests:
        if test.name in OWN_COLUMNS and runs:
            known = own_values(reader, runs, test.name)
            runs = [run for run in runs if (value := known.get(run.name)) is not None and test.holds(value)]
    return runs
