"""Which ranks an attempt had, and on which hosts."""

from functools import cached_property
from typing import Any

import numpy as np

from logsearch.columns import ABSENT, BLANK
from logsearch.formats.messages import Role, messages
from logsearch.runs.placements import Placement, placements
from logsearch.runs.run import RunData
from logsearch.runs.start_messages import sizes_in
from logsearch.runs.stretch import Lines
from logsearch.search.host_lists import machine
from logsearch.tables.distinct import distinct, distinct_rows

_MOST_RANKS = 1_000_000


class Roster:
    """Of some lines of a run, which are usually an attempt's."""

    def __init__(self, data: RunData, lines: Lines, may_have_moved: bool = False) -> None:
        """With `may_have_moved`, the hosts that the rest of the run gives its ranks do not count."""
        self._data, self._lines, self._host = data, lines, "own_host" if may_have_moved else "host"

    @cached_property
    def _printed(self) -> list[tuple[int, str | None]]:
        """The different pairs of a rank and a host among the records. Either may be unknown."""
        pairs: dict[tuple[int, ...], None] = {}
        for stretch in self._data.stretches_with(self._lines):
            ranks, hosts = stretch.field("rank"), stretch.field(self._host)
            if (known := (ranks >= 0) | (hosts >= 0)).any():
                rows = (known & stretch.within(self._lines) & (stretch["flags"] & BLANK == 0)).nonzero()[0]
                pairs |= dict.fromkeys(distinct_rows(ranks[rows], hosts[rows]))
        return [(rank, self._data.fields.spell("host", host)) for rank, host in pairs]

    @cached_property
    def placements(self) -> list[Placement]:
        """Those whose rank is known."""
        own = placements(self._data, self._lines)
        labelled = (each._replace(rank=each.said.rank) if each.rank is None else each for each in own)
        return [each for each in labelled if each.rank is not None]

    @cached_property
    def hosts(self) -> dict[int, str | None]:
        """Each rank that printed something, and its host if the logs tell."""
        hosts: dict[int, str | None] = {}
        for rank, host in self._printed:
            if rank >= 0:
                hosts[rank] = hosts.get(rank) or host
        if not (0 < self._data.fields.ranks.world_size == len(hosts) and all(hosts.values())):
            for each in self.placements:
                hosts[each.rank or 0] = hosts.get(each.rank or 0) or each.host
        return hosts

    def rank_of(self, pid: str) -> int | None:
        told = {each.rank for each in self.placements if each.pid == pid.lstrip("0")}
        return told.pop() if len(told) == 1 else self._data.fields.ranks.of_pid(int(pid[:9]))

    @cached_property
    def ranks_of_tasks(self) -> set[tuple[int, int]]:
        """The pairs of srun's task and a rank that some record has."""
        pairs = {(each.said.says("task"), each.rank or 0) for each in self.placements}
        for stretch in self._data.stretches_with(self._lines):
            if stretch.has("task"):
                rows = stretch.within(self._lines).nonzero()[0]
                pairs.update(
                    (a, b) for a, b in distinct_rows(stretch["task"][rows], stretch.field("rank")[rows])
                )
        return {pair for pair in pairs if min(pair) >= 0}

    def _stated(self, name: str) -> set[int]:
        """The values of a field that the records state by themselves, which is quick."""
        values: set[int] = set()
        for stretch in self._data.stretches_with(self._lines):
            if stretch.has(name) and (column := stretch[name]).max(initial=ABSENT) >= 0:
                own = (stretch.field("own_host") if name == "host" else column)[stretch.within(self._lines)]
                values.update(own[np.diff(own, prepend=ABSENT) != 0].tolist())
        return values - {ABSENT}

    @cached_property
    def machines(self) -> list[str]:
        """The hosts that it ran on. An address counts only where no host has a name."""
        names = [self._data.fields.spell("host", number) for number in self._stated("host")]
        if not (names and self._stated("group_size")):  # NCCL names every rank's host
            names += (each.host for each in self.placements)
        every = set(map(machine, filter(None, names)))
        return sorted({host for host in every if not host[0].isdigit()} or every)

    @cached_property
    def size(self) -> int | None:
        """The number of ranks, if the logs give it, or if several have printed and none between them is missing."""
        if self.stated_size:
            labelled = (self._data.file_with_id[id].rank or 0 for id in self._lines)
            return max(self.stated_size, min(max([*labelled, *self._stated("rank")]) + 1, _MOST_RANKS))
        return len(self.hosts) if 1 < len(self.hosts) == len(self.world) else None

    @cached_property
    def stated_size(self) -> int:
        """The number of ranks that the logs give, or 0."""
        size, sizes = 0, messages(self._data.reader.formats, Role.WORLD_SIZE)
        for batch in self._data.mentions(sizes.queries, self._lines):
            size = max(size, int(batch["group_size"].max()))
            if batch := batch.only(batch["group_size"] < 0):  # less NCCL's
                stated = sizes_in(batch.stretch.statements, batch.rows, batch["template"], sizes)
                size = max([size, *(own for _, own in stated)])
        return min(size or max((each.size for each in self.placements), default=0), _MOST_RANKS)

    @cached_property
    def world(self) -> set[int]:
        """All ranks, with those that the stated world size implies but that never printed a line."""
        return set(range(min(max(max(self.hosts, default=-1) + 1, self.stated_size), _MOST_RANKS)))


def known_values(data: RunData, field: str) -> list[Any]:
    """A run's hosts, or its ranks: every one up to the highest seen or the size of NCCL's world."""
    seen = {n for stretch in data.stretches for n in distinct(stretch.field(field)).tolist()} - {ABSENT}
    if field == "host":
        return sorted(data.fields.strings[number] for number in seen)
    seen |= {file.rank for file in data.files if file.rank is not None}
    size = max(data.fields.ranks.world_size, max(seen, default=-1) + 1)
    return sorted(seen.union(range(min(size, _MOST_RANKS))))
