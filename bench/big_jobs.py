"""Made-up jobs that are large in one way: in their steps, their bytes, their ranks or their number."""

import itertools
import os
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench.families import GPUS_PER_NODE, Job, launch, megatron

SILENT_RANK = 5
_ERRORS_PER_STEP = 20

_NCCL_PID = re.compile(r"gpu\d+:(\d+):")
TRACEBACK = [
    "Traceback (most recent call last):",
    '  File "/opt/train/main.py", line 88, in <module>',
    "    train(model, batches)",
    '  File "/opt/train/loop.py", line 212, in train',
    "    dist.all_reduce(loss)",
    "torch.distributed.DistBackendError: [Rank {rank}] Watchdog caught collective operation timeout: "
    "WorkNCCL(SeqNum=61, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600012 milliseconds before timing out.",
]


def _write(folder: Path, job: Job, lines: Iterator[str]) -> None:
    """One file, which ends in a timeout."""
    with (folder / f"slurm-{job.id}.out").open("w") as file:
        file.writelines(itertools.chain(launch(job), lines))
        file.writelines(f"[rank3]: {line.format(rank=3)}\n" for line in TRACEBACK)


def write_steps(folder: Path, steps: int, seed: int) -> None:
    job = Job(f"{seed}/steps")
    _write(folder, job, itertools.islice(megatron(job), steps + steps // 500))


def write_errors(folder: Path, count: int, seed: int) -> None:
    """A job that goes on past `count` errors, no two of which have the same words, and ends in a timeout."""
    job = Job(f"{seed}/errors")
    samples = ("".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=6))

    def lines() -> Iterator[str]:
        for step, _, loss in itertools.islice(job.steps(), -(count // -_ERRORS_PER_STEP)):
            for sample in itertools.islice(samples, _ERRORS_PER_STEP):
                yield f"[{job.date()}] ValueError: cannot decode sample {sample}.jpg\n"
            yield f"[{job.date()}] step {step} | loss {loss:.4f}\n"

    _write(folder, job, lines())


def _launch_by_rank(job: Job) -> Iterator[tuple[int, str]]:
    """Each line of a job's start, with the rank that prints it."""
    for text in launch(job):
        yield int(pid[1]) - job.pid if (pid := _NCCL_PID.match(text)) else 0, text


def _hang(job: Job) -> Iterator[tuple[int, str]]:
    """Each line with its rank. All but one time out, and print their tracebacks at the same time."""
    yield from _launch_by_rank(job)
    for step, _, loss in itertools.islice(job.steps(), 5):
        said = f"[{job.date()}] step {step}/900 | loss {loss:.4f}"
        yield from ((rank, f"[rank{rank}]: {said}\n") for rank in range(job.ranks))
    for line, rank in itertools.product(TRACEBACK, range(job.ranks)):
        if rank != SILENT_RANK:
            yield rank, f"[rank{rank}]: {line.format(rank=rank)}\n"


def write_hang(folder: Path, ranks: int, apart: bool, seed: int) -> None:
    """A job in one file, or if `apart` with a file for each rank."""
    job, files = Job(f"{seed}/hang"), defaultdict(list)
    job.hosts = [f"gpu{node:04}" for node in range(-(ranks // -GPUS_PER_NODE))]
    job.ranks = ranks
    for rank, text in _hang(job):
        files[f"rank{rank}.log" if apart else "job.log"].append(text)
    (folder / "hang").mkdir()
    for name, texts in files.items():
        (folder / "hang" / name).write_text("".join(texts))


def write_launches(folder: Path, launches: int, steps: int, seed: int) -> None:
    """Many jobs on one node each, two hours apart, in torchrun's folders. Every rank logs each step."""
    for number in range(launches):
        job = Job(f"{seed}/launch{number}")
        job.hosts, job.ranks, job.now = job.hosts[:1], GPUS_PER_NODE, 1_740_000_000 + 7200 * number
        texts = defaultdict(list)
        for rank, text in _launch_by_rank(job):
            texts[rank].append(text)
        lines = [
            f"{job.date()},125 - root - INFO - step: {step} loss: {loss:.4f} step_time: {seconds:.3f} mfu: 41.2%\n"
            for step, seconds, loss in itertools.islice(job.steps(), steps)
        ]
        for rank in range(job.ranks):
            (own := folder / f"none_run{number:05}" / "attempt_0" / str(rank)).mkdir(parents=True)
            (own / "stdout.log").write_text("".join(texts[rank] + lines))


def write_short_job(folder: Path, number: int, seed: int) -> list[Path]:
    """A scheduler's log, and torchrun's folder with eight logs of a few steps. Returns those two paths.

    Jobs start half an hour apart, by their numbers.
    """
    job, id = Job(f"{seed}/short{number}"), 4_100_001 + number
    job.now = start = 1_740_000_000 + 1800 * number
    output, node = folder / f"slurm-{id}.out", folder / "torchrun" / f"{id}_run{number:05}"
    texts = {output: f"[{job.date()}] starting on {job.hosts[0]}\n"}
    steps = [
        f"[{job.date()}] step {step} | loss {loss:.4f}\n"
        for step, _, loss in itertools.islice(job.steps(), 20)
    ]
    for rank in range(GPUS_PER_NODE):
        texts[node / "attempt_0" / str(rank) / "stdout.log"] = "".join([f"rank {rank} of 8\n", *steps])
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (start + 600, start + 600))
    return [output, node]


def write_tasks(folder: Path, number: int, seed: int) -> None:
    """A job's folder with a log of a few steps for each of eight tasks. Only their text shows that they are one job."""
    job = Job(f"{seed}/tasks{number}")
    job.hosts, job.ranks, job.now = job.hosts[:1], GPUS_PER_NODE, 1_740_000_000 + 1800 * number
    starts = {rank: text for rank, text in _launch_by_rank(job) if "Init COMPLETE" in text}
    steps = [
        f"{job.date()},125 - root - INFO - step: {step} loss: {loss:.4f}\n"
        for step, _, loss in itertools.islice(job.steps(), 20)
    ]
    (own := folder / f"fit{number:05}x").mkdir()
    for rank, start in starts.items():
        (own / f"task-{rank}.out").write_text("".join([start, *steps]))
