"""The GPU check: both engines on the same logs, compared exactly and then timed. `python -m bench.gpu`."""

import contextlib
import importlib.util
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from bench import agreement, machine, report
from bench.data import files_in, warm
from bench.generate import generate
from bench.options import FOLDER, size_in_bytes
from bench.results import BenchError, Row
from bench.suite import logsearch
from bench.timing import disk_size, run_once
from logsearch import extract
from logsearch.kernels.runtime import gpu
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.runtime.engine import Engine, Lane

RESIDENT = 256 << 20
GPU, CPU = "GPU engine", "CPU engine"
_EXTRACTORS = "[own]\npattern = '(?i)loss\\W{1,3}(?P<own_loss>\\d+\\.\\d+)'\n"
_QUESTIONS = (
    ["metrics"],
    ["search", "--count-by", "run,level,host,rank,device,channel,peer,transport"],
    ["search", "NCCL Init COMPLETE"],
)


def real_gpu_problem() -> str | None:
    return "NUMBA_ENABLE_CUDASIM is set, and a simulator is no GPU" if gpu.simulated() else gpu.problem()


def _sample(logs: Path, size: int) -> bytes:
    """Whole lines from the start of each file."""
    files = files_in(logs)
    parts = [agreement.AWKWARD]
    for path in files:
        with path.open("rb") as file:
            parts += file.read(size // len(files)), file.readline(), b"\n"
    return b"".join(parts)


def _seconds(work: Callable[[], object], lane: Lane) -> float:
    """Until the device has finished."""
    wait = lane.xp.cuda.Device().synchronize if hasattr(lane.xp, "cuda") else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


@contextlib.contextmanager
def _each_kernel_timed(lane: Lane) -> Iterator[Counter[str]]:
    times: Counter[str] = Counter()
    launch = lane.launch
    lane.launch = lambda kernel, *rest: times.update(
        {kernel.__name__: _seconds(lambda: launch(kernel, *rest), lane)}
    )
    yield times
    del lane.launch


def _kernels(engine: Engine, text: bytes, repeats: int) -> Iterator[Row]:
    ends = agreement.block_ends(text, 128 << 10)
    with engine.lane() as lane:
        working = agreement.uploaded(lane, text)
        original = working.copy()
        copies, scans = [], []
        for _ in range(repeats):
            copies.append(_seconds(lambda: lane.xp.copyto(working, original), lane))
            scans.append(_seconds(lambda: agreement.scanned(lane, working, ends), lane))
        yield Row("copy within the device", GPU, min(copies), size=len(text), runs=repeats)
        yield Row("all kernels, on resident text", GPU, min(scans), size=len(text), runs=repeats)
        lane.xp.copyto(working, original)
        with _each_kernel_timed(lane) as times:
            agreement.scanned(lane, working, ends)
        for name, seconds in times.most_common(5):
            yield Row(f"of those, `{name}`", GPU, seconds, size=len(text), runs=1)
        lane.release()


def _answers(index: Path, scratch: Path) -> Iterator[bytes]:
    for question in _QUESTIONS:
        run_once([logsearch(index, *question, "--json")], scratch / "answer", searching=True)
        yield (scratch / "answer").read_bytes()


def _end_to_end(case: str, logs: Path, work: Path, *options: object) -> Iterator[Row]:
    """`--engine gpu` fails where it cannot run, so nothing falls back."""
    answers = []
    for engine, tool in ("cpu", CPU), ("gpu", GPU):
        warm(logs)
        with tempfile.TemporaryDirectory(dir=work) as index:
            row = run_once([logsearch(Path(index), "index", "--engine", engine, *options, logs)])
            yield replace(row, case=case, tool=tool, size=disk_size(logs), stored=disk_size(Path(index)))
            answers.append(list(_answers(Path(index), work)))
    for question, ours, theirs in zip(_QUESTIONS, *answers, strict=True):
        if ours != theirs:
            raise BenchError(f"{case}: the engines' indexes differ in `{' '.join(question)}`")


def _cudf(engine: Engine, text: bytes) -> Iterator[Row]:
    import cudf

    lines = text.decode(errors="replace").replace("\0", " ").splitlines()
    series = cudf.Series(lines)
    if extract(series).metrics.to_arrow()["row"] != extract(lines, engine="cpu").metrics["row"]:
        raise BenchError("`extract` finds other points in a cuDF Series than in a list")
    cases = {
        "cuDF's regex, five NCCL fields": lambda: series.str.extract(
            r"([\w.-]+):(\d+):(\d+) \[(\d+)\] NCCL (\w+)"
        ),
        "`extract`, all fields and metrics": lambda: extract(series),
    }
    with engine.lane() as lane:
        times = {case: min(_seconds(work, lane) for _ in range(3)) for case, work in cases.items()}
    for case, seconds in times.items():
        yield Row(case, GPU, seconds, size=len(text), runs=3)


def measure(logs: Path, work: Path, repeats: int = 5) -> Iterator[Row]:
    """Raises a BenchError as soon as the engines disagree."""
    has_cudf = importlib.util.find_spec("cudf") is not None and not gpu.simulated()
    if has_cudf:
        import cudf  # noqa: F401  (it changes CuPy's allocator, so it comes before any allocation)

    text = _sample(logs, RESIDENT)
    cpu, device = (choose_engine(name, 0, lambda note: click.echo(note, err=True)) for name in ("cpu", "gpu"))
    if different := agreement.differences(agreement.output(cpu, text), agreement.output(device, text)):
        raise BenchError(f"the engines' kernels differ in: {', '.join(different)}")
    yield from _kernels(device, text, repeats)
    yield from _end_to_end("indexing, whole process", logs, work)
    (work / "own.toml").write_text(_EXTRACTORS)
    (work / "sample").mkdir()
    (work / "sample/sample.log").write_bytes(text)
    yield from _end_to_end(
        "with a user's extractor", work / "sample", work, "--extractors", work / "own.toml"
    )
    if has_cudf:
        yield from _cudf(device, text)
    else:
        yield Row("cuDF", GPU, note="skipped: not installed")


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--size", default="8GB", callback=size_in_bytes, metavar="SIZE", help="How much to generate.")
@click.option("--logs", type=FOLDER, help="Use this folder of plain-text logs instead.")
@click.option("--output", type=click.File("w"), help="Also write the figures here, as JSON.")
def main(size: int, logs: Path | None, output: Any) -> None:
    """Check that the GPU engine gives exactly the CPU engine's results, and print its speed."""
    if problem := real_gpu_problem():
        raise click.ClickException(f"the GPU engine cannot run: {problem}")
    facts, rows = {**machine.describe(), "GPU": gpu.describe()}, []
    click.echo(", ".join(map(" ".join, facts.items())))
    with tempfile.TemporaryDirectory() as work:
        if logs is None:
            generate(logs := Path(work, "logs"), size)
        try:
            for row in measure(logs, Path(work)):
                rows.append(asdict(row))
                click.echo(", ".join(filter(None, report.cells(row).values())))
        except BenchError as error:
            raise click.ClickException(str(error)) from None
    click.echo("The engines agree.")
    if output:
        json.dump({"machine": facts, "rows": rows}, output, indent=1)


if __name__ == "__main__":
    main()
