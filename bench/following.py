"""Follows a made-up job: `python -m bench.following hour` for its cost, and `latency` for how soon a line shows."""

import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import click

from logsearch import Archive
from logsearch.tuning import return_freed_buffers

PARTS = 6


def _resident() -> float:
    """In MB."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _append(folder: Path, ranks: int, step: int, now: float, draw: random.Random) -> None:
    stamp = time.strftime("%F %T", time.gmtime(now))
    for rank in range(ranks):
        loss = 1.4 + 9 / math.sqrt(1 + step / 40) + draw.random() / 5
        with (folder / f"rank{rank}.log").open("a") as file:
            file.write(
                f"[rank{rank}]: {stamp} INFO step {step} | loss {loss:.4f} | grad_norm {draw.random():.3f}\n"
            )


@click.group()
def main() -> None:
    pass


ranks_option = click.option("--ranks", default=8, help="Files, each of which gains a line at each step.")


@main.command()
@ranks_option
@click.option("--steps", default=20)
def latency(ranks: int, steps: int) -> None:
    """Times the command with --interval 1, from the start of a step's appends until its last line is printed."""
    draw, delays = random.Random(0), []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "job")).mkdir()
        _append(folder, ranks, 0, time.time(), draw)
        command = [sys.executable, "-m", "logsearch", "follow", folder, "--interval", "1", "--stall", "10m"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen([*command, "--index", Path(scratch, "index")], **pipes) as process:
            try:
                next(line for line in process.stdout if line.startswith(b"Following"))
                for step in range(1, steps + 1):
                    time.sleep(draw.uniform(0, 1))
                    began = time.perf_counter()
                    _append(folder, ranks, step, time.time(), draw)
                    for _ in range(ranks):
                        if f"step {step} ".encode() not in (line := process.stdout.readline()):
                            raise click.ClickException(f"expected step {step}, and got {line!r}")
                    delays.append(time.perf_counter() - began)
            finally:
                process.terminate()
    click.echo(f"median {median(delays):.2f} s, worst {max(delays):.2f} s")


@main.command()
@ranks_option
@click.option("--pace", default=1, help="Seconds of the job's time for each step.")
@click.option("--minutes", default=60)
def hour(ranks: int, pace: int, minutes: int) -> None:
    """Prints what a look takes after each step, and the memory and segments, for each sixth of the time.

    The job's clock runs as fast as the looks allow.
    """
    draw, now, steps = random.Random(0), time.time(), 60 * minutes // pace // PARTS
    return_freed_buffers()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "job")).mkdir()
        archive = Archive(Path(scratch, "index"))
        _append(folder, ranks, 0, now, draw)
        follower = archive._follower([folder], "loss", stall="10m", clock=lambda: now)
        click.echo("minute  median ms  worst ms  median CPU ms  memory MB  most segments")
        for part in range(PARTS):
            walls, cpus, segments = [], [], 0
            for step in range(part * steps + 1, (part + 1) * steps + 1):
                now += pace
                _append(folder, ranks, step, now, draw)
                wall, cpu = time.perf_counter(), time.process_time()
                events = [(event["event"], event["line"]) for event in follower.look()]
                walls.append(1000 * (time.perf_counter() - wall))
                cpus.append(1000 * (time.process_time() - cpu))
                if events != [("hit", step + 1)] * ranks:
                    raise click.ClickException(f"step {step} did not give each rank's new line once")
                segments = max(segments, len(os.listdir(Path(archive.path, "segments"))))
            times = f"{median(walls):9.0f}  {max(walls):8.0f}  {median(cpus):13.0f}"
            click.echo(f"{(part + 1) * minutes / PARTS:6.0f}  {times}  {_resident():9.0f}  {segments:13}")


if __name__ == "__main__":
    main()
