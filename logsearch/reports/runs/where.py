"""The tests of `runs --where`, on a run's settings and last metric values."""

import math
import operator
import re
import warnings
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.runs.metrics.last_values import last_values, named
from logsearch.runs.reader import IndexReader
from logsearch.runs.settings.kept import Setting, as_number, identity, latest, settings_by_run
from logsearch.runs.settings.literals import literal
from logsearch.search.names import SUGGESTING_RUNS, closest
from logsearch.store.catalog import Run

_TEST = re.compile(
    r"\s*(?:last\((?P<metric>.+)\)|(?P<key>[^<>=!]*[^<>=!\s]))\s*(?P<sign>[<>=!]=|[<>=])\s*(?P<value>[^<>=].*)"
)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Test(NamedTuple):
    name: str
    metric_only: bool
    sign: str
    text: str
    value: Any

    def holds(self, value: Any) -> bool:
        if self.sign in _ORDERS:
            return as_number(value) is not None and _ORDERS[self.sign](value, self.value)
        if isinstance(value, str):
            equal = value == self.text or fnmatchcase(value, self.text)
        else:
            equal = self.text == "*" or identity(value) == identity(self.value)
        return equal != (self.sign == "!=")


def _parse(test: str) -> _Test:
    found = _TEST.fullmatch(test) if len(test) < 2000 else None
    if not found:
        raise LogsearchError(
            f"cannot read --where {test!r}; expected a test such as 'loss<0.5' or 'dtype=bf16'"
        )
    text, value = found["value"].strip(), literal(found["value"])
    if found["sign"] in _ORDERS and (type(value) not in (int, float) or math.isnan(value)):
        raise LogsearchError(f"cannot read --where {test!r}: {found['sign']} needs a number, not {text!r}")
    text = value if isinstance(value, str) else text
    return _Test(found["metric"] or found["key"], bool(found["metric"]), found["sign"], text, value)


def _settings_for(test: _Test, current: dict[str, list[Setting]]) -> list[Any]:
    return [
        setting.value
        for key, found in current.items()
        if not test.metric_only and (key == test.name or fnmatchcase(key, test.name))
        for setting in found
        if test.sign not in _ORDERS or as_number(setting.value) is not None
    ]


def closest_names(reader: IndexReader, runs: list[Run], name: str, *others: str) -> str:
    """The end of a message about a name that is no setting or metric of these runs."""
    runs = runs[:SUGGESTING_RUNS]
    keys = {key for _, own in settings_by_run(reader, runs, ()) for key in latest(own)}
    return closest([name], keys.union(others, *(last for _, last in last_values(reader, runs))) - {name})


def runs_where(reader: IndexReader, runs: list[Run], where: Sequence[str]) -> list[Run]:
    """The runs that pass every test. A name is a setting where the run has one so named, else a metric."""
    tests = [_parse(test) for test in where]
    unknown = {test.name for test in tests}
    keys = [test.name for test in tests if not test.metric_only]
    found = settings_by_run(reader, runs, keys) if keys else ()
    values = {run: [_settings_for(test, latest(own)) for test in tests] for run, own in found}
    lacking = [run for run in runs if not all(values.setdefault(run, [[] for _ in tests]))]
    for run, last in last_values(reader, lacking, [test.name for test in tests]):
        values[run] = [own or named(last, test.name) for test, own in zip(tests, values[run], strict=True)]
    passed = []
    for run in runs:
        unknown.difference_update(test.name for test, own in zip(tests, values[run], strict=True) if own)
        if all(any(map(test.holds, own)) for test, own in zip(tests, values[run], strict=True)):
            passed.append(run)
    for name in sorted(unknown):
        offer = closest_names(reader, runs, name)
        warnings.warn(f"no run has a setting or metric named {name} that fits the test{offer}", stacklevel=3)
    return passed
