"""The run table of an experiment tracker: a column for each chosen setting, summary of a metric or outcome."""

import re
import warnings
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Any

from logsearch.errors import LogsearchError
from logsearch.reports.attempts import sources_key
from logsearch.reports.runs.columns import CONFIG, LAST, OWN_COLUMNS, Logged, canonical, own_values
from logsearch.reports.runs.totals import COLUMNS, run_rows
from logsearch.reports.runs.where import closest_names, needs_catalog, runs_where
from logsearch.runs.cache.cache import Values
from logsearch.runs.metrics.summaries import named, summaries_by_run
from logsearch.runs.reader import IndexReader
from logsearch.runs.settings.kept import as_number, as_text, identity, latest, settings_by_run
from logsearch.store.catalog import Run
from logsearch.tables.rows import Columns, Row


def column_names(texts: Iterable[str]) -> list[str]:
    names = [name.strip() for text in texts for name in text.split(",")]
    if not all(names):
        raise LogsearchError(
            "--columns takes names with commas between them, such as learning_rate,loss,outcome"
        )
    return names


class _Sources:
    """Reads each kind of fact only if a column needs it."""

    def __init__(self, reader: IndexReader, runs: list[Run]) -> None:
        self._reader, self._runs = reader, runs
        self._metrics: dict[str, dict[str, Row]] = {}

    @cached_property
    def _settings(self) -> dict[str, Values]:
        """A key with several values in its last attempt, as between ranks, has them as a list."""
        found: dict[str, Values] = {}
        for run, settings in settings_by_run(self._reader, self._runs):
            for key, own in latest(settings).items():
                found.setdefault(key, {})[run.name] = (
                    [each.value for each in own] if own[1:] else own[0].value
                )
        return found

    def _summaries(self, runs: list[Run]) -> list[tuple[str, dict[str, Row]]]:
        unread = [run for run in runs if run.name not in self._metrics]
        self._metrics.update((run.name, own) for run, own in summaries_by_run(self._reader, unread))
        return [(run.name, self._metrics[run.name]) for run in runs]

    def varying(self) -> list[str]:
        """The keys that all runs have come first. One that a run lacks differs too."""
        differing = [
            (len(values) < len(self._runs), key)
            for key, values in self._settings.items()
            if len(values) < len(self._runs) or len(set(map(identity, values.values()))) > 1
        ]
        return [self._column(key) for _, key in sorted(differing)]

    def _column(self, name: str, kind: str | None = None) -> str:
        """It says its kind where a column of the run has the same name."""
        if not kind and canonical(name) in OWN_COLUMNS:
            kind = CONFIG if name in self._settings else LAST
        return f"{kind}({name})" if kind else name

    def expanded(self, name: str) -> list[str]:
        """The columns that a glob stands for."""
        kind, glob = column = Logged.named(name)
        if not re.search(r"[*?[]", glob):
            return [name]
        known = set(self._settings if column.may_be_setting else ())
        known.update(*(own for _, own in (self._summaries(self._runs) if column.may_be_metric else ())))
        matching = [glob] if glob in known else sorted(each for each in known if fnmatchcase(each, glob))
        return [self._column(each, kind) for each in matching] or [name]

    def values(self, name: str, only_settings: bool = False) -> Values:
        """A name is a setting where the run has one so named, else the one metric that it stands for."""
        if name in OWN_COLUMNS:
            return own_values(self._reader, self._runs, name)
        kind, key = column = Logged.named(name)
        values = dict(self._settings.get(key, {})) if column.may_be_setting else {}
        if column.may_be_metric and not only_settings:
            for run, own in self._summaries([run for run in self._runs if run.name not in values]):
                if len(found := [own[key]] if key in own else named(own, key)) == 1:
                    values[run] = found[0][kind or LAST]
        return values


