"""Global ranks, from what a whole run says about its processes.

In order of trust: a prefix that can only be global, the process's rank in NCCL's world communicator,
a launcher's `[rankN]:`, a rank that the message states, and the file's name.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, SPLIT, TEE_SAYS_RANK
from logsearch.runs.arrow_columns import Column
from logsearch.runs.distinct import distinct_rows
from logsearch.runs.stretch import Rows, Stretch

Hosts = Callable[[Rows], Column]
"""Gives each record's own host as a number that is the same throughout the run."""

Triples = Sequence[Sequence[int]]


class Processes(NamedTuple):
    """What a run says of them, in a form that JSON holds. Hosts are numbers, and files are places in the run."""

    world_size: int
    ranks: Triples  # host, pid, rank
    hosts: Triples  # 0, rank, host
    launched: Sequence[
        tuple[int, bool, Triples]
    ]  # a file; whether its launcher's numbers are local; task, number, rank


class _Process(NamedTuple):
    host: int
    pid: int


class _Membership(NamedTuple):
    rank: int
    size: int
    device: int


def _pair(a: Column, b: Column) -> Column:
    paired: Column = a.astype(np.int64) << 32 | b.astype(np.int64) & 0xFFFFFFFF
    return paired


class _Lookup:
    """The third of each triple, by the other two."""

    def __init__(self, triples: Triples) -> None:
        a, b, values = np.array(triples, np.int64).T
        order = np.argsort(keys := _pair(a, b))
        self._keys, self._values = keys[order], values[order]

    def __call__(self, a: Column, b: Column) -> Column:
        wanted = _pair(a, b)
        places = np.minimum(self._keys.searchsorted(wanted), len(self._keys) - 1)
        return np.where(self._keys[places] == wanted, self._values[places], ABSENT)


def _unanimous(triples: Iterable[Sequence[int]]) -> list[tuple[int, int, int]]:
    values = defaultdict(set)
    for a, b, value in triples:
        values[a, b].add(value)
    return [(*key, *found) for key, found in values.items() if len(found) == 1]  # type: ignore[misc]


def _world_ranks(largest: dict[_Process, _Membership]) -> dict[_Process, int]:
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


def _said(stretch: Stretch, hosts: Hosts, chosen: Column, *names: str) -> Iterator[tuple[int, ...]]:
    """The different combinations of host and these columns, in order of first appearance."""
    if len(rows := np.flatnonzero(chosen)):
        yield from distinct_rows(hosts(stretch)[rows], *(stretch[name][rows] for name in names))


class Witnesses:
    """Gathers what a run says of its processes. Hearing a record twice changes nothing."""

    def __init__(self) -> None:
        self._largest: dict[_Process, _Membership] = {}
        self._prefixes: dict[tuple[int, ...], None] = {}

    def hear(self, file: int, stretch: Stretch, hosts: Hosts) -> None:
        """Takes a stretch with its file's place."""
        largest, prefixes = self._largest, self._prefixes
        if stretch.has("group_size"):
            chosen = (stretch["group_size"] > 0) & (stretch["flags"] & SPLIT == 0)
            for host, pid, *member in _said(
                stretch, hosts, chosen, "pid", "group_rank", "group_size", "device"
            ):
                process = _Process(host, pid)
                if process not in largest or member[1] > largest[process].size:
                    largest[process] = _Membership(*member)
        if stretch.has("rank") or (stretch.has("tee") and stretch.has("host")):
            chosen = (stretch["rank"] >= 0) | ((stretch["tee"] >= 0) & (stretch["host"] >= 0))
            found = _said(stretch, hosts, chosen, "pid", "task", "tee", "rank")
            prefixes.update(dict.fromkeys((file, *row) for row in found))

    def processes(self) -> Processes:
        return _processes(self._largest, self._prefixes)


def _processes(largest: dict[_Process, _Membership], prefixes: dict[tuple[int, ...], None]) -> Processes:
    ranks, launched = _world_ranks(largest), defaultdict(list)
    for file, host, pid, task, tee, rank in prefixes:
        if rank >= 0 and host >= 0 and pid >= 0:
            ranks[_Process(host, pid)] = rank
        rank = rank if rank >= 0 else ranks.get(_Process(host, pid), ABSENT)
        if tee >= 0 and rank >= 0:
            launched[file].append((task, tee, rank))
    named = [(0, rank, host) for _, host, _, _, _, rank in prefixes if host >= 0 and rank >= 0]
    # A record with a pid and no host, such as libfabric's, is placed if only one process has that pid.
    by_pid = {
        _Process(a, pid): rank
        for a, pid, rank in _unanimous((ABSENT, each.pid, ranks[each]) for each in ranks)
    }
    return Processes(
        max((member.size for member in largest.values()), default=0),
        [(*process, rank) for process, rank in (ranks | by_pid).items()],
        _unanimous([*named, *((0, rank, host) for (host, _), rank in ranks.items())]),
        [(file, any(tee != rank for _, tee, rank in own), _unanimous(own)) for file, own in launched.items()],
    )


class Ranks:
    """`ids` are those of the run's files, in order."""

    def __init__(self, known: Processes, ids: Sequence[int]) -> None:
        self.world_size = known.world_size
        self._of_process = _Lookup(known.ranks) if known.ranks else None
        self._host_of = _Lookup(known.hosts) if known.hosts else None
        self._local_files = {ids[file] for file, local, _ in known.launched if local}
        self._of_tee = {ids[file]: _Lookup(triples) for file, _, triples in known.launched if triples}

    def ranks(self, stretch: Rows, hosts: Hosts) -> Column:
        ranks = stretch["rank"].astype(np.int64)

        def otherwise(values: Column | int) -> None:
            np.copyto(ranks, values, where=ranks < 0)

        if self._of_process and stretch.has("pid") and (stretch["pid"] >= 0).any():
            otherwise(self._of_process(hosts(stretch), stretch["pid"]))
        if stretch.has("tee"):
            if of_tee := self._of_tee.get(stretch.file.id):
                otherwise(of_tee(stretch["task"], stretch["tee"]))
            if stretch.file.id not in self._local_files:
                otherwise(np.where(stretch["flags"] & TEE_SAYS_RANK, stretch["tee"], ABSENT))
        if stretch.has("said_rank"):
            otherwise(stretch["said_rank"])
        if stretch.file.rank is not None:
            otherwise(stretch.file.rank)
        return ranks

    def local_ranks(self, stretch: Rows) -> Column:
        """A lone `[rankN]:` counts as local only in a file where such a number is seen to differ from the rank."""
        if stretch.file.id in self._local_files:
            return stretch["tee"]
        return np.where(
            (stretch["flags"] & TEE_SAYS_RANK == 0) | (stretch["rank"] >= 0), stretch["tee"], ABSENT
        )

    def hosts(self, hosts: Column, ranks: Column) -> Column:
        """The record's own host, else its rank's."""
        if not self._host_of or (hosts >= 0).all():
            return hosts
        return np.where(hosts >= 0, hosts, self._host_of(np.zeros_like(ranks), ranks))
