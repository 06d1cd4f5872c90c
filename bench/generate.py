"""Writes an archive of made-up multi-rank training logs. Needs only the standard library."""

import itertools
import multiprocessing
import os
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.clutter import cluttered
from bench.families import FAMILIES, Job, ending, launch

LARGEST_JOB = 8_000_000
FEWEST_JOBS = 2 * len(FAMILIES)


def _write_job(folder: Path, seed: int, number: int, size: int) -> int:
    job, family = Job(f"{seed}/{number}"), FAMILIES[number % len(FAMILIES)]
    lines = itertools.chain(launch(job), cluttered(family(job), f"{seed}/{number}"))
    path = folder / family.__name__ / f"exp{number:05}" / f"slurm-{job.id}.out"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while file.tell() < size:
            file.write("".join(itertools.islice(lines, 64)).encode())
        file.write(ending(job).encode())
        return file.tell()


def generate(folder: str | os.PathLike[str], size: int, seed: int = 0) -> int:
    """Writes `size` bytes of logs or a little more, a file per job, and returns how many.

    The same size and seed give the same bytes. Large archives are written by a process per core.
    """
    draw = random.Random(seed)
    largest = max(1, min(LARGEST_JOB, size // FEWEST_JOBS))
    sizes: list[int] = []
    while size > 0:
        sizes.append(min(size, draw.randint(1 + largest // 8, largest)))
        size -= sizes[-1]
    jobs = itertools.repeat(Path(folder)), itertools.repeat(seed), itertools.count(), sizes
    if largest < LARGEST_JOB:
        return sum(map(_write_job, *jobs))
    # Spawned, because the caller may hold threads or a CUDA context, which do not survive a fork.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return sum(pool.map(_write_job, *jobs))