def _sorted(names: list[str], values: Values, column: str, reverse: bool) -> list[str]:
    """Numbers go before text. Unknown values and NaN are last either way."""

    def key(name: str) -> tuple[bool, Any]:
        value = values[name]
        return (False, value) if as_number(value) is not None else (True, as_text(value)[0])

    known = {name: None for name in names if (value := values.get(name)) is not None and value == value}
    of_one_type = column in OWN_COLUMNS
    first = sorted(known, key=values.__getitem__ if of_one_type else key, reverse=reverse)
    return first + [name for name in names if name not in known]


def ordered(reader: IndexReader, runs: list[Run] | None, sort: str, reverse: bool) -> list[str]:
    """The names of these runs, or of all, in the order of `tracked`, without making their rows."""
    if (sort := canonical(sort)) in COLUMNS:
        return reader.run_names(runs, sort, reverse)

    def gather(some: list[Run]) -> Values:
        return _Sources(reader, some).values(sort)

    runs = reader.runs() if runs is None else runs
    of_endings = sort in ("outcome", "cause")  # which are gathered already
    values = gather(runs) if of_endings else reader.cache.gathered(runs, gather, "column", sort)
    return _sorted([run.name for run in runs], values, sort, reverse)


def passing(reader: IndexReader, runs: list[Run], where: Sequence[str]) -> list[Run]:
    """As `runs_where`, but quick the next time, when it no longer warns of unknown names."""

    def gather(some: list[Run]) -> Values:
        with warnings.catch_warnings():
            if len(some) < len(runs):
                warnings.filterwarnings("ignore", "no run has")  # of these, but the others may
            return {run.name: True for run in runs_where(reader, some, where)}

    if any(map(needs_catalog, where)):  # which may change though no fact does
        return runs_where(reader, runs, where)
    passed = reader.cache.gathered(runs, gather, "where", *where, outside=partial(sources_key, reader))
    return [run for run in runs if passed.get(run.name)]


def tracked(
    reader: IndexReader, runs: list[Run], names: Sequence[str], varying: bool, sort: str | None, reverse: bool
) -> tuple[list[Row], list[str]]:
    """Rows with COLUMNS and those asked for, and the names of the latter. What is sorted by is one of them."""
    sources, rows = _Sources(reader, runs), run_rows(reader, runs)
    asked = [each for name in names for each in sources.expanded(canonical(name))]
    sort = sort and canonical(sort)
    chosen = dict.fromkeys([*asked, *(sources.varying() if varying else ())])
    if sort and (chosen or sort not in COLUMNS):
        chosen[sort] = None
    for name in chosen:
        if name not in COLUMNS:
            values = sources.values(name, only_settings=name not in (*asked, sort))
            if rows and not values:
                offer = closest_names(reader, runs, name)
                warnings.warn(
                    f"no run has a setting or metric named {Logged.named(name).key}{offer}", stacklevel=1
                )
            for row in rows:
                row[name] = values.get(row["run"])
    by_name, sort = {row["run"]: row for row in rows}, sort or "run"
    order = _sorted(list(by_name), {row["run"]: row[sort] for row in rows}, sort, reverse)
    return [by_name[name] for name in order], list(chosen)


def _type_of(values: list[Any]) -> type | None:
    """None unless one type of Arrow holds them all."""
    kinds = set(map(type, values))
    if int in kinds and any(
        type(value) is int and abs(value) >= 1 << (53 if float in kinds else 63) for value in values
    ):
        return None
    return next(
        (kind for kind in (str, bool, int) if kinds <= {kind}), float if kinds <= {int, float} else None
    )


def typed(rows: list[Row], names: Sequence[str]) -> tuple[list[Row], Columns]:
    """For a table. In a column of lists or of mixed types, each value becomes text, as in the table of settings."""
    columns = dict(COLUMNS)
    for name in names:
        kind = OWN_COLUMNS.get(name) or _type_of([row[name] for row in rows if row[name] is not None])
        columns[name] = kind or str
        for row in () if kind else rows:
            row[name] = as_text(row[name])[0]
    return rows, columns
