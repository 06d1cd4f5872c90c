"""Writes a made-up cluster's year: a short log for each job, a journal for each node, and the output of `sacct`.

Jobs come in tens. The first five of each ten are one training, resumed four times, and the others stand alone.
"""

import random
from datetime import datetime, timedelta
from pathlib import Path

FIRST_ID = 3_000_001
GROUP, CHAINED = 10, 5  # jobs
REDONE = 100  # steps, at each resume
NODE_FAILS = 1
"""The place in its group of the job that a node's fault ends."""

_YEAR, _START = timedelta(days=365), datetime(2024, 1, 1)
_NODES_OF_A_JOB = 4
_STEPS, _STRIDE = 400, 100  # of each job
_DURATION = timedelta(minutes=25)
_PAUSE = timedelta(minutes=45)  # between the starts of two jobs of a group
_STATES = ["TIMEOUT", "NODE_FAIL", "FAILED", "PREEMPTED", "COMPLETED", "FAILED", *["COMPLETED"] * 4]
_LAST_LINES = {
    "COMPLETED": "training complete\n",
    "FAILED": 'Traceback (most recent call last):\n  File "train.py", line 80, in <module>\n    main()\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n",
}
_XID = "kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."


def _log(name: str, start: datetime, resumed: int, state: str) -> str:
    lines = [f"{start} INFO resuming from checkpoint /ckpt/{name}/step_{resumed} at step {resumed}\n"]
    for done in range(_STRIDE, _STEPS + 1, _STRIDE):
        time, step = start + timedelta(seconds=3 * done), resumed + done
        lines.append(f"{time} INFO step {step} | loss {2 + 300 / step:.4f}\n")
    return "".join(lines if resumed else lines[1:]) + _LAST_LINES.get(state, "")


def write_year(folder: Path, groups: int, nodes: int, seed: int) -> None:
    """Jobs that overlap never share a node, so each fault is to blame for exactly one job."""
    rng, jobs, racks = random.Random(seed), groups * GROUP, max(nodes // _NODES_OF_A_JOB, 1)
    days = [_START + timedelta(days=day) for day in range(_YEAR.days)]
    journals = [
        [(day, "systemd[1]: Finished Rotate log files.") for day in days]
        for _ in range(racks * _NODES_OF_A_JOB)
    ]
    rows = ["JobID|JobName|User|State|Start|End|AllocTRES|NodeList\n"]
    for number in range(jobs):
        group, place = divmod(number, GROUP)
        id, state, first = FIRST_ID + number, _STATES[place], number % racks * _NODES_OF_A_JOB
        name = f"train{group}x" if place < CHAINED else f"probe{place}x"
        start = (_START + _YEAR * group / groups + _PAUSE * place).replace(microsecond=0)
        end = start + _DURATION
        resumed = place * (_STEPS - REDONE) if place < CHAINED else 0
        path = folder / "jobs" / f"{start:%Y-%m}" / f"{name}-{id}.out"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_log(name, start, resumed, state))
        rest = f"{start.isoformat()}|{end.isoformat()}|cpu=384,gres/gpu=32,node=4|gpu-[{first:04}-{first + 3:04}]\n"
        rows.append(f"{id}|{name}|team{group % 40}|{state}|{rest}")
        rows += (f"{id}.{step}|{step}||COMPLETED|{rest}" for step in ("batch", "0"))
        if place == NODE_FAILS:
            journals[first + rng.randrange(_NODES_OF_A_JOB)].append((end - timedelta(minutes=4), _XID))
    (folder / "sacct.txt").write_text("".join(rows))
    (folder / "nodes").mkdir()
    for node, lines in enumerate(journals):
        host = f"gpu-{node:04}"
        text = "".join(f"{time.isoformat()}+0000 {host} {message}\n" for time, message in sorted(lines))
        (folder / "nodes" / f"{host}.log").write_text(text)
