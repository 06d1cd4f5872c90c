"""Shares a machine's cores and GPUs among worker processes.

Where the work allows, each core has a process. Two threads in one lose a tenth of their time in trading the GIL.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

GPU_THREADS = 4
"""At least, of a worker on a GPU, if there are cores enough."""
WORKERS_PER_GPU = 4
"""At most, since processes take turns on a GPU while the streams of one overlap."""
TEXT_PER_WORKER = 128 << 20
"""Bytes that repay the start of a process."""
_FILES_PER_WORKER, _FILES_PER_FORK = 12_000, 1500  # likewise, and for one that is forked
_FORKING_GAIN = 4  # a forked worker repays its start with so many times less text
_FEWEST_SHARES = 4
"""Workers start only from so many times TEXT_PER_WORKER, or as many times as there are cores if those are fewer."""
_MOST_WORKERS = 100  # each takes eight of the first process's file descriptors, of which 1,024 are usual
_MOST_FED = 8  # threads that one reader can keep busy
_OVERRUN = 0.2
"""A task gets a thread for each core's share of the work that it holds, rounded up only from this fraction on."""


class Seat(NamedTuple):
    """One process's share."""

    threads: int
    device: int | None = None  # its GPU


def _shares(total: int, count: int) -> list[int]:
    return [total // count + (n < total % count) for n in range(count)]


def _threads(jobs: int, count: int, weights: Sequence[int], gpus: int) -> list[int]:
    """Even shares, but for the first workers: those on `gpus`, and those with a task as large as an archive."""
    first, total = list[int](), sum(weights) or 1
    for number, weight in enumerate(weights[:count]):
        wanted = min(math.ceil(jobs * weight / total - _OVERRUN), _MOST_FED)
        if number < gpus:
            wanted = max(wanted, min(GPU_THREADS, jobs // gpus))
        if (wanted := min(wanted, jobs - sum(first))) <= math.ceil(jobs / count):
            break
        first.append(wanted)
    left = jobs - sum(first)
    return first + _shares(left, min(count - len(first), left))


def seats(
    jobs: int,
    weights: Sequence[int],
    gpus: Mapping[int, int],
    gpus_only: bool,
    files: int = 0,
    forked: bool = False,
) -> list[Seat]:
    """The processes that share `jobs` cores. A single one is the caller's own.

    `weights` are the tasks' bytes of text, largest first, in so many `files`. `gpus` has the most processes that
    each device takes.
    """
    gain = _FORKING_GAIN if forked else 1
    by_text = gain * sum(weights) // TEXT_PER_WORKER
    by_files = files // (_FILES_PER_FORK if forked else _FILES_PER_WORKER)
    repaid = max(by_text if by_text >= min(jobs, _FEWEST_SHARES) else 1, by_files)
    turns = [device for turn in range(WORKERS_PER_GPU) for device in gpus if turn < gpus[device]]
    on_gpus = turns[: max(jobs // GPU_THREADS, len(gpus))]
    on_cpu = 0 if gpus_only else max(jobs - GPU_THREADS * len(on_gpus), 0)
    devices: list[int | None] = [*on_gpus, *[None] * on_cpu]
    count = max(min(len(devices), len(weights), jobs, repaid, _MOST_WORKERS), 1)
    return list(map(Seat, _threads(jobs, count, weights, len(on_gpus)), devices))
