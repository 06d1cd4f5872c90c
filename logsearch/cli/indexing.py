"""The `index` and `reindex` commands."""

import os
import signal
import stat
import time
from collections.abc import Iterable, Sequence
from typing import Any

import click

from logsearch.api import Archive
from logsearch.cli.options import index_option, run_option, share_option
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

_engine_option = click.option(
    "--engine",
    type=click.Choice(["auto", "cpu", "gpu"]),
    default="auto",
    help="Where the kernels run. Default: auto, which says what it chose.",
)
_extractors_option = click.option(
    "--extractors", type=click.Path(), metavar="FILE", help="Your own regexes, in TOML. The index keeps them."
)
_formats_option = click.option(
    "--formats",
    type=click.Path(),
    multiple=True,
    metavar="FILE",
    help="A log format of your own, in TOML. The index keeps it. Repeatable.",
)
_jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Cores to use. Default: all that this process may use, or each Dask worker's threads.",
)
_facts_option = click.option(
    "--facts", is_flag=True, help="Also work out what the reports say of each run, so that no question waits."
)
_scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."
)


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


def _watch(archive: Archive, paths: tuple[str, ...], interval: float, last: Summary, **options: Any) -> None:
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


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option("--run", metavar="NAME", help="Put all these logs into this one run.")
@click.option(
    "--run-pattern",
    metavar="REGEX",
    help="Name runs by what this finds in each path: its group `run`, else its groups, else the match.",
)
@click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Leave out these files and folders. Repeatable."
)
@click.option("--include", multiple=True, metavar="GLOB", help="Only these files. Repeatable.")
@click.option(
    "--encoding", metavar="NAME", help="The text encoding of these logs, such as gbk. Default: UTF-8."
)
@click.option(
    "--timezone",
    metavar="ZONE",
    help="That of stamps which state none, such as Europe/Berlin. Default: this machine's.",
)
@click.option(
    "--kind",
    metavar="KIND",
    help="What these files are: job, node, accounting or other. Default: by their text.",
)
@click.option(
    "--regroup",
    is_flag=True,
    help="Also join existing runs that are parts of one job. Their names may change.",
)
@share_option
@click.option("--force", is_flag=True, help="Also store the logs of runs that `rm` has removed.")
@click.option(
    "--checksum", is_flag=True, help="Compare all of every source with what is stored, to find any edit."
)
@click.option(
    "--redact", is_flag=True, help="Mask credentials before they are stored. The index remembers this."
)
@click.option("--watch", is_flag=True, help="Keep following the paths, until Ctrl-C.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 86400, min_open=True),
    default=5.0,
    metavar="SECONDS",
    help="The pause between looks, with --watch. Default: 5.",
)
@_extractors_option
@_formats_option
@_facts_option
@_engine_option
@_jobs_option
@_scheduler_option
@index_option
def index(archive: Archive, paths: tuple[str, ...], watch: bool, interval: float, **options: Any) -> None:
    """Add what is new in files, folders and archives, or - for stdin.

    Reads gzip, zstd, bzip2, xz, tar and zip, and skips checkpoints and other binary files. Run it again at
    any time: a log that has grown, or was rotated, moved or compressed, keeps each line once. With no path, it
    looks again at every path that the index was given, each with its options.

    \b
    Examples:
      logsearch index /scratch/jobs --exclude '*.json'
      logsearch index sweeps.tar.gz --run-pattern '(sweep-\\d+)/'
      logsearch index
      dmesg | logsearch index - --run node17-kernel
    """
    if interval != interval:
        raise click.UsageError("--interval takes a number of seconds")
    if watch and "-" in paths:
        raise click.UsageError("--watch cannot follow stdin")
    if "-" in paths and stat.S_ISFIFO(os.fstat(0).st_mode):
        _drain_on_interrupt()
    options |= {name: options[name] or None for name in ("exclude", "include")}
    _tune_process()
    with Bar("Indexing") as progress:
        summary = archive.index(*paths, announce=note, progress=progress, **options)
    _tell("Indexed", summary)
    if watch:
        _watch(
            archive,
            paths,
            interval,
            summary,
            **options | {"checksum": False, "force": False, "regroup": False, "appended": True},
        )
    if summary.problems:
        raise click.exceptions.Exit(2)


@click.command()
@run_option
@click.option("--stale", is_flag=True, help="Only what other extractors built, such as an older version's.")
@_extractors_option
@_formats_option
@_facts_option
@_engine_option
@_jobs_option
@_scheduler_option
@index_option
def reindex(archive: Archive, **options: Any) -> None:
    """Rebuild words, fields and metrics from the stored text.

    It needs no source, mends damaged derived data, and goes on where it stopped if it is interrupted.
    Searches keep working meanwhile.

    \b
    Examples:
      logsearch reindex --stale
      logsearch reindex --run llama --engine gpu
    """
    _tune_process()
    with Bar("Reindexing") as progress:
        summary = archive.reindex(announce=note, progress=progress, **options)
    _tell("Reindexed", summary)
    if summary.problems:
        raise click.exceptions.Exit(2)
