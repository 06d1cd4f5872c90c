"""What the opening of a log says, as a little plain data, and the ranks that follow from it.

A file's *opening* is its first OPENING_BYTES. Its *first lines* are the `placements.START` in which workers start.
Nothing here needs NumPy, so the process that applies the rules need not import it. The answers are plain
tuples, since workers send one for each file, and a named tuple takes four times as long to pickle.
"""

from collections.abc import Sequence
from typing import Literal

from logsearch.columns import ABSENT, BLANK, SPLIT, TEE_SAYS_RANK
from logsearch.runs.sightings import ProcessRanks

OPENING_BYTES = 4 << 20
PROCESS_FLAGS = BLANK | SPLIT | TEE_SAYS_RANK

Question = Literal["first_stamp", "processes", "world_size", "has_steps", "is_launcher"]
"""What can be asked of a file's opening. `reading` has a class for each, which describes the answer."""


FirstStamp = tuple[float | None, int | None, tuple[int, int, str | None]]
"""The first timestamp of a file:

- its seconds since 1970, or None if the year that it was given puts it earlier;
- the minute of the file's first stamp that has a year, if any;
- what it was read from: its values in the columns "minute" and "micros", and the file's zone.
"""

PROCESS_COLUMNS = ("host", "pid", "task", "tee", "rank", "said_rank", "group_rank", "group_size", "device")
ProcessFields = tuple[str | None, int, int, int, int, int, int, int, int, int]
"""What one record says of the process that wrote it: the PROCESS_COLUMNS, and last its PROCESS_FLAGS."""

FileProcesses = tuple[dict[ProcessFields, bool], tuple[int, ...], int, int | None]
"""What a file's opening says of the processes that write it:

- the different `ProcessFields` in order, each with whether it is in the first lines;
- the ranks that messages such as `rank 2 of 4` give in the first lines;
- the largest number of ranks in those messages, or 0;
- the rank that the catalog has for the file.
"""


def world_size_of(files: Sequence[FileProcesses], stated: Sequence[int]) -> int:
    """The number of ranks that the files' first lines give, or 0. `stated` are their answers to "world_size"."""
    size = max(stated, default=0)
    for fields, _, _, _ in files:
        for (_, _, _, _, _, _, _, group_size, _, _), is_early in fields.items():
            size = max(size, group_size * is_early)
    return size or max((placed_size for _, _, placed_size, _ in files), default=0)


def _process_ranks(files: Sequence[FileProcesses]) -> tuple[ProcessRanks, bool]:
    """The ranks of the processes that write these files, and whether some record has a pid and no host."""
    members, prefixes, has_bare_pid = [], [], False
    for place, (fields, _, _, _) in enumerate(files):
        for host, pid, task, tee, rank, _, group_rank, group_size, device, flags in fields:
            has_bare_pid |= host is None and pid >= 0
            if group_size > 0 and not flags & SPLIT:
                members.append((host, pid, group_rank, group_size, device))
            if rank >= 0 or (tee >= 0 and host is not None):
                prefixes.append((host, place, pid, task, tee, rank))
    return ProcessRanks(members, prefixes), has_bare_pid


def ranks_of(files: Sequence[FileProcesses]) -> list[set[int]]:
    """The ranks in each file's first lines, if these files were one run.

    It trusts their sources in the order in which `runs.ranks` does for whole columns. A test holds the two equal.
    """
    known, has_bare_pid = _process_ranks(files)
    of_process = known.with_bare_pids() if has_bare_pid else known.by_process
    of_tee = {(place, task, tee): rank for place, task, tee, rank in known.launched}
    ranks = [set(placed_ranks) for _, placed_ranks, _, _ in files]
    for place, (fields, _, _, file_rank) in enumerate(files):
        for (host, pid, task, tee, rank, said_rank, _, _, _, flags), is_early in fields.items():
            if not is_early or flags & BLANK:
                continue
            for each in (
                rank,
                of_process.get((host, pid)),
                of_tee.get((place, task, tee)),
                tee if flags & TEE_SAYS_RANK and place not in known.local_files else ABSENT,
                said_rank,
                file_rank,
            ):
                if each is not None and each >= 0:
                    ranks[place].add(each)
                    break
    return ranks
