"""The facts that every report builds on. Those of the reports themselves are in `reports/kept.py`."""

import importlib
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from logsearch.store.catalog import Run, Snapshot


class Fact(NamedTuple):
    """Something that is worked out for one run.

    `source` names a function of `(snapshot, run, *arguments)`, which is imported only if the fact is not kept. It
    gives anything that JSON holds, and depends only on its arguments and the run's files, not on its name or on ids.
    """

    source: str
    arguments: tuple[Any, ...] = ()

    @property
    def label(self) -> str:
        return self.source + (
            f"+{xxh3_64_hexdigest(ascii(self.arguments).encode())}" if self.arguments else ""
        )

    def work_out(self, snapshot: Snapshot, run: Run) -> Any:
        module, _, name = self.source.partition(":")
        return getattr(importlib.import_module(f"logsearch.{module}"), name)(snapshot, run, *self.arguments)


PROCESSES = Fact("runs.run_data:processes_of")
ATTEMPTS = Fact("runs.attempts:spans_of")
SETTINGS = Fact("runs.settings.reading:settings_of")
SERIES = Fact("runs.series:every_summary")
