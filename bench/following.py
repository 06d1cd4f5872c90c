"""Follows a made-up job through an hour's appends, as fast as the looks allow: `python -m bench.following`."""

import math
import os
import random
import tempfile
import time
from pathlib import Path
from statistics import median

import click

from logsearch import Archive
from logsearch.cli.follow import return_freed_buffers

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


@click.command()
@click.option("--ranks", default=8, help="Files, each of which gains a line at each step.")
@click.option("--pace", default=1, help="Seconds of the job's time for each step.")
@click.option("--minutes", default=60)
def main(ranks: int, pace: int, minutes: int) -> None:
    """Prints what a look takes after each step, and the memory and segments, for each sixth of the time."""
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
