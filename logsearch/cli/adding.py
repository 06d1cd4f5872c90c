"""Does the work of `index` and `reindex`, and tells what came of it. It needs no click."""

import os
import signal
import stat
import time
from collections.abc import Iterable, Sequence
from typing import Any

from logsearch.api.writing import Writing
from logsearch.cli.output import note, size_text
from logsearch.cli.progress import Bar
from logsearch.cores import usable_cores
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.indexer.summary import Problem, Summary
from logsearch.kernels.runtime.choosing import unserialise_streams
from logsearch.tuning import reuse_memory

_NAMED = 10
_SKIPPED = {
    "pickled dump": ("pickled dump", "pickled dumps"),
    "binary": ("binary file", "binary files"),
    "empty": ("empty file", "empty files"),
    "special": ("special file or broken link", "special files or broken links"),
    "linked folder": ("link to a folder (name it to index it)", "links to folders (name them to index them)"),
    "excluded": ("excluded", "excluded"),
    "removed": ("removed log (--force stores it again)", "removed logs (--force stores them again)"),
    "archived": ("object in an archive storage class", "objects in archive storage classes"),
}


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _tune_process() -> None:
    reuse_memory(usable_cores())
    unserialise_streams()


def _drain_on_interrupt() -> None:
    """Ctrl-C ends the pipe's writer too. What that has sent cannot be read again, so it is kept."""

    def drain(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        note("Reading stdin to its end; Ctrl-C again discards what is not yet committed")

    signal.signal(signal.SIGINT, drain)


def _tell_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        note(f"logsearch: {problem.path}: {problem.reason}")


def _tell_undecoded(paths: Sequence[str]) -> None:
    for path in paths[:_NAMED]:
        note(
            f"logsearch: {path}: not text in UTF-8, so a search may miss its words; name its encoding with --encoding"
        )
    if paths[_NAMED:]:
        note(f"logsearch: likewise {counted(len(paths) - _NAMED, 'more file')}")


def _amount(summary: Summary) -> str:
    return f"{size_text(summary.bytes)}, {counted(summary.lines, 'line')} in {counted(summary.files, 'file')}"


def _tell(verb: str, summary: Summary) -> None:
    _tell_problems(summary.problems)
    _tell_undecoded(summary.undecoded)
    if summary.files:
        rate = size_text(summary.bytes / max(summary.seconds, 1e-6))
        note(f"{verb} {_amount(summary)}, in {summary.seconds:.1f} s ({rate}/s, {summary.engine} engine)")
    parts = [] if summary.files else [f"nothing to {verb.lower().removesuffix('ed')}"]
    if summary.unchanged:
        parts.append(f"{counted(summary.unchanged, 'file')} unchanged")
    if skipped := [
        counted(summary.skipped[key], *_SKIPPED[key]) for key in _SKIPPED if key in summary.skipped
    ]:
        parts.append(f"skipped {', '.join(skipped)}")
    if summary.problems:
        parts.append(f"{counted(len(summary.problems), 'file')} not read whole")
    line = "; ".join([*parts, f"the index takes {size_text(summary.index_bytes)}"])
    note(line[0].upper() + line[1:])
    if "pickled dump" in summary.skipped:
        note(
            "A flight recorder's pickle is never loaded. Index JSON instead: "
            "torch._C._distributed_c10d._dump_nccl_trace_json() gives it, and _dump_fr_trace_json() for gloo"
        )
    if summary.stale_bytes:
        size = size_text(summary.stale_bytes)
        note(f"{size} of text was indexed by other extractors; `logsearch reindex --stale` updates it")


def _watch(archive: Writing, paths: tuple[str, ...], interval: float, last: Summary, **options: Any) -> None:
    """Holds the index only while it adds something, so that other writers get their turn."""
    note(f"Watching, every {interval:g} s; Ctrl-C stops")
    heard: set[str] = set()

    def announce(message: str) -> None:
        if message not in heard:
            note(message)
        heard.add(message)

    failure, pause = None, 0.0
    while True:
        time.sleep(max(interval, pause))
        try:
            summary, failure = archive.index(*paths, announce=announce, **options), None
        except DamagedIndexError:
            raise
        except (LogsearchError, OSError) as error:  # such as a log that is being rotated
            if failure != (failure := str(error)):
                note(f"logsearch: {failure}; still watching")
            continue
        _tell_problems(problem for problem in summary.problems if problem not in last.problems)
        _tell_undecoded(summary.undecoded)
        pause = summary.pause
        if summary.files:
            note(f"{time.strftime('%T')} added {_amount(summary)}")
        last = summary


def add(archive: Writing, paths: tuple[str, ...], interval: float | None = None, **options: Any) -> int:
    """Indexes the paths, and returns the exit status. With an `interval`, it goes on to watch them."""
    if "-" in paths and stat.S_ISFIFO(os.fstat(0).st_mode):
        _drain_on_interrupt()
    options |= {name: options[name] or None for name in ("exclude", "include")}
    options["engine"] = options["engine"] or "auto"
    _tune_process()
    with Bar("Indexing") as progress:
        summary = archive.index(*paths, announce=note, progress=progress, **options)
    _tell("Indexed", summary)
    if interval is not None:
        again = {"checksum": False, "force": False, "regroup": False, "appended": True}
        _watch(archive, paths, interval, summary, **options | again)
    return 2 if summary.problems else 0


def rebuild(archive: Writing, engine: str | None, **options: Any) -> int:
    """Reindexes, and returns the exit status."""
    _tune_process()
    with Bar("Reindexing") as progress:
        summary = archive.reindex(engine=engine or "auto", announce=note, progress=progress, **options)
    _tell("Reindexed", summary)
    return 2 if summary.problems else 0
