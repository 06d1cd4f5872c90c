"""Draws jobs: what goes wrong in each, on which rank, and how its logs are laid out."""

import random
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple


class Fault(NamedTuple):
    outcome: str
    wording: str = ""  # one of these, parted by `|`, is on the line of the cause
    guilty: str = ""  # "rank", "node", or nobody
    of_host: bool = False  # whether it counts against the host, and not the program
    silent: bool = False  # whether only the ranks' own lines can show who it was


_KILLED = "exitcode: -9|exitcode  : -9|SIGKILL"
_WAITED = "Timed out waiting"
TORCH_FAULTS = {
    "healthy": Fault("ok"),
    "healthy_slow_rank": Fault("ok"),
    "caught_exception": Fault("ok"),
    "exception": Fault("failed", "shapes cannot be multiplied", "rank"),
    "sigkill": Fault("failed", _KILLED, "rank", of_host=True),
    "caught_then_sigkill": Fault("failed", _KILLED, "rank", of_host=True),
    "restart_sigkill": Fault("ok", _KILLED, "rank", of_host=True),
    "sigsegv": Fault(
        "failed", "exitcode: -11|exitcode  : -11|SIGSEGV|Segmentation fault", "rank", of_host=True
    ),
    "hang_sleep": Fault("failed", _WAITED, "rank", of_host=True, silent=True),
    "hang_sigstop": Fault("failed", _WAITED, "rank", of_host=True, silent=True),
    "node_killed": Fault("failed", "by peer", "node", of_host=True, silent=True),
    "collective_mismatch": Fault("failed", _WAITED, "rank", silent=True),
    "slow_save": Fault("failed", _WAITED, "rank", silent=True),
    "loader_worker_killed": Fault("failed", "DataLoader worker", "rank"),
    "disk_full": Fault("failed", "No space left|iostream error|unexpected pos|file write failed", "rank"),
    "sigterm_all": Fault("failed", "Received 15 death signal|got signal: 15|SIGTERM death signal"),
}
MPI_FAULTS = {
    "healthy": Fault("ok"),
    "sigkill": Fault("failed", "signal 9|exited on|BAD TERMINATION", "rank", of_host=True),
    "sigsegv": Fault("failed", "Segmentation fault|exited on|BAD TERMINATION", "rank", of_host=True),
    "mpi_abort": Fault("failed", "MPI_ABORT was invoked|called MPI_Abort|mesh is degenerate", "rank"),
    "time_limit": Fault("failed", "time limit for job|APPLICATION TIMED OUT"),
}
TORCH_LAYOUTS = ("shared", "pair", "node", "node_pairs", "logdir")
MPI_LAYOUTS = ("shared", "tagged", "pair")

_NAMES = ("pretrain", "finetune", "resnet", "ddp_lm", "distill", "ranker")
_HOSTS = ("gpu-{:02}", "cn{:04}", "node{}", "dgx-a{:03}")
_SHAPES = ((2, 2), (2, 2), (2, 2), (3, 1))  # nodes, and ranks on each
_ONE_FILE = ("slurm-{id}.out", "{name}-{id}.log", "train.log")
_TWO_FILES = (
    ("{name}-{id}.out", "{name}-{id}.err"),
    ("{name}.o{id}", "{name}.e{id}"),
    ("output_{id}.txt", "error_{id}.txt"),
    ("stdout.log", "stderr.log"),
)
_BY_HOST = ("{host}.log", "{name}-{id}-{host}.out", "{host}/train.log")
_TWO_BY_HOST = (("{host}.out", "{host}.err"), ("{name}_{id}_{host}.out", "{name}_{id}_{host}.err"))
_FILES = {"shared": _ONE_FILE, "tagged": _ONE_FILE, "node": _BY_HOST, "logdir": _BY_HOST}
_MPI_SHARE = 4  # one job in so many


class Job(NamedTuple):
    name: str
    mpirun: str | None  # None for torchrun
    fault: str
    layout: str
    hosts: list[str]
    ranks_per_host: int
    rank: int  # that the fault strikes
    step: int  # at which it does
    streams: list[tuple[str, str]]  # for each host, the files of its stdout and its stderr
    style: int  # of the program's lines
    all_ranks_log: bool

    @property
    def world(self) -> int:
        return len(self.hosts) * self.ranks_per_host

    @property
    def truth(self) -> Fault:
        return (MPI_FAULTS if self.mpirun else TORCH_FAULTS)[self.fault]


def _shuffled(choices: Sequence[str], draw: random.Random) -> Iterator[str]:
    """All of them, again and again, so that a small set has each about as often."""
    while True:
        yield from draw.sample(choices, len(choices))


def _streams(layout: str, hosts: list[str], draw: random.Random) -> list[tuple[str, str]]:
    if layout in _FILES:
        out = err = draw.choice(_FILES[layout])
    else:
        out, err = draw.choice(_TWO_FILES if layout == "pair" else _TWO_BY_HOST)
    words = {"name": draw.choice(_NAMES), "id": draw.randrange(10_000, 9_000_000)}
    return [(out.format(host=host, **words), err.format(host=host, **words)) for host in hosts]


def draw_jobs(count: int, seed: int, torch: bool, mpiruns: Sequence[str]) -> list[Job]:
    draw, launchers, jobs = random.Random(seed), cycle(mpiruns), []
    torch_kinds = zip(_shuffled(list(TORCH_FAULTS), draw), _shuffled(TORCH_LAYOUTS, draw), strict=True)
    mpi_kinds = zip(_shuffled(list(MPI_FAULTS), draw), _shuffled(MPI_LAYOUTS, draw), strict=True)
    for number in range(1, count + 1):
        mpirun = next(launchers) if mpiruns and (not torch or number % _MPI_SHARE == 0) else None
        fault, layout = next(mpi_kinds if mpirun else torch_kinds)
        nodes, each = (1, 3) if mpirun or fault == "restart_sigkill" else draw.choice(_SHAPES)
        hosts = [*map(draw.choice(_HOSTS).format, sorted(draw.sample(range(1, 60), nodes)))]
        # Rank 0 saves, and its node has the store, without which the others would fail in another way.
        rank = draw.randrange(each if fault == "node_killed" else 0, nodes * each)
        jobs.append(
            Job(
                name=f"job{number:03}",
                mpirun=mpirun,
                fault=fault,
                layout=layout,
                hosts=hosts,
                ranks_per_host=each,
                rank=0 if fault in ("slow_save", "disk_full") else rank,
                step=draw.randrange(12, 28),
                streams=_streams(layout, hosts, draw),
                style=draw.randrange(3),
                all_ranks_log=draw.random() < 0.75,
            )
        )
    return jobs
