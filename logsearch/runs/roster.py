"""Which ranks an attempt had, and on which hosts."""

from functools import cached_property
from typing import Any

import numpy as np

from logsearch.columns import ABSENT, BLANK
from logsearch.formats.messages import Role, messages
from logsearch.runs.run import Attempt, RunData
from logsearch.tables.distinct import distinct_rows

_MOST_RANKS = 1_000_000


def machine(host: str) -> str:
    """One name for a host, which programs print in either letter case, and with or without its domain."""
    return host.lower() if host.replace(".", "").isdigit() else host.lower().partition(".")[0]


class Roster:
    def __init__(self, data: RunData, attempt: Attempt) -> None:
        self._data, self._attempt = data, attempt

    @cached_property
    def hosts(self) -> dict[int, str | None]:
        """Each rank that printed something, and its host if the logs tell."""
        hosts: dict[int, str | None] = {}
        for stretch in self._data.stretches_with(self._attempt.lines):
            if (ranked := (ranks := stretch.field("rank")) >= 0).any():
                rows = (
                    ranked & stretch.within(self._attempt.lines) & (stretch["flags"] & BLANK == 0)
                ).nonzero()[0]
                for rank, host in distinct_rows(ranks[rows], stretch.field("host")[rows]):
                    hosts[rank] = hosts.get(rank) or self._data.fields.spell("host", host)
        return hosts

    @cached_property
    def world(self) -> set[int]:
        """All ranks, with those that the stated world size implies but that never printed a line."""
        size, sizes = max(self.hosts, default=-1) + 1, messages(self._data.reader.formats, Role.WORLD_SIZE)
        for batch in self._data.mentions(sizes.queries, self._attempt.lines):
            for said in batch:
                stated = next(sizes.groups("size", said.text), "")
                size = max(size, int(stated[:9]) if stated.isdecimal() else 0)
        return set(range(min(size, _MOST_RANKS)))


def known_values(data: RunData, field: str) -> list[Any]:
    """A run's hosts, or its ranks: every one up to the highest seen or the size of NCCL's world."""
    seen = {n for stretch in data.stretches for n in np.unique(stretch.field(field)).tolist()} - {ABSENT}
    if field == "host":
        return sorted(data.fields.strings[number] for number in seen)
    seen |= {file.rank for file in data.files if file.rank is not None}
    size = max(data.fields.ranks.world_size, max(seen, default=-1) + 1)
    return sorted(seen.union(range(min(size, _MOST_RANKS))))
