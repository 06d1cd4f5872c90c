"""The GPU check: both engines on the same logs, compared exactly and then timed. `python -m bench.gpu`.

Each section of `gpu_sections.py` has a process of its own. A fault in a kernel spoils the CUDA context, a kernel
that hangs can only be killed, and importing cuDF swaps the allocator.
"""

import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import click

from bench import machine, report
from bench.generate import generate
from bench.gpu_sections import COMPILES, SECTIONS
from bench.options import FOLDER, size_in_bytes
from bench.results import BenchError, Row
from bench.timing import CHECKOUT, environment, python
from logsearch.kernels.runtime import gpu

SIZE_PER_CORE, MOST_SIZE = 400_000_000, 6_400_000_000
"""Of generated logs, so that writing and indexing them take about as long on any host."""
SECONDS = 290.0
FAILED = "FAILED"


def real_gpu_problem() -> str | None:
    return "NUMBA_ENABLE_CUDASIM is set, and a simulator is no GPU" if gpu.simulated() else gpu.problem()


def _probe() -> tuple[str | None, str]:
    """What keeps the GPU engine from running, or else the device's name."""
    problem = real_gpu_problem()
    return problem, "" if problem else gpu.describe()


def _section(name: str, logs: Path, work: Path, seconds: float) -> Iterator[Row]:
    """Its rows as they come, and one more if it fails."""
    if seconds <= 0:
        yield Row(name, FAILED, note="no time was left; raise --seconds")
        return
    late = threading.Event()
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            python("bench.gpu_sections", name, logs, work),
            stdout=subprocess.PIPE, stderr=errors, text=True, cwd=CHECKOUT, env=environment(), process_group=0,
        ) as child,
    ):  # fmt: skip

        def stop() -> None:
            late.set()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

        (timer := threading.Timer(seconds, stop)).start()
        try:
            for line in child.stdout or ():
                yield Row(**json.loads(line))
            child.wait()
        finally:
            timer.cancel()
            if child.poll() is None:
                stop()
        if child.returncode:
            errors.seek(0)
            cause = f"stopped after {seconds:.0f} s" if late.is_set() else f"exit status {child.returncode}"
            yield Row(name, FAILED, note=f"{cause}\n{errors.read()[-3000:]}".strip())


def rows(
    logs: Path, work: Path, size: int = 0, seconds: float = SECONDS, sections: Sequence[str] = tuple(SECTIONS)
) -> Iterator[Row]:
    """With a `size`, the logs are generated while the kernels compile. No section gets over half the time left."""
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor() as pool:
        compiles = [pool.submit(list, _section(name, logs, work, seconds)) for name in COMPILES]
        if size:
            generate(logs, size)
        for done in compiles:
            yield from done.result()
    for number, name in enumerate(sections, 1):
        left = deadline - time.monotonic()
        yield from _section(name, logs, work, left if number == len(sections) else left / 2)


def measure(logs: Path, work: Path) -> Iterator[Row]:
    """For the suite, which has no limit of time. Raises a BenchError at the end if a section failed."""
    failed = []
    for row in rows(logs, work, seconds=24 * 3600):
        if row.tool == FAILED:
            failed.append(f"{row.case}: {row.note}")
        else:
            yield row
    if failed:
        raise BenchError("\n".join(failed))


def _size(context: click.Context, option: click.Parameter, text: str | None) -> int:
    usual = min(SIZE_PER_CORE * len(os.sched_getaffinity(0)), MOST_SIZE)
    return size_in_bytes(context, option, text) if text else usual


def _save(path: Path, results: object) -> None:
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(json.dumps(results, indent=1) + "\n")
    draft.replace(path)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option(
    "--size", callback=_size, metavar="SIZE", help="How much to generate: 400MB a core, up to 6.4GB."
)
@click.option("--logs", type=FOLDER, help="Use this folder of plain-text logs instead.")
@click.option("--seconds", default=SECONDS, help="The limit for the whole check.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also keep the figures here as JSON, each as it comes.",
)
def main(
    sections: tuple[str, ...], size: int, logs: Path | None, seconds: float, output: Path | None
) -> None:
    """Check that the GPU engine gives exactly the CPU engine's results, and print its speed."""
    started = time.monotonic()
    if logs and not (logs.is_dir() and any(path.is_file() for path in logs.rglob("*"))):
        raise click.ClickException(f"there are no logs in {logs}")
    # This process makes no context, since a GPU in exclusive mode has room for only one.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        problem, device = pool.submit(_probe).result()
    if problem:
        raise click.ClickException(f"the GPU engine cannot run: {problem}")
    facts, found = {**machine.describe(), "GPU": device}, []
    if "stand-in" in device:
        facts["rehearsal"] = "only: these times are not a GPU's, and say nothing of one"
    click.echo(", ".join(map(" ".join, facts.items())))
    with tempfile.TemporaryDirectory() as work:
        folder, left = logs or Path(work, "logs"), seconds - (time.monotonic() - started)
        for row in rows(folder, Path(work), 0 if logs else size, left, sections or tuple(SECTIONS)):
            found.append(row)
            click.echo(", ".join(filter(None, {**report.cells(row), "Best of": ""}.values())))
            if output:
                _save(output, {"machine": facts, "rows": list(map(asdict, found))})
    failed = [row.case for row in found if row.tool == FAILED]
    took = f"{time.monotonic() - started:.0f} s"
    click.echo(
        f"Failed after {took}: {', '.join(failed)}." if failed else f"Every section passed, in {took}."
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
