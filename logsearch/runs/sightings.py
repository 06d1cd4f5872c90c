"""Works out which rank each process is, and on which host, from the different things that records say of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from logsearch.columns import ABSENT

Triples = Sequence[Sequence[int]]


class _Process(NamedTuple):
    host: int
    pid: int


class _Membership(NamedTuple):
    rank: int
    size: int
    device: int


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
    users: dict[tuple[int, int], int] = defaultdict(int)
    launches = defaultdict(list)
    for process, member in largest.items():
        users[process.host, member.device] += 1
        launches[users[process.host, member.device]].append(process)
    ranks = {}
    for processes in launches.values():
        size = max(largest[process].size for process in processes)
        world = [process for process in processes if largest[process].size == size]
        if len({(process.host, largest[process].rank) for process in world}) == len(world):
            ranks.update({process: largest[process].rank for process in world})
    return ranks


def processes_from(sightings: Iterable[Sightings]) -> Processes:
    """Takes those of a whole run, in order. A record that is sighted twice changes nothing."""
    numbers: dict[str | None, int] = {None: ABSENT}
    largest: dict[_Process, _Membership] = {}
    prefixes: dict[tuple[int, ...], None] = {}
    for members, prefixed in sightings:
        for host, pid, *member in members:
            process = _Process(numbers.setdefault(host, len(numbers) - 1), pid)
            if process not in largest or member[1] > largest[process].size:
                largest[process] = _Membership(*member)
        prefixes |= {(numbers.setdefault(host, len(numbers) - 1), *rest): None for host, *rest in prefixed}
    ranks, launched = _world_ranks(largest), []
    for host, file, pid, task, tee, rank in prefixes:
        if rank >= 0 and host >= 0 and pid >= 0:
            ranks[_Process(host, pid)] = rank
        rank = rank if rank >= 0 else ranks.get(_Process(host, pid), ABSENT)
        if tee >= 0 and rank >= 0:
            launched.append((file, task, tee, rank))
    named = [(0, rank, host) for host, *_, rank in prefixes if host >= 0 and rank >= 0]
    # A record with a pid and no host, such as libfabric's, is placed if only one process has that pid.
    by_pid = {
        _Process(ABSENT, pid): rank for pid, rank in unanimous((each.pid, ranks[each]) for each in ranks)
    }
    return Processes(
        [name for name in numbers if name is not None],
        max((member.size for member in largest.values()), default=0),
        [(*process, rank) for process, rank in (ranks | by_pid).items()],
        unanimous([*named, *((0, rank, host) for (host, _), rank in ranks.items())]),
        sorted({file for file, _, tee, rank in launched if tee != rank}),
        unanimous(launched),
    )
