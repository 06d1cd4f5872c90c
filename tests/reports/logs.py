"""Pieces of made-up logs, in the formats of Python, PyTorch, NCCL and Slurm."""


def steps(first, last, label=""):
    return "".join(f"{label}step {n}/900 | loss {9 / n:.4f} | lr 0.001\n" for n in range(first, last + 1))


def traceback(final, label="", entry="<module>"):
    lines = ["Traceback (most recent call last):", f'  File "/w/fit.py", line 70, in {entry}', "    fit()"]
    lines += ['  File "/w/fit.py", line 31, in fit', "    out = net(batch)", final]
    return "".join(f"{label}{line}\n" for line in lines)


def timeout(rank, work=77, label=True):
    head = f"[rank{rank}]:" * label + "[E412 10:30:00.000000001 ProcessGroupNCCL.cpp:616] "
    return (
        f"{head}[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={work}, "
        "OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600031 milliseconds before timing out.\n"
    )


def status(rank, enqueued, completed):
    return (
        f"[rank{rank}]:[E412 10:30:01.000000001 ProcessGroupNCCL.cpp:1800] [PG ID 0 PG GUID 0(default_pg) "
        f"Rank {rank}] Received a dump signal due to a collective timeout from rank 0. "
        f"Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}.\n"
    )


def init(rank, phase, size=4):
    return (
        f"box{rank // 2}:{500 + rank}:{900 + rank} [{rank % 2}] NCCL INFO ncclCommInitRank comm 0xa{rank} "
        f"rank {rank} nranks {size} cudaDev {rank % 2} nvmlDev 0 busId 1000 commId 0xfeed - Init {phase}\n"
    )


def torchrun(code, rank=0):
    head = "412 10:30:09.000000 40 torch/distributed/elastic/multiprocessing/api.py:869] "
    return (
        f"W{head}Sending process 52 closing signal SIGTERM\n"
        f"E{head}failed (exitcode: {code}) local_rank: 1 (pid: 51) of binary: /bin/python\n"
        + traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        + f"Root Cause (first observed failure):\n[0]:\n  host      : box9.lan\n"
        f"  rank      : {rank} (local_rank: 1)\n  exitcode  : {code} (pid: 51)\n"
    )


def slurm(reason=""):
    return f"slurmstepd: error: *** JOB 7 ON box0 CANCELLED AT 2025-04-12T11:00:00{reason} ***\n"


STARTED = "".join(init(rank, phase) for phase in ("START", "COMPLETE") for rank in range(4))
TRAINING = steps(1, 40)
TIME_LIMIT = slurm(" DUE TO TIME LIMIT")
OOM = "torch.OutOfMemoryError: CUDA out of memory. If reserved memory is large try a setting to avoid it."
RESET = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Read error [10.0.0.2]:71: Connection reset by peer"
NAN = "".join(f"step {n}/900 | loss nan | lr 0.001\n" for n in range(41, 200))
DONE = "Training completed.\n"
RESULT = ':::MLLOG {"key": "run_stop", "value": null, "metadata": {"status": "success"}}\n'
