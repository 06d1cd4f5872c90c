"""Which ranks an attempt had, and on which hosts."""

from functools import cached_property

import pyarrow.compute as pc

from logsearch.formats.messages import Role, messages
from logsearch.runs.attempts import Attempt
from logsearch.runs.finding import formats_of
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import find
from logsearch.search.query import Query
from logsearch.store.catalog import Run, Snapshot


def machine(host: str) -> str:
    """One name for a host, which programs print in either letter case, and with or without its domain."""
    return host.lower() if host.replace(".", "").isdigit() else host.lower().partition(".")[0]


class Roster:
    def __init__(self, snapshot: Snapshot, run: Run, attempt: Attempt) -> None:
        self._snapshot, self._run, self._attempt = snapshot, run, attempt

    @cached_property
    def hosts(self) -> dict[int, str | None]:
        """Each rank that printed something, and its host if the logs tell."""
        data = RunData(self._snapshot, self._run)
        hosts: dict[int, str | None] = {}
        for file in data.files:
            if not (lines := self._attempt.lines.get(file.id)):
                continue
            within = (
                (pc.field("line") >= lines.start)
                & (pc.field("line") < lines.stop)
                & pc.field("rank").is_valid()
            )
            for table in data.records(file):
                pairs = (
                    table.select(["line", "rank", "host"])
                    .filter(within)
                    .group_by(["rank", "host"], use_threads=False)
                )
                for pair in pairs.aggregate([]).to_pylist():
                    hosts[pair["rank"]] = hosts.get(pair["rank"]) or pair["host"]
        return hosts

    @cached_property
    def world(self) -> set[int]:
        """All ranks, with those that the stated world size implies but that never printed a line."""
        size = max(self.hosts, default=-1) + 1
        lines = {
            file.path: self._attempt.lines[file.id]
            for file in self._snapshot.files(self._run)
            if file.id in self._attempt.lines
        }
        sizes = messages(formats_of(self._snapshot), Role.WORLD_SIZE)
        for hit in find(self._snapshot, Query(sizes.queries), [self._run]):
            if hit.line in lines.get(hit.file, ()):
                stated = next(sizes.groups("size", hit.text), "")
                size = max(size, int(stated[:9]) if stated.isdecimal() else 0)
        return set(range(min(size, 1_000_000)))
