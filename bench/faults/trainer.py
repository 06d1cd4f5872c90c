"""A small training program for torchrun and gloo, which goes wrong as the job in the variable FAULT_JOB says.

It runs under the Python that has PyTorch, and so imports nothing of this project.
"""

import ctypes
import faulthandler
import json
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import _set_pg_timeout
from torch.distributed.elastic.multiprocessing.errors import record

JOB = json.loads(os.environ["FAULT_JOB"])
RANK, HOST = int(os.environ["RANK"]), socket.gethostname()
STEPS, SAVE_EVERY, PATIENCE = 40, 10, timedelta(seconds=8)
# The logger's header, the greeting, and the line of a step
STYLES = (
    (
        f"%(asctime)s %(levelname)s [rank {RANK}] %(message)s",
        "started on {host}, world size {world}",
        "step {step}/{steps} | loss {loss:.4f} | step_time {seconds:.3f}s",
    ),
    (
        f"[rank{RANK}]: %(message)s",
        "host={host} pid={pid} world_size={world}",
        "iter {step}: loss {loss:.4f}, time {seconds:.3f}s",
    ),
    (
        f"[%(asctime)s][%(levelname)s] Rank {RANK}: %(message)s",
        "Running on node {host} with {world} processes",
        "step={step} train_loss={loss:.5f} batch_time={seconds:.4f}",
    ),
)
HEADER, GREETING, STEP_LINE = STYLES[JOB["style"]]
log = logging.getLogger("train")


def strikes(step: int, *faults: str) -> bool:
    """Whether one of these is due here and now. It then leaves word of that for the launcher."""
    first_try = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
    if due := first_try and JOB["fault"] in faults and (RANK, step) == (JOB["rank"], JOB["step"]):
        Path(os.environ["FAULT_MARK"]).touch()
    return due


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self) -> Iterator[torch.Tensor]:
        for step in range(1, STEPS + 1):
            if strikes(step, "loader_worker_killed"):
                os.kill(os.getpid(), signal.SIGKILL)
            yield torch.randn(16, 8)


def upload_metrics() -> None:
    try:
        Path("metrics/latest.json").write_text("{}")
    except OSError:
        log.exception("could not upload the metrics; carrying on")


def save(model: torch.nn.Module, step: int) -> None:
    log.info("saving checkpoint to checkpoints/step_%d.pt", step)
    if strikes(step, "slow_save"):
        time.sleep(600)
    torch.save(model.state_dict(), "/dev/full" if strikes(step, "disk_full") else "checkpoint.pt")
    log.info("checkpoint saved")


def misbehave(step: int) -> None:
    if (
        JOB["fault"] in ("hang_sleep", "hang_sigstop", "collective_mismatch", "slow_save")
        and step == JOB["step"]
    ):
        _set_pg_timeout(PATIENCE)
    if JOB["fault"].startswith("caught") and RANK == JOB["rank"] and step % 9 == 0:
        upload_metrics()
    if JOB["fault"] == "healthy_slow_rank" and RANK == JOB["rank"]:
        time.sleep(0.1)
    if strikes(step, "sigkill", "caught_then_sigkill", "restart_sigkill"):
        os.kill(os.getpid(), signal.SIGKILL)
    if strikes(step, "sigsegv"):
        ctypes.string_at(0)
    if strikes(step, "hang_sigstop"):
        os.kill(os.getpid(), signal.SIGSTOP)
    if strikes(step, "hang_sleep", "node_killed", "sigterm_all"):  # the last two are the launcher's to do
        time.sleep(600)
    if strikes(step, "collective_mismatch"):
        dist.broadcast(torch.zeros(8), (RANK + 1) % dist.get_world_size())


@record
def main() -> None:
    logging.basicConfig(stream=sys.stderr if JOB["style"] == 2 else sys.stdout, level="INFO", format=HEADER)
    if JOB["style"] != 1:
        faulthandler.enable()
    dist.init_process_group("gloo", timeout=timedelta(minutes=5))
    log.info(GREETING.format(host=HOST, pid=os.getpid(), world=dist.get_world_size()))
    torch.manual_seed(RANK)
    model = torch.nn.Linear(8, 1, bias=False)
    loader = torch.utils.data.DataLoader(Batches(), None, num_workers=JOB["fault"] == "loader_worker_killed")
    for step, batch in enumerate(loader, 1):
        began = time.monotonic()
        misbehave(step)
        batch = batch[:, 1:] if strikes(step, "exception") else batch
        loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
        [gradient] = torch.autograd.grad(loss, model.weight)
        time.sleep(0.05)
        seconds = time.monotonic() - began
        dist.all_reduce(gradient)
        model.weight.data -= 0.01 * gradient
        if JOB["all_ranks_log"] or RANK == 0:
            log.info(STEP_LINE.format(step=step, steps=STEPS, loss=loss.item(), seconds=seconds))
        if RANK == 0 and (step - JOB["step"]) % SAVE_EVERY == 0:
            save(model, step)
    dist.destroy_process_group()
    if RANK == 0:
        log.info("Training finished")


if __name__ == "__main__":
    main()
