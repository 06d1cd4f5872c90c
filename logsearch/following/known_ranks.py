"""Keeps what a growing run says of its ranks from one look to the next, so that a filter reads only new text."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

from logsearch.following.growth import Growth
from logsearch.runs.ranks import Ranks, Witnesses
from logsearch.runs.run_data import RunData
from logsearch.store.catalog import Run, Snapshot


class KnownRanks:
    def __init__(self) -> None:
        self.witnesses = Witnesses()  # with files by their ids
        self.hosts: list[str] = []
        self._started = False

    @contextlib.contextmanager
    def in_use(self, snapshot: Snapshot, growths: list[Growth]) -> Iterator[None]:
        """Meanwhile the run's fields come from here. It must see each growth of the run."""
        data = snapshot.cache["run"] = _GrownRun(snapshot, growths[0].file.run, self)
        new = (stretch for growth in growths for stretch, _ in growth.rows(snapshot))
        for stretch in new if self._started else data.stretches():
            self.witnesses.hear(stretch.file.id, stretch, data.own_hosts)
        self._started, self.hosts = True, data.strings
        yield
        del snapshot.cache["run"]


class _GrownRun(RunData):
    def __init__(self, snapshot: Snapshot, run: Run, known: KnownRanks) -> None:
        super().__init__(snapshot, run)
        self._witnesses = known.witnesses
        for host in known.hosts:
            self._number(host)

    @cached_property
    def _ranks(self) -> Ranks:
        return Ranks(self._witnesses.processes(), range(max(self.file_with_id) + 1))
