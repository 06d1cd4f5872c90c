"""The facts that reports build on. Those of the reports themselves are in `reports/definitions.py`."""

import importlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest


class Fact(NamedTuple):
    """Something that is derived from one run, and kept.

    `source` names a function of `(run_data, *arguments)`, which is imported only if the fact is not kept. It returns
    anything that `packing` takes, and depends only on its arguments and the run's files, not on its name or on ids.
    """

    source: str
    arguments: tuple[Any, ...] = ()
    effort: int = 1  # about how many times as long it takes as a pass over the fields

    def given(self, *arguments: Any) -> "Fact":
        return self._replace(arguments=arguments)

    @property
    def label(self) -> str:
        """The start of the names of its files. Only a fact with arguments has a `+` in it."""
        return _label(self)

    def derive(self, *subject: Any) -> Any:
        module, _, name = self.source.partition(":")
        return getattr(importlib.import_module(f"logsearch.{module}"), name)(*subject, *self.arguments)


@lru_cache(64)
def _label(fact: Fact) -> str:
    name = fact.source.partition(":")[2]
    return f"{name}+{xxh3_64_hexdigest(ascii(fact.arguments).encode())}" if fact.arguments else name


PROCESSES = Fact("runs.processes:processes_of")
STATED_HOSTS = Fact("runs.processes:stated_hosts")
RANK_COUNTS = Fact("runs.processes:records_by_rank")
ATTEMPTS = Fact("runs.attempts.table:attempts_of")
SETTINGS = Fact("runs.settings.reading:settings_of", effort=4)
SERIES = Fact("runs.metrics.series:every_summary")
STEPS = Fact("runs.metrics.file_pass:steps_of_file")
"""Kept for each file by itself, since a search for a few records should not read all files of their run."""
ALL_STEPS = Fact("runs.metrics.file_pass:derive_all_steps")


def points_fact(names: Sequence[str], fields: Sequence[str]) -> Fact:
    """The table of the points whose names match any of these globs, with these fields of their statements."""
    return Fact("runs.metrics.points:point_table", (tuple(names), tuple(fields)))
