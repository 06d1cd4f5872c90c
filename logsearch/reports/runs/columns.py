"""What the names in `runs --columns`, `--sort` and `--where` stand for."""

import re
from typing import NamedTuple

from logsearch.reports.definitions import DURATION
from logsearch.reports.runs.totals import COLUMNS, run_rows
from logsearch.runs.cache.cache import Values
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import Run
from logsearch.tables.rows import Columns

OWN_COLUMNS: Columns = COLUMNS | {"outcome": str, "cause": str, "duration": float}
"""Those that every run has, whatever it logged."""

CONFIG, LAST = "config", "last"
_OF_ONE_KIND = re.compile(r"(config|last|median|min|max)\((.+)\)")


class Logged(NamedTuple):
    """A column of something that a run logged."""

    kind: str | None  # CONFIG, or a field of a metric's summary; None for a setting or else a last value
    key: str

    @classmethod
    def named(cls, name: str) -> "Logged":
        return cls(*found.groups()) if (found := _OF_ONE_KIND.fullmatch(name)) else cls(None, name)

    @property
    def may_be_setting(self) -> bool:
        return self.kind in (None, CONFIG)

    @property
    def may_be_metric(self) -> bool:
        return self.kind != CONFIG


def canonical(name: str) -> str:
    """The plain table heads the column `bytes` as `size`."""
    return "bytes" if name == "size" else name


def own_values(reader: IndexReader, runs: list[Run], name: str) -> Values:
    """Those of one of OWN_COLUMNS. An outcome and a cause are the last attempt's."""
    from logsearch.reports.failures import endings

    if name == "duration":
        return {run.name: seconds for run, seconds in reader.facts(runs, DURATION)}
    return {row["run"]: row.get(name) for row in (run_rows if name in COLUMNS else endings)(reader, runs)}
