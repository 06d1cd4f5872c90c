"""Global ranks, from what a whole run says about its processes.

In order of trust: a prefix that can only be global, the process's rank in NCCL's world communicator,
a launcher's `[rankN]:`, a rank that the message states, and the file's name.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, SPLIT, TEE_SAYS_RANK
from logsearch.runs.arrow_columns import Column
from logsearch.runs.stretch import Stretch

Hosts = Callable[[Stretch], Column]
"""Gives each record's own host as a number that is the same throughout the run."""


class Process(NamedTuple):
    host: int
    pid: int


class _Membership(NamedTuple):
    rank: int
    size: int
    device: int


def _distinct(rows: Column, *arrays: Column) -> Iterator[tuple[int, ...]]:
    """The different combinations of values in these rows, in order of first appearance."""
    table = np.stack([array[rows] for array in arrays])
    changes = np.ones(table.shape[1], bool)
    changes[1:] = (table[:, 1:] != table[:, :-1]).any(axis=0)
    return iter(dict.fromkeys(zip(*table[:, changes].tolist(), strict=True)))


def _pair(a: Column, b: Column) -> Column:
    paired: Column = a.astype(np.int64) << 32 | b.astype(np.int64) & 0xFFFFFFFF
    return paired


def _looked_up(table: dict[tuple[int, int], int], a: Column, b: Column) -> Column:
    keys = _pair(*np.array(list(table)).T)
    order = np.argsort(keys)
    wanted = _pair(a, b)
    places = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[places] == wanted, np.array(list(table.values()))[places], ABSENT)


def _unanimous(pairs: Iterable[tuple[tuple[int, int], int]]) -> dict[tuple[int, int], int]:
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: min(found) for key, found in values.items() if len(found) == 1}


def _world_ranks(largest: dict[Process, _Membership]) -> dict[Process, int]:
    """A process's largest communicator is the world unless another of the same launch is larger, or has
    the same rank. The n-th process to use a device belongs to the n-th launch."""
    users: Counter[tuple[int, int]] = Counter()
    launches = defaultdict(list)
    for process, member in largest.items():
        users[process.host, member.device] += 1
        launches[users[process.host, member.device]].append(process)
    ranks = {}
    for processes in launches.values():
        size = max(largest[process].size for process in processes)
        world = [process for process in processes if largest[process].size == size]
        on_hosts = Counter((process.host, largest[process].rank) for process in world)
        if max(on_hosts.values()) == 1:
            ranks.update({process: largest[process].rank for process in world})
    return ranks


class Ranks:
    def __init__(self, stretches: Callable[[], Iterable[Stretch]], hosts: Hosts) -> None:
        self._hosts = hosts
        largest: dict[Process, _Membership] = {}
        prefixes: dict[tuple[int, ...], None] = {}
        for stretch in stretches():
            if stretch.has("group_size"):
                rows = np.flatnonzero((stretch["group_size"] > 0) & (stretch["flags"] & SPLIT == 0))
                names = ("pid", "group_rank", "group_size", "device")
                for host, pid, *member in _distinct(rows, hosts(stretch), *(stretch[name] for name in names)):
                    process = Process(host, pid)
                    if process not in largest or member[1] > largest[process].size:
                        largest[process] = _Membership(*member)
            if (stretch.has("tee") or stretch.has("rank")) and any(map(stretch.has, ("rank", "host"))):
                rows = np.flatnonzero(
                    (stretch["rank"] >= 0) | ((stretch["tee"] >= 0) & (stretch["host"] >= 0))
                )
                found = _distinct(
                    rows, hosts(stretch), *(stretch[name] for name in ("pid", "task", "tee", "rank"))
                )
                prefixes.update(dict.fromkeys((stretch.file.id, *row) for row in found))
        self.of_process = _world_ranks(largest)
        self.world_size = max((member.size for member in largest.values()), default=0)
        launched = []  # (file, task, the launcher's number, the global rank)
        for file, host, pid, task, tee, rank in prefixes:
            if rank >= 0 and host >= 0 and pid >= 0:
                self.of_process[Process(host, pid)] = rank
            rank = rank if rank >= 0 else self.of_process.get(Process(host, pid), ABSENT)
            if tee >= 0 and rank >= 0:
                launched.append((file, task, tee, rank))
        self._local_files = {file for file, _, tee, rank in launched if tee != rank}
        self._of_tee: dict[int, list[tuple[tuple[int, int], int]]] = defaultdict(list)
        for file, task, tee, rank in launched:
            self._of_tee[file].append(((task, tee), rank))
        processes = self.of_process.items()
        self._of_process = {(host, pid): rank for (host, pid), rank in processes}
        # A record with a pid and no host, such as libfabric's, is placed if only one process has that pid.
        self._of_process |= _unanimous(((ABSENT, pid), rank) for (_, pid), rank in processes)
        named = [((0, rank), host) for _, host, _, _, _, rank in prefixes if host >= 0 and rank >= 0]
        self._host_of = _unanimous([*named, *(((0, rank), host) for (host, _), rank in processes)])

    def ranks(self, stretch: Stretch) -> Column:
        ranks = stretch["rank"].astype(np.int64)

        def otherwise(values: Column | int) -> None:
            np.copyto(ranks, values, where=ranks < 0)

        if self._of_process and stretch.has("pid"):
            otherwise(_looked_up(self._of_process, self._hosts(stretch), stretch["pid"]))
        if stretch.has("tee"):
            if of_tee := _unanimous(self._of_tee.get(stretch.file.id, ())):
                otherwise(_looked_up(of_tee, stretch["task"], stretch["tee"]))
            if stretch.file.id not in self._local_files:
                otherwise(np.where(stretch["flags"] & TEE_SAYS_RANK, stretch["tee"], ABSENT))
        if stretch.has("said_rank"):
            otherwise(stretch["said_rank"])
        if stretch.file.rank is not None:
            otherwise(stretch.file.rank)
        return ranks

    def local_ranks(self, stretch: Stretch) -> Column:
        """A lone `[rankN]:` counts as local only in a file where such a number is seen to differ from the rank."""
        if stretch.file.id in self._local_files:
            return stretch["tee"]
        return np.where(
            (stretch["flags"] & TEE_SAYS_RANK == 0) | (stretch["rank"] >= 0), stretch["tee"], ABSENT
        )

    def hosts(self, stretch: Stretch, ranks: Column) -> Column:
        """The record's own host, else its rank's."""
        hosts = self._hosts(stretch)
        if not self._host_of:
            return hosts
        return np.where(hosts >= 0, hosts, _looked_up(self._host_of, np.zeros_like(ranks), ranks))
