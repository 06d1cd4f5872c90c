"""Gives records their global rank and host, from what their whole run says about its processes.

In order of trust: a prefix that can only be global, the process's rank in NCCL's world communicator,
a launcher's `[rankN]:`, a rank that the message states, and the file's name.
"""

from collections.abc import Callable, Sequence, Set
from functools import cached_property

import numpy as np

from logsearch.columns import ABSENT, TEE_SAYS_RANK
from logsearch.runs.sightings import Processes, Triples
from logsearch.runs.stretch import Stretch
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column

Hosts = Sequence[tuple[int, str]]
"""Some ranks, each with its host."""


def _pair(a: Column, b: Column) -> Column:
    paired: Column = a.astype(np.int64) << 32 | b.astype(np.int64) & 0xFFFFFFFF
    return paired


class _Lookup:
    """Finds the third of each triple by the other two."""

    def __init__(self, triples: Triples) -> None:
        a, b, values = np.array(triples, np.int64).T
        order = np.argsort(keys := _pair(a, b))
        self._keys, self._values = keys[order], values[order]

    def __call__(self, a: Column, b: Column) -> Column:
        wanted = _pair(a, b)
        places = np.minimum(self._keys.searchsorted(wanted), len(self._keys) - 1)
        return np.where(self._keys[places] == wanted, self._values[places], ABSENT)


def may_have_rank(file: File, present: Set[str]) -> bool:
    """False if records of this file that state only these fields have nothing that `Ranks.ranks` goes by."""
    return file.rank is not None or not present.isdisjoint(("rank", "pid", "tee", "said_rank"))


class Ranks:
    """`ids` are those of the run's files, in order. `number_of` gives the number that stands for a host in columns."""

    def __init__(
        self,
        known: Processes,
        ids: Sequence[int],
        number_of: Callable[[str], int],
        stated: Callable[[], Hosts],
    ) -> None:
        """`stated` gives the hosts that workers name as they start. It is called only if some rank lacks one."""
        self._stated, self._number_of = stated, number_of
        self._has_all_hosts = 0 < known.world_size <= len(known.hosts)
        self.world_size, number = known.world_size, [*map(number_of, known.host_names), ABSENT]
        ranks = [(number[host], pid, rank) for host, pid, rank in known.ranks]
        self._of_process = _Lookup(ranks) if ranks else None
        self._host_of = (
            _Lookup([(0, rank, number[host]) for _, rank, host in known.hosts]) if known.hosts else None
        )
        self._local_files = {ids[file] for file in known.local_files}
        self._tasks: dict[tuple[int, int], int] = {}  # a number for each pair of a file's id and a task
        tees = [
            (self._tasks.setdefault((ids[file], task), len(self._tasks)), *rest)
            for file, task, *rest in known.launched
        ]
        self._task_of = _Lookup([(*key, number) for key, number in self._tasks.items()]) if tees else None
        self._of_tee = _Lookup(tees) if tees else None

    def of_pid(self, pid: int) -> int | None:
        """The rank of the one process that has this pid."""
        rank = self._of_process(np.array([ABSENT]), np.array([pid])).item() if self._of_process else ABSENT
        return None if rank < 0 else int(rank)

    def _is_local(self, stretch: Stretch) -> Column:
        return stretch.per_row([part.file.id in self._local_files for part in stretch.parts])

    def ranks(self, stretch: Stretch) -> Column:
        ranks = stretch["rank"].astype(np.int64)

        def otherwise(values: Column) -> None:
            np.copyto(ranks, values, where=ranks < 0)

        if self._of_process and stretch.has("pid"):
            otherwise(self._of_process(stretch.field("own_host"), stretch["pid"]))
        if stretch.has("tee") and (stretch["tee"] >= 0).any():
            if self._task_of and self._of_tee:
                tasks = self._task_of(
                    stretch.per_row([part.file.id for part in stretch.parts]), stretch["task"]
                )
                otherwise(self._of_tee(tasks, stretch["tee"]))
            trusted = (stretch["flags"] & TEE_SAYS_RANK != 0) & ~self._is_local(stretch)
            otherwise(np.where(trusted, stretch["tee"], ABSENT))
        if stretch.has("said_rank"):
            otherwise(stretch["said_rank"])
        if any(part.file.rank is not None for part in stretch.parts):
            otherwise(
                stretch.per_row(
                    [ABSENT if part.file.rank is None else part.file.rank for part in stretch.parts]
                )
            )
        return ranks

    def local_ranks(self, stretch: Stretch) -> Column:
        """A lone `[rankN]:` counts as local only in a file where such a number is seen to differ from the rank."""
        local = self._is_local(stretch) | (stretch["flags"] & TEE_SAYS_RANK == 0) | (stretch["rank"] >= 0)
        return np.where(local, stretch["tee"], ABSENT)

    @cached_property
    def _stated_host_of(self) -> _Lookup | None:
        stated = [] if self._has_all_hosts else self._stated()
        return _Lookup([(0, rank, self._number_of(host)) for rank, host in stated]) if stated else None

    def hosts(self, stretch: Stretch) -> Column:
        """The record's own host, else its rank's."""
        hosts = stretch.field("own_host")
        if (hosts >= 0).all() or not (lacking := (hosts < 0) & (stretch.field("rank") >= 0)).any():
            return hosts
        ranks, hosts = stretch.field("rank")[lacking], hosts.copy()
        found = self._host_of(np.zeros_like(ranks), ranks) if self._host_of else np.full(len(ranks), ABSENT)
        if (found < 0).any() and self._stated_host_of:
            found = np.where(found >= 0, found, self._stated_host_of(np.zeros_like(ranks), ranks))
        hosts[lacking] = found
        return hosts
