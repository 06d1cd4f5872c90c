"""Which ranks an attempt had, and on which hosts."""

from functools import cached_property

from logsearch.formats.messages import Role, messages
from logsearch.runs.attempts import Attempt, rows_of
from logsearch.runs.distinct import distinct_rows
from logsearch.runs.formats import formats_of
from logsearch.runs.mentions import find
from logsearch.runs.run_data import RunData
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
        data = RunData.of(self._snapshot, self._run)
        hosts: dict[int, str | None] = {}
        for stretch, rows in rows_of(data, self._attempt.lines):
            ranks = data.field(stretch, "rank")
            if len(rows := rows[ranks[rows] >= 0]):
                for rank, host in distinct_rows(ranks[rows], data.field(stretch, "host")[rows]):
                    hosts[rank] = hosts.get(rank) or (data.strings[host] if host >= 0 else None)
        return hosts

    @cached_property
    def world(self) -> set[int]:
        """All ranks, with those that the stated world size implies but that never printed a line."""
        size = max(self.hosts, default=-1) + 1
        sizes = messages(formats_of(self._snapshot), Role.WORLD_SIZE)
        for hit in find(self._snapshot, sizes.queries, self._run, self._attempt.lines):
            stated = next(sizes.groups("size", hit.text), "")
            size = max(size, int(stated[:9]) if stated.isdecimal() else 0)
        return set(range(min(size, 1_000_000)))
