"""What the start of a log says, as a little plain data, and the ranks that follow from it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from logsearch.columns import ABSENT, BLANK, SPLIT, TEE_SAYS_RANK
from logsearch.runs.sightings import Sightings, processes_from

Question = Literal["start", "opening", "size", "works", "launches"]
"""Of a file: its first stamp, its `Opening`, the world's size that its messages state, and two tests of `Evidence`."""

READ = 4 << 20  # bytes of a file
FIELDS = ("pid", "task", "tee", "rank", "said_rank", "group_rank", "group_size", "device")
FLAGS = BLANK | SPLIT | TEE_SAYS_RANK

Speaker = tuple[str | None, int, int, int, int, int, int, int, int, int]
"""What a record says of its process: the host, the FIELDS, and the FLAGS."""


class Opening(NamedTuple):
    """Who writes the first READ bytes of a file. Its first lines are those in which a job's workers have started."""

    speakers: dict[Speaker, bool]  # in order, each with whether it is in the first lines
    placed: set[int]  # the ranks that workers give themselves in those lines, as in `rank 2 of 4`
    placed_size: int  # the most ranks that such a message gives, or 0
    rank: int | None  # the file's own


def size_of(files: Sequence[Opening], stated: Sequence[int]) -> int:
    """The number of ranks that their first lines give, or 0. `stated` are those of messages about the world's size."""
    of_nccl = (size for file in files for (*_, size, _, _), is_early in file.speakers.items() if is_early)
    return max([0, *of_nccl, *stated]) or max((file.placed_size for file in files), default=0)


def _sightings(files: Sequence[Opening]) -> Sightings:
    found = Sightings([], [])
    for place, file in enumerate(files):
        for host, pid, task, tee, rank, _, group_rank, group_size, device, flags in file.speakers:
            if group_size > 0 and not flags & SPLIT:
                found.members.append((host, pid, group_rank, group_size, device))
            if rank >= 0 or (tee >= 0 and host is not None):
                found.prefixes.append((host, place, pid, task, tee, rank))
    return found


def ranks_of(files: Sequence[Opening]) -> list[set[int]]:
    """The ranks in each file's first lines, as `runs.ranks` would give them to the records of a run of these files."""
    known = processes_from([_sightings(files)])
    hosts = [*known.host_names, None]
    of_process = {(hosts[host], pid): rank for host, pid, rank in known.ranks}
    of_tee = {(place, task, tee): rank for place, task, tee, rank in known.launched}
    ranks = [set(file.placed) for file in files]
    for place, file in enumerate(files):
        trusted = 0 if place in known.local_files else TEE_SAYS_RANK
        for (host, pid, task, tee, rank, said_rank, _, _, _, flags), is_early in file.speakers.items():
            if is_early and not flags & BLANK:
                for each in (
                    rank,
                    of_process.get((host, pid)),
                    of_tee.get((place, task, tee)),
                    tee if flags & trusted else ABSENT,
                    said_rank,
                    file.rank,
                ):
                    if each is not None and each >= 0:
                        ranks[place].add(each)
                        break
    return ranks
