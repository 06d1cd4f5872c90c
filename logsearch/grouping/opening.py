"""What the opening of a log says, as a little plain data, and the ranks that follow from it.

A file's *opening* is its first OPENING_BYTES. Its *first lines* are the `start_messages.START` in which workers start.
Nothing here needs NumPy, so the process that applies the rules need not import it. The answers are plain
tuples, since workers send one for each file, and a named tuple takes four times as long to pickle.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count
from struct import Struct
from typing import Any, Literal

from logsearch.columns import ABSENT, BLANK, SPLIT, TEE_SAYS_RANK
from logsearch.runs.sightings import ProcessRanks

OPENING_BYTES = 4 << 20
PROCESS_FLAGS = BLANK | SPLIT | TEE_SAYS_RANK

Question = Literal["first_stamp", "processes", "world_size", "has_steps", "is_launcher"]
"""What can be asked of a file's opening. `reading` and `reading_text` describe the answers."""


FirstStamp = tuple[float | None, int, int, int, str | None]
"""The first timestamp in a file's first lines:

- its seconds since 1970, or None if there is none or the year that it was given puts it earlier;
- the minute of the file's first stamp that has a year, or ABSENT;
- what it was read from: its values in the columns "minute" and "micros", which may be ABSENT, and the file's zone.
"""

PROCESS_COLUMNS = ("host", "pid", "task", "tee", "rank", "said_rank", "group_rank", "group_size", "device")
RECORD = Struct(f"{len(PROCESS_COLUMNS) + 2}i")
"""What one record says of the process that wrote it: the PROCESS_COLUMNS, its PROCESS_FLAGS, and whether it is in the
first lines. The host and the pid are places in their file's lists of those."""

ProcessPattern = tuple[bytes, tuple[int, ...], int | None]
"""What a file says of its processes, less which hosts and pids they are. It recurs for one rank in many jobs.

- its records in order, each packed as a RECORD, less most that repeat an earlier one;
- the ranks that messages such as `rank 2 of 4` give in the first lines;
- the rank that the catalog has for the file.
"""

FileProcesses = tuple[ProcessPattern, tuple[str, ...], tuple[int, ...], int, int]
"""What a file's opening says of the processes that write it:

- their pattern, and its hosts and pids;
- the size of NCCL's largest communicator in the first lines, or 0;
- the largest number of ranks that messages such as `rank 2 of 4` give there, or 0.
"""


def sizes_alone(files: Iterable[FileProcesses], stated: Iterable[int]) -> list[int]:
    """The number of ranks that each file's first lines give, or 0. `stated` are their answers to "world_size"."""
    pairs = zip(files, stated, strict=True)
    return [(own if own > of_nccl else of_nccl) or placed for (_, _, _, of_nccl, placed), own in pairs]


def world_size_of(files: Sequence[FileProcesses], stated: Sequence[int]) -> int:
    """As `sizes_alone`, for the files of one job together."""
    sure = max([0, *stated, *[of_nccl for _, _, _, of_nccl, _ in files]])
    return sure or max([placed for _, _, _, _, placed in files], default=0)


def _renumbered(values: Iterable[Iterable[Hashable]]) -> tuple[int, ...]:
    """Numbers that tell only which of all these values are equal."""
    joined = list(chain.from_iterable(values))
    return tuple(map(dict(zip(joined, count())).__getitem__, joined))


def pattern_of(files: Sequence[FileProcesses]) -> Hashable:
    """All that `ranks_of` depends on: the files' patterns, and which of their hosts and pids are the same."""
    if len(files) < 2:
        return files[0][0] if files else None
    patterns, hosts, pids, _, _ = zip(*files, strict=True)
    return patterns, _renumbered(hosts), _renumbered(pids)


def _records(file: FileProcesses) -> list[tuple[Any, ...]]:
    """Each RECORD, with its host's name or None, and with its pid."""
    (packed, _, _), hosts, pids, _, _ = file
    names, numbers = (*hosts, None), (*pids, ABSENT)
    return [(names[record[0]], numbers[record[1]]) + record[2:] for record in RECORD.iter_unpack(packed)]


def _process_ranks(records: Sequence[list[tuple[Any, ...]]]) -> tuple[ProcessRanks, bool]:
    """Takes each file's `_records`. Gives their processes' ranks, and whether some record has a pid and no host."""
    members, prefixes, has_bare_pid = [], [], False
    for place, own in enumerate(records):
        for host, pid, task, tee, rank, _, group_rank, group_size, device, flags, _ in own:
            has_bare_pid |= host is None and pid >= 0
            if group_size > 0 and not flags & SPLIT:
                members.append((host, pid, group_rank, group_size, device))
            if rank >= 0 or (tee >= 0 and host is not None):
                prefixes.append((host, place, pid, task, tee, rank))
    return ProcessRanks(members, prefixes), has_bare_pid


def ranks_of(files: Sequence[FileProcesses]) -> list[frozenset[int]]:
    """The ranks in each file's first lines, if these files were one run.

    It trusts their sources in the order in which `runs.ranks` does for whole columns. A test holds the two equal.
    """
    known, has_bare_pid = _process_ranks(records := list(map(_records, files)))
    of_process = known.with_bare_pids() if has_bare_pid else known.by_process
    of_tee = {(place, task, tee): rank for place, task, tee, rank in known.launched}
    found = []
    for place, ((_, placed, file_rank), *_) in enumerate(files):
        ranks = set(placed)
        for host, pid, task, tee, rank, said_rank, _, _, _, flags, is_early in records[place]:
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
                    ranks.add(each)
                    break
        found.append(frozenset(ranks))
    return found
