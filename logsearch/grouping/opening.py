"""What the opening of a log says, as a little plain data, and the ranks that follow from it.

A file's *opening* is its first OPENING_BYTES. Its *first lines* are the `placements.START` in which workers start.
Nothing here needs NumPy, so the process that applies the rules need not import it.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from logsearch.columns import ABSENT, BLANK, SPLIT, TEE_SAYS_RANK
from logsearch.runs.sightings import Sightings, processes_from

OPENING_BYTES = 4 << 20
PROCESS_FLAGS = BLANK | SPLIT | TEE_SAYS_RANK

Question = Literal["first_stamp", "processes", "world_size", "has_steps", "is_launcher"]
"""What can be asked of a file's opening. `reading` has a class for each, which describes the answer."""


class FirstStamp(NamedTuple):
    """The first timestamp of a file."""

    seconds: float | None  # since 1970; None if the year that it was given puts it earlier
    date: int | None  # the minute of the file's first stamp that has a year, if any
    minute: int  # as the columns of these names have it
    micros: int
    zone: str | None


class ProcessFields(NamedTuple):
    """What one record says of the process that wrote it, in the columns of these names."""

    host: str | None
    pid: int
    task: int
    tee: int
    rank: int
    said_rank: int
    group_rank: int
    group_size: int
    device: int
    flags: int  # only the PROCESS_FLAGS


class FileProcesses(NamedTuple):
    """What a file's opening says of the processes that write it."""

    fields: dict[
        ProcessFields, bool
    ]  # the different ones in order, each with whether it is in the first lines
    placed_ranks: set[int]  # those that messages such as `rank 2 of 4` give in the first lines
    placed_size: int  # the largest number of ranks in those messages, or 0
    file_rank: int | None  # the rank that the catalog has for the file


def world_size_of(files: Sequence[FileProcesses], stated: Sequence[int]) -> int:
    """The number of ranks that the files' first lines give, or 0. `stated` are their answers to "world_size"."""
    of_nccl = (each.group_size for file in files for each, is_early in file.fields.items() if is_early)
    return max([0, *of_nccl, *stated]) or max((file.placed_size for file in files), default=0)


def _sightings(files: Sequence[FileProcesses]) -> Sightings:
    found = Sightings([], [])
    for place, file in enumerate(files):
        for each in file.fields:
            if each.group_size > 0 and not each.flags & SPLIT:
                found.members.append((each.host, each.pid, each.group_rank, each.group_size, each.device))
            if each.rank >= 0 or (each.tee >= 0 and each.host is not None):
                found.prefixes.append((each.host, place, each.pid, each.task, each.tee, each.rank))
    return found


def ranks_of(files: Sequence[FileProcesses]) -> list[set[int]]:
    """The ranks in each file's first lines, if these files were one run.

    It trusts their sources in the order in which `runs.ranks` does for whole columns. A test holds the two equal.
    """
    known = processes_from([_sightings(files)])
    hosts, local_files = [*known.host_names, None], set(known.local_files)
    of_process = {(hosts[host], pid): rank for host, pid, rank in known.ranks}
    of_tee = {(place, task, tee): rank for place, task, tee, rank in known.launched}
    ranks = [set(file.placed_ranks) for file in files]
    for place, file in enumerate(files):
        for each, is_early in file.fields.items():
            if not is_early or each.flags & BLANK:
                continue
            for rank in (
                each.rank,
                of_process.get((each.host, each.pid)),
                of_tee.get((place, each.task, each.tee)),
                each.tee if each.flags & TEE_SAYS_RANK and place not in local_files else ABSENT,
                each.said_rank,
                file.file_rank,
            ):
                if rank is not None and rank >= 0:
                    ranks[place].add(rank)
                    break
    return ranks
