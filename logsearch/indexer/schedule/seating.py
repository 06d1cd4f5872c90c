"""Shares a machine's cores and GPUs among worker processes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

THREADS = 2
"""Of a worker on the CPU. With more, they would wait for its GIL."""
GPU_THREADS = 4
"""At least, of a worker on a GPU, if there are cores enough."""
WORKERS_PER_GPU = 4
"""At most, since processes take turns on a GPU while the streams of one overlap."""
TEXT_PER_WORKER = 128 << 20
"""Bytes that repay the start of a process."""
_FILES_PER_WORKER = 12_000  # likewise
_FEWEST_BY_FILES = 3  # such processes. Two end no sooner than one with two threads.
_SMALL_FILE = 12 << 10  # bytes, below which a file takes longer in Python than in the kernels
_FEWEST_SHARES = 4  # of TEXT_PER_WORKER. One process is through with less before others have started.
_MOST_WORKERS = 100  # each takes seven of the first process's file descriptors, of which 1,024 are usual
_MOST_FED = 8  # threads that one reader can keep busy


class Seat(NamedTuple):
    """One process's share."""

    threads: int
    device: int | None = None  # its GPU


def _shares(total: int, count: int) -> list[int]:
    return [total // count + (n < total % count) for n in range(count)]


def _threads(jobs: int, count: int, weights: Sequence[int]) -> list[int]:
    """Even shares, unless one task, such as an archive, is more than a worker's part of all."""
    large, total = list[int](), sum(weights)
    for weight in weights[: count - 1]:
        wanted = min(jobs * weight // total, _MOST_FED, jobs - sum(large) - 1)
        if wanted <= -(jobs // -count):
            break
        large.append(wanted)
    left = jobs - sum(large)
    return large + _shares(left, min(count - len(large), -(left * count // -jobs)))


def seats(
    jobs: int, weights: Sequence[int], gpus: Mapping[int, int], gpus_only: bool, files: int = 0
) -> list[Seat]:
    """The processes that share `jobs` cores. A single one is the caller's own.

    `weights` are the tasks' bytes of text, largest first. `gpus` has the most processes that each device takes.
    If the tasks' `files` are many and small, their time goes into Python, and so each core gets a process.
    """
    by_files = min(len(weights), jobs, _MOST_WORKERS, files // _FILES_PER_WORKER)
    if not gpus and by_files >= _FEWEST_BY_FILES and sum(weights) < files * _SMALL_FILE:
        return list(map(Seat, _shares(jobs, by_files)))
    most = min(len(weights), jobs, _MOST_WORKERS, sum(weights) // TEXT_PER_WORKER)
    turns = [device for turn in range(WORKERS_PER_GPU) for device in gpus if turn < gpus[device]]
    on_gpus = turns[: max(jobs // GPU_THREADS, len(gpus))]
    on_cpu = 0 if gpus_only else max(-((jobs - GPU_THREADS * len(on_gpus)) // -THREADS), 0)
    if sum(weights) < _FEWEST_SHARES * TEXT_PER_WORKER:
        most = 1
    count = max(min(len(on_gpus) + on_cpu, most), 1)
    devices: list[int | None] = [*on_gpus, *[None] * on_cpu]
    return list(map(Seat, _threads(jobs, count, weights), devices))
