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
    part: int | None = None
    """Of a fact that is too large to work out for one question. It is the function's last argument."""

    @property
    def label(self) -> str:
        name = self.source if self.part is None else f"{self.source}#{self.part}"
        return f"{name}+{xxh3_64_hexdigest(ascii(self.arguments).encode())}" if self.arguments else name

    def work_out(self, snapshot: Snapshot, run: Run) -> Any:
        module, _, name = self.source.partition(":")
        arguments = self.arguments if self.part is None else (*self.arguments, self.part)
        return getattr(importlib.import_module(f"logsearch.{module}"), name)(snapshot, run, *arguments)


PROCESSES = Fact("runs.run_data:processes_of")
STEPS = [Fact("runs.run_data:steps_of", part=part) for part in range(16)]
"""A run's files are dealt out to these in turn."""
ATTEMPTS = Fact("runs.attempts:spans_of")
SETTINGS = Fact("runs.settings.reading:settings_of")
SERIES = Fact("runs.series:every_summary")
