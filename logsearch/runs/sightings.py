"""Works out which rank each process is, and on which host, from the different things that records say of it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from logsearch.columns import ABSENT

Triples = Sequence[Sequence[int]]


_Process = tuple[str | None, int]  # its host and pid
_Membership = tuple[int, int, int]  # its rank in a communicator of NCCL, that one's size, and its device


class Sightings(NamedTuple):
    """The different things that some records say of processes, in order. A host is its name, or None."""

    members: list[Any]  # of NCCL's communicators: host, pid, rank, size, device
    prefixes: list[Any]  # host, file's place, pid, srun's task, a launcher's number, rank


class Processes(NamedTuple):
    """What a run says of its processes. A host is an index into `host_names`, and a file is its place in the run."""

    host_names: list[str]
    world_size: int
    ranks: Triples  # host, pid, rank
    hosts: Triples  # 0, rank, host
    local_files: list[int]  # those in which a launcher's numbers are seen to differ from the ranks
    launched: Sequence[Sequence[int]]  # file, srun's task, a launcher's number, rank


def unanimous(rows: Iterable[tuple[Any, ...]]) -> list[Any]:
    """The different rows, less those whose last value another row with the same start contradicts."""
    found: dict[tuple[Any, ...], tuple[Any, ...] | None] = {}
    for row in rows:
        if found.setdefault(row[:-1], row) != row:
            found[row[:-1]] = None
    return list(filter(None, found.values()))


def _world_ranks(largest: dict[_Process, _Membership]) -> dict[_Process, int]:
    """A process's largest communicator is the world unless another of the same launch is larger, or has
    the same rank. The n-th process to use a device belongs to the n-th launch."""
    users: dict[tuple[str | None, int], int] = {}
    # For each launch, the size of its largest communicators, and the ranks in those.
    launches: dict[int, tuple[int, dict[_Process, int]]] = {}
    for process, (rank, size, device) in largest.items():
        launch = users[process[0], device] = users.get((process[0], device), 0) + 1
        if launch not in launches or size > launches[launch][0]:
            launches[launch] = size, {}
        if size == launches[launch][0]:
            launches[launch][1][process] = rank
    ranks: dict[_Process, int] = {}
    for _, world in launches.values():
        if len(world) == 1 or len({(host, rank) for (host, _), rank in world.items()}) == len(world):
            ranks |= world
    return ranks


class ProcessRanks:
    """The rank of each process, by the sightings of a whole run in order. A repeated sighting changes nothing."""

    def __init__(self, members: Iterable[Any], prefixes: Iterable[Any]) -> None:
        self.largest: dict[_Process, _Membership] = {}
        for host, pid, rank, size, device in members:
            if (host, pid) not in self.largest or size > self.largest[host, pid][1]:
                self.largest[host, pid] = rank, size, device
        self.by_process, launched = _world_ranks(self.largest), []
        for host, file, pid, task, tee, rank in dict.fromkeys(prefixes):
            if rank >= 0 and host is not None and pid >= 0:
                self.by_process[host, pid] = rank
            rank = rank if rank >= 0 else self.by_process.get((host, pid), ABSENT)
            if tee >= 0 and rank >= 0:
                launched.append((file, task, tee, rank))
        self.local_files = {file for file, _, tee, rank in launched if tee != rank}
        """The places of the files in which a launcher's numbers differ from the ranks."""
        self.launched = unanimous(launched)
        """Rows of a file's place, srun's task, a launcher's number, and the rank that those mean."""

    def with_bare_pids(self) -> dict[_Process, int]:
        """A record with a pid and no host, such as libfabric's, is placed if only one process has that pid."""
        by_pid = unanimous((pid, rank) for (_, pid), rank in self.by_process.items())
        return self.by_process | {(None, pid): rank for pid, rank in by_pid}


def processes_from(sightings: Iterable[Sightings]) -> Processes:
    """Takes those of a whole run, in order."""
    hosts: dict[str | None, None] = {}
    members, prefixes = dict[tuple[Any, ...], None](), dict[tuple[Any, ...], None]()
    for each in sightings:
        members |= dict.fromkeys(map(tuple, each.members))
        prefixes |= dict.fromkeys(map(tuple, each.prefixes))
        hosts |= dict.fromkeys(row[0] for row in chain(*each))
    known, names = ProcessRanks(members, prefixes), [host for host in hosts if host is not None]
    numbers = {None: ABSENT} | {name: number for number, name in enumerate(names)}
    named = [(host, rank) for host, *_, rank in prefixes if host is not None and rank >= 0]
    named += ((host, rank) for (host, _), rank in known.by_process.items())
    return Processes(
        names,
        max((size for _, size, _ in known.largest.values()), default=0),
        [(numbers[host], pid, rank) for (host, pid), rank in known.with_bare_pids().items()],
        unanimous((0, rank, numbers[host]) for host, rank in named),
        sorted(known.local_files),
        known.launched,
    )
