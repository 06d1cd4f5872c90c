"""Runs one section of the GPU check, and prints each row as a line of JSON: `NAME LOGS WORK`."""

import contextlib
import importlib.util
import io
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from bench import agreement
from bench.data import files_in, warm
from bench.results import BenchError, Row
from bench.timing import disk_size, python, run_once
from logsearch import extract
from logsearch.cores import usable_cores
from logsearch.indexer.build.builder import SIZES
from logsearch.kernels.runtime import gpu
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.runtime.engine import Engine, Lane
from logsearch.kernels.text.layout import PADDING

GPU, CPU = "GPU engine", "CPU engine"
BATCH, RESIDENT = 32 << 20, 256 << 20
KERNELS_AIM, SPEED_UP_AIM = 30, 1.5  # GB/s; times the CPU engine on 16 cores
_REPEATS, _PATIENCE = 5, 2.0  # seconds, after which a timing is not repeated
_EXTRACTORS = "[own]\npattern = '(?i)loss\\W{1,3}(?P<own_loss>\\d+\\.\\d+)'\n"
_QUESTIONS = (
    ["metrics"],
    ["search", "--count-by", "run,level,host,rank,device,channel,peer,transport"],
    ["search", "NCCL Init COMPLETE"],
)


def sample(logs: Path, size: int) -> bytes:
    """Whole lines, from the start of files that are drawn from the folder. None is too long for the GPU."""
    random.Random(0).shuffle(files := files_in(logs))
    text, each = bytearray(agreement.AWKWARD), max(SIZES.stretch, size // len(files))
    while files and len(text) < size:
        with files.pop().open("rb") as file:
            lines = (file.read(min(each, size - len(text))) + file.readline()).splitlines(keepends=True)
        text += b"".join(line for line in lines if len(line) <= gpu.LONGEST_RECORD) + b"\n"
    return bytes(text)


def _start(name: str, logs: Path, work: Path) -> Iterator[Row]:
    notices: list[str] = []
    start = time.perf_counter()
    choose_engine(name, 0, notices.append)
    case = "compiling the kernels" if notices else "starting, with the kernels compiled"
    yield Row(case, GPU if name == "gpu" else CPU, time.perf_counter() - start)


def check_agreement(logs: Path, work: Path) -> Iterator[Row]:
    text = sample(logs, BATCH)
    cpu, device = (choose_engine(name, 0) for name in ("cpu", "gpu"))
    for case, part in ("awkward records", agreement.AWKWARD), ("a whole batch", text):
        expected = agreement.output(cpu, part)
        for _ in range(2):  # the second meets the first's scratch memory, and another order of threads
            if different := agreement.differences(expected, agreement.output(device, part)):
                raise BenchError(f"on {case}, the engines' kernels differ in: {', '.join(different)}")
        yield Row(
            f"every kernel's output on {case}", GPU, note=f"equals the CPU engine's, on {len(part):,} bytes"
        )
    lines = text.splitlines()
    lines = lines[:: len(lines) // 20_000 + 1]
    ours, theirs = (
        [str(table.to_pylist()) for table in extract(lines, engine=name)] for name in ("gpu", "cpu")
    )
    if ours != theirs:
        raise BenchError("`extract` gives other tables on the GPU")
    yield Row("`extract`", GPU, note="equals the CPU engine's")


def _seconds(work: Callable[[], object], lane: Lane) -> float:
    """Until the device has finished."""
    wait = lane.xp.cuda.get_current_stream().synchronize if hasattr(lane.xp, "cuda") else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def _best(work: Callable[[], object], lane: Lane) -> float:
    """The first run may allocate."""
    times = [_seconds(work, lane)]
    while len(times) <= _REPEATS and sum(times[1:]) < _PATIENCE:
        times.append(_seconds(work, lane))
    return min(times)


def _steps(work: Callable[[], object], lane: Lane) -> tuple[Counter[str], Counter[str]]:
    """The seconds of each kernel and each other step of the work, and the count and bytes of its downloads."""
    times: Counter[str] = Counter()
    counts: Counter[str] = Counter()

    def timed(name: str, step: Callable[..., Any], *arguments: Any) -> Any:
        results = []
        times[name or f"`{arguments[0].__name__}`"] += _seconds(
            lambda: results.append(step(*arguments)), lane
        )
        if name == "downloads":
            counts.update(waits=1, size=sum(array.nbytes for array in arguments))
        return results[0]

    names = {"launch": "", "add_up": "running sums", "zeros": "clearing", "download": "downloads"}
    vars(lane).update({method: partial(timed, name, getattr(lane, method)) for method, name in names.items()})
    try:
        work()
    finally:
        for method in names:
            delattr(lane, method)
    return times, counts


def _on_resident(engine: Engine, text: bytes, label: str) -> Iterator[Row]:
    size, ends = len(text), agreement.block_ends(text, SIZES.block)
    buffer = engine.buffer(size + PADDING)
    buffer[:size] = text
    with contextlib.closing(engine), engine.lane() as lane:
        lane.most_records = size
        yield Row(f"{label}: upload", GPU, _best(lambda: lane.upload(memoryview(buffer)), lane), size=size)
        resident = lane.upload(memoryview(buffer))
        yield Row(f"{label}: a copy within the device", GPU, _best(resident.copy, lane), size=size)
        scan = partial(agreement.scanned, lane, resident, ends)
        yield Row(
            f"{label}: one lane's scan, with its Python and downloads", GPU, _best(scan, lane), size=size
        )
        times, counts = min((_steps(scan, lane) for _ in range(3)), key=lambda found: found[0].total())
        note = f"{counts['size'] / size:.1%} of the text, in {counts['waits']} waits"
        yield Row(f"{label}: downloads", GPU, times.pop("downloads"), size=size, note=note)
        note = f"the aim is {KERNELS_AIM} GB/s on an H100"
        yield Row(f"{label}: all kernels", GPU, times.total(), size=size, note=note)
        for name, seconds in times.most_common():
            yield Row(f"{label}: {name}", GPU, seconds, note=f"{seconds / times.total():.1%} of the kernels")
        firsts = b"".join(each.streams.firsts for each in scan().stretches)
        seconds = _best(partial(agreement.matcher(lane, firsts), agreement.PROGRAMS[0]), lane)
        note = f"two words, in the {len(firsts) / size:.1%} of the text that is first records"
        yield Row(f"{label}: `match_templates`", GPU, seconds, size=size, note=note)
        seconds = _best(lane.xp.empty(1, "int64").copy, lane)
        yield Row(
            f"{label}: the least launch and wait", GPU, seconds, note="each step's time includes as much"
        )


def time_kernels(logs: Path, work: Path) -> Iterator[Row]:
    """On a batch of the size that indexing uses, and on one that hides the cost of launches."""
    engine = choose_engine("gpu", 0)
    yield from _on_resident(engine, sample(logs, BATCH), "a batch")
    if disk_size(logs) > 2 * BATCH:
        yield from _on_resident(engine, sample(logs, RESIDENT), "a large batch")


def _logsearch(index: str, *arguments: object) -> list[str]:
    return python("logsearch", "--index", index, *arguments)


def _end_to_end(case: str, logs: Path, work: Path, *options: object, compare: bool) -> Iterator[Row]:
    """`--engine gpu` fails where it cannot run, so nothing falls back."""
    answers, seconds = [], []
    warm(logs)
    for engine, tool in ("cpu", CPU), ("gpu", GPU):
        with tempfile.TemporaryDirectory(dir=work) as index:
            row = run_once([_logsearch(index, "index", "--engine", engine, *options, logs)])
            seconds.append(row.seconds or 0)
            note = f"{seconds[0] / seconds[-1]:.2f}× the CPU engine on {usable_cores()} cores"
            note += "" if compare else f"; the aim is {SPEED_UP_AIM}× on 16, with an H100"
            sizes = {"size": disk_size(logs), "stored": disk_size(Path(index))}
            yield replace(row, case=case, tool=tool, note=note if tool == GPU else "", **sizes)
            for question in _QUESTIONS if compare else ():
                run_once([_logsearch(index, *question, "--json")], work / "answer", searching=True)
                answers.append((work / "answer").read_bytes())
    for question, ours, theirs in zip(_QUESTIONS, answers, answers[len(_QUESTIONS) :], strict=False):
        if ours != theirs:
            raise BenchError(f"{case}: the engines' indexes differ in `{' '.join(question)}`")


def check_indexes(logs: Path, work: Path) -> Iterator[Row]:
    """Several batches on several lanes, with an extractor."""
    (work / "own.toml").write_text(_EXTRACTORS)
    (work / "sample").mkdir(exist_ok=True)
    (work / "sample/sample.log").write_bytes(sample(logs, 4 * BATCH))
    case, options = "a sample, with a user's extractor", ("--extractors", work / "own.toml")
    yield from _end_to_end(case, work / "sample", work, *options, compare=True)
    yield Row("the answers of those indexes", GPU, note="equal the CPU engine's")


def time_indexing(logs: Path, work: Path) -> Iterator[Row]:
    yield from _end_to_end("indexing, whole process", logs, work, compare=False)


def time_host(logs: Path, work: Path) -> Iterator[Row]:
    """The CPU time that indexing with the GPU still takes, which bounds its speed."""
    from bench import instrumented

    choose_engine("gpu", 0)
    size, start = disk_size(logs), time.perf_counter()
    with tempfile.TemporaryDirectory(dir=work) as index, contextlib.redirect_stdout(io.StringIO()) as printed:
        instrumented.main(index, str(logs), "gpu")
    yield Row("indexing, once the device has started", GPU, time.perf_counter() - start, size=size)
    stages: Counter[str] = Counter()
    for stage, seconds in json.loads(printed.getvalue()).items():
        if stage.startswith(instrumented.KERNELS):
            stage = "checking a sample" if "check" in stage else "driving the device"
        stages[stage] += seconds
    for stage, seconds in stages.most_common():
        yield Row(f"host: {stage}", GPU, cpu_seconds=seconds, note=f"{1e9 * seconds / size:.3f} ns a byte")
    cores, total = usable_cores(), stages.total()
    note = (
        f"{1e9 * total / size:.3f} ns a byte: at most {cores * size / total / 1e9:.2f} GB/s on {cores} cores"
    )
    yield Row("host: all stages", GPU, cpu_seconds=total, note=note)


def time_cudf(logs: Path, work: Path) -> Iterator[Row]:
    if gpu.simulated() or importlib.util.find_spec("cudf") is None:
        yield Row("cuDF", GPU, note="skipped: not installed")
        return
    import cudf

    text = sample(logs, 2 * BATCH)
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
    with choose_engine("gpu", 0).lane() as lane:
        finish = lane.xp.cuda.runtime.deviceSynchronize  # cuDF has a stream of its own
        for case, run in cases.items():
            yield Row(case, GPU, _best(lambda run=run: (run(), finish()), lane), size=len(text))


Section = Callable[[Path, Path], Iterator[Row]]
COMPILES: dict[str, Section] = {f"compile-{name}": partial(_start, name) for name in ("cpu", "gpu")}
SECTIONS: dict[str, Section] = {
    "agreement": check_agreement,
    "indexes": check_indexes,
    "kernels": time_kernels,
    "indexing": time_indexing,
    "host": time_host,
    "cudf": time_cudf,
}


def main(name: str, logs: str, work: str) -> None:
    with os.fdopen(os.dup(1), "w") as rows:
        os.dup2(2, 1)  # so that nothing that a library prints is taken for a row
        for row in (COMPILES | SECTIONS)[name](Path(logs), Path(work)):
            print(json.dumps(asdict(row)), file=rows, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
