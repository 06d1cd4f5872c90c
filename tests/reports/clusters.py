"""Pieces of a made-up cluster's logs. Times are minutes after the start of 12 April 2025, in UTC."""

from datetime import UTC, datetime, timedelta

from tests.reports.logs import traceback

XID_79 = "NVRM: Xid (PCI:0000:5e:00): 79, pid=811, name=python, GPU has fallen off the bus."
XID_13 = "NVRM: Xid (PCI:0000:5e:00): 13, pid=811, name=python, Graphics Exception: ESR 0x504648=0xe"
LINK_DOWN = "mlx5_core 0000:0c:00.0 ib0: Link down"
OOM_KILL = "Out of memory: Killed process 811 (python) total-vm:91000000kB"
EXITED = "srun: error: box0: task 0: Exited with exit code 1\n"
ILLEGAL_ACCESS = traceback("RuntimeError: CUDA error: an illegal memory access was encountered")
COLUMNS = "JobID|JobName|User|State|Start|End|AllocTRES|NodeList"


def at(minute):
    return datetime(2025, 4, 12, tzinfo=UTC) + timedelta(minutes=minute)


def stamp(minute):
    return f"{at(minute):%Y-%m-%dT%H:%M:%S}"


def trained(start, first=0, last=100, folder=None, loaded=None):
    """It starts at step `first`, takes six seconds for a step, and prints every tenth: one line a minute."""
    lines = [(start, "building the network")]
    if first:
        source = f" {loaded or folder}/step_{first}" if loaded or folder else ""
        lines.append((start, f"resuming from checkpoint{source} at step {first}"))
    for step in range(first + 10, last + 1, 10):
        lines.append((start + (step - first) / 10, f"step {step}/9000 | loss {90 / step + start / 1000:.4f}"))
        if folder and step % 50 == 0:
            lines.append((lines[-1][0], f"saved checkpoint to {folder}/step_{step}"))
    return "".join(f"{at(minute):%Y-%m-%d %H:%M:%S} INFO {text}\n" for minute, text in lines)


def ranks_on(*hosts):
    """NCCL's lines for one rank on each of these hosts."""
    return "".join(
        f"{host}:{500 + rank}:{900 + rank} [0] NCCL INFO ncclCommInitRank comm 0xa{rank} rank {rank} "
        f"nranks {len(hosts)} cudaDev 0 nvmlDev 0 busId 1000 commId 0xfeed - Init COMPLETE\n"
        for rank, host in enumerate(hosts)
    )


def stopped(minute, reason, job=7001):
    return f"slurmstepd: error: *** JOB {job} ON box0 CANCELLED AT {stamp(minute)} DUE TO {reason} ***\n"


def job(id=7001, state="FAILED", start=0, end=12, hosts="box[0-1]", name="fit", user="vision", gpus=8):
    """A row of `sacct -P` with COLUMNS."""
    ended = "Unknown" if end is None else stamp(end)
    return f"{id}|{name}|{user}|{state}|{stamp(start)}|{ended}|cpu=16,gres/gpu={gpus},node=2|{hosts}\n"


def sacct(*rows):
    return f"{COLUMNS}\n{''.join(rows)}"


def journal(host, *faults):
    """The output of `journalctl -o short-iso`, given pairs of a minute and the kernel's words."""
    lines = [(-600, "Linux version 6.8.0"), *faults]
    return "".join(f"{stamp(minute)}+0000 {host} kernel: {text}\n" for minute, text in lines)


def cells(table, *names):
    """Some columns of an Arrow table, as a tuple for each row."""
    return [tuple(row[name] for name in names) for row in table.to_pylist()]


def evidence(row):
    return [(each["file"].rpartition("/")[2], each["line"]) for each in row["evidence"]]
