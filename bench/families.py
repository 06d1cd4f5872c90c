"""Made-up training logs: a function per family, each yielding one job's text for as long as it is read."""

import itertools
import math
import random
import time
from collections.abc import Callable, Iterator

GPUS_PER_NODE = 8


class Job:
    """One training job's identity and clock."""

    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.id = self.random.randrange(1_000_000, 10_000_000)
        first = self.random.randrange(1, 900)
        self.hosts = [f"gpu{first + node:03}" for node in range(self.random.choice((1, 2, 2, 4, 8)))]
        self.ranks = len(self.hosts) * GPUS_PER_NODE
        self.address = ".".join(["10", *(str(self.random.randrange(1, 240)) for _ in range(3))])
        self.pid = self.random.randrange(10_000, 4_000_000)
        self.now = 1_735_689_600 + self.random.uniform(0, 25e6)
        self.pace = self.random.uniform(0.2, 4.0)

    def host(self, rank: int) -> str:
        return self.hosts[rank // GPUS_PER_NODE]

    def date(self, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
        return time.strftime(layout, time.gmtime(self.now))

    def steps(self) -> Iterator[tuple[int, float, float]]:
        """Each step's number, seconds and loss, moving the clock on."""
        uniform = self.random.random
        for step in itertools.count(1):
            seconds = self.pace * (0.95 + 0.1 * uniform())
            self.now += seconds
            yield step, seconds, 1.4 + 9 / math.sqrt(1 + step / 40) + 0.2 * uniform()


def launch(job: Job) -> Iterator[str]:
    """What the batch script, torchrun and NCCL print before training starts."""
    yield f"SLURM_JOB_ID={job.id}\nSLURM_JOB_NODELIST={','.join(job.hosts)}\nMASTER_ADDR={job.address}\n"
    yield f"W{job.date('%m%d %H:%M:%S.%%06d') % (job.now % 1 * 1e6)} {job.pid - 1} "
    yield "torch/distributed/run.py:766] Setting OMP_NUM_THREADS for each process to be 1\n"
    yield "NCCL version 2.21.5+cuda12.4\n"
    comm_id, ranks = job.random.getrandbits(64), list(range(job.ranks))
    pointers = [0x550000000000 + 16 * job.random.getrandbits(34) for _ in ranks]

    def say(rank: int, message: str) -> str:
        pid = job.pid + rank
        return f"{job.host(rank)}:{pid}:{pid + 311} [{rank % GPUS_PER_NODE}] NCCL INFO {message}\n"

    def init(rank: int, phase: str) -> str:
        device = rank % GPUS_PER_NODE
        return say(
            rank,
            f"ncclCommInitRank comm {pointers[rank]:#x} rank {rank} nranks {job.ranks} cudaDev {device} "
            f"nvmlDev {device} busId {0x1B000 + 0x1C000 * device:x} commId {comm_id:#x} - Init {phase}",
        )

    job.random.shuffle(ranks)
    for rank in ranks:
        yield say(rank, f"NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB ib0:{job.address}<0>")
        yield init(rank, "START")
    for channel, rank in itertools.product(range(8), ranks):
        peer = (rank + 1) % job.ranks
        link = f"Channel {channel:02}/0 : {rank}[{rank % GPUS_PER_NODE}] -> {peer}[{peer % GPUS_PER_NODE}]"
        local = job.host(rank) == job.host(peer)
        yield say(rank, f"{link} via P2P/CUMEM" if local else f"{link} [send] via NET/IB/{channel}/GDRDMA")
    for rank in ranks:
        yield say(rank, "Connected all rings")
        yield init(rank, "COMPLETE")


def ending(job: Job) -> str:
    """Most jobs finish; the others run out of memory, hang or hit their time limit."""
    rank, fate = job.random.randrange(job.ranks), job.random.random()
    if fate < 0.1:
        return (
            f"\n[rank{rank}]: Traceback (most recent call last):\n"
            f'[rank{rank}]:   File "/opt/train/loop.py", line 212, in step\n'
            f"[rank{rank}]:     loss.backward()\n"
            f"[rank{rank}]: torch.OutOfMemoryError: CUDA out of memory. "
            f"Tried to allocate {fate * 90:.2f} GiB\n"
        )
    if fate < 0.15:
        return "\n" + "".join(
            f"[rank{other}]:[E{job.date('%m%d %H:%M:%S').lstrip('0')}.{job.random.randrange(10**9):09} "
            f"ProcessGroupNCCL.cpp:632] [Rank {other}] Watchdog caught collective operation timeout: "
            f"WorkNCCL(SeqNum={job.pid}, OpType=ALLREDUCE, Timeout(ms)=600000) ran for {600_010 + other} "
            "milliseconds before timing out.\n"
            for other in range(job.ranks)
            if other != rank
        )
    if fate < 0.2:
        what = f"JOB {job.id} ON {job.hosts[0]} CANCELLED AT {job.date('%Y-%m-%dT%H:%M:%S')}"
        return f"\nslurmstepd: error: *** {what} DUE TO TIME LIMIT ***\n"
    return f"\n[{job.date()}] Training completed\n"


def megatron(job: Job) -> Iterator[str]:
    uniform, batch = job.random.random, 32 * job.ranks
    for step, seconds, loss in job.steps():
        yield (
            f"[default7]: [{job.date()}] iteration {step:8}/  500000 | consumed samples: {step * batch:12} | "
            f"elapsed time per iteration (ms): {1000 * seconds:.1f} | "
            f"throughput per GPU (TFLOP/s/GPU): {420 * job.pace / seconds:.1f} | "
            f"learning rate: {3e-4 / math.sqrt(step + job.pace):.6E} | global batch size: {batch:5} | "
            f"lm loss: {loss:.6E} | loss scale: 1.0 | grad norm: {0.2 + uniform():.3f} | "
            "number of skipped iterations:   0 | number of nan iterations:   0 |\n"
        )
        if step % 500 == 0:
            yield f"[default0]:  successfully saved checkpoint from iteration {step:7} to /ckpt/{job.id}\n"


def trainer(job: Job) -> Iterator[str]:
    """Hugging Face's Trainer: a bar redrawn after a CR, and a dict every few steps."""
    total, start = job.random.randrange(400_000, 900_000), job.now
    for step, seconds, loss in job.steps():
        spent, left = int(job.now - start), int((total - step) * seconds)
        yield (
            f"\r{100 * step // total:3}%|{'█' * (10 * step // total):10}| {step}/{total} "
            f"[{spent // 3600}:{spent // 60 % 60:02}:{spent % 60:02}<"
            f"{left // 3600}:{left // 60 % 60:02}:{left % 60:02}, {seconds:5.2f}s/it]"
        )
        if step % 4 == 0:
            yield (
                f"\r{' ' * 60}\r{{'loss': {loss:.4f}, 'grad_norm': {0.3 + job.random.random()}, "
                f"'learning_rate': {5e-5 * (1 - step / total)}, 'epoch': {3 * step / total:.2f}}}\n"
            )


def torchtitan(job: Job) -> Iterator[str]:
    uniform = job.random.random
    for step, seconds, loss in job.steps():
        date = job.date()
        for rank in range(GPUS_PER_NODE):
            memory, speed = 60 + 4 * uniform(), job.pace / seconds + uniform() / 50
            yield (
                f"[rank{rank}]:[titan] {date},{int(1000 * uniform()):03} - root - INFO - "
                f"\x1b[31mstep: {step:2}  \x1b[32mloss: {loss:7.4f}  "
                f"\x1b[38;2;180;60;0mgrad_norm: {loss / 5:7.4f}  "
                f"\x1b[36mmemory: {memory:5.2f}GiB({memory / 0.8:.2f}%)  \x1b[34mtps: {int(7000 * speed):,}  "
                f"\x1b[36mtflops: {380 * speed:.2f}  \x1b[35mmfu: {38.4 * speed:.2f}%\x1b[39m\n"
            )


def mlperf(job: Job) -> Iterator[str]:
    def event(kind: str, key: str, value: float | None, step: int) -> str:
        return (
            f' 0: :::MLLOG {{"namespace": "", "time_ms": {int(1000 * job.now)}, "event_type": "{kind}", '
            f'"key": "{key}", "value": {"null" if value is None else value}, '
            f'"metadata": {{"file": "/opt/train/callbacks.py", "lineno": 90, "step": {step}}}}}\n'
        )

    yield event("INTERVAL_START", "run_start", None, 0)
    for step, _, loss in job.steps():
        yield event("POINT_IN_TIME", "train_loss", loss, step)
        if step % 20 == 0:
            yield event("INTERVAL_START", "eval_start", None, step)
            yield event("POINT_IN_TIME", "eval_accuracy", 1 / loss, step)
            yield event("INTERVAL_END", "eval_stop", None, step)


def collectives(job: Job) -> Iterator[str]:
    """NCCL_DEBUG_SUBSYS=COLL: every rank logs every collective."""
    bits = job.random.getrandbits
    heads = [
        f"{job.host(rank)}:{job.pid + rank}:{job.pid + rank} [{rank % GPUS_PER_NODE}] NCCL INFO"
        for rank in range(job.ranks)
    ]
    tails = [f"comm 0x55{bits(40):010x} [nranks={job.ranks}] stream 0x56{bits(40):010x}\n" for _ in heads]
    for step, _, loss in job.steps():
        name, count = job.random.choice(("AllReduce", "AllGather", "ReduceScatter")), 1024 * (1 + bits(14))
        for head, tail in zip(heads, tails, strict=True):
            buffer = f"0x7f{bits(20):05x}00000"
            yield (
                f"{head} {name}: opCount {step:x} sendbuff {buffer} recvbuff {buffer} count {count} "
                f"datatype 9 op 0 root 0 {tail}"
            )
        yield f"[{job.date()},{bits(9):03}] [INFO] [loop.py:96:log] [Rank 0] step={step}, loss={loss:.5f}\n"


FAMILIES: list[Callable[[Job], Iterator[str]]] = [megatron, trainer, torchtitan, mlperf, collectives]
