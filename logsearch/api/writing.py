"""The `Archive` methods that change or check an index."""

import contextlib
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.runs.reader import IndexReader
from logsearch.store.catalog import Snapshot
from logsearch.store.losses import refuse

if TYPE_CHECKING:
    from distributed import Client

    from logsearch.formats.checking import Paths
    from logsearch.indexer.indexing import Look
    from logsearch.indexer.options import Options
    from logsearch.indexer.repairing import Repair
    from logsearch.indexer.summary import Summary
    from logsearch.search.filters import Duration
    from logsearch.store.verifying import Damage
    from logsearch.store.writer import Writer

_FOR_READING_LOGS = [
    f"logsearch.{name}"
    for name in (
        "formats.messages",
        "search.query",
        "search.scan",
        "runs.stretch",
        "grouping.reading",
        "grouping.preloading",
    )
]
"""What joining imports if it has to read logs, in steps of about two milliseconds."""


def _unheard(message: str) -> None:
    pass


def _own_files(extractors: str | os.PathLike[str] | None, formats: "Paths") -> dict[str, bytes]:
    """Each one's checked content, by its path in the index."""
    from logsearch.indexer.build.extractors.file import KEPT, checked_text

    own = {} if (text := checked_text(extractors)) is None else {KEPT: text}
    if formats != ():
        from logsearch.formats import checking, files

        own |= {f"{files.KEPT}/{file.name}.toml": file.data for file in checking.checked(formats)}
    return own


def index_paths(
    index: IndexLocation,
    paths: Sequence[str | os.PathLike[str]],
    given: "Options",
    look: "Look",
    announce: Callable[[str], None],
    own_files: Mapping[str, bytes] = {},
    redact: bool = False,
    engine: str = "cpu",
    jobs: int | None = None,
    scheduler: "str | Client | None" = None,
    progress: Callable[[int, int], None] | None = None,
) -> "Summary":
    """What `Archive.index` and `Archive.follow` share."""
    from logsearch.indexer import calling
    from logsearch.indexer.indexing import start_redacting
    from logsearch.indexer.options import full_path
    from logsearch.indexer.schedule.choosing import new_runner
    from logsearch.indexer.schedule.protocol import Preload
    from logsearch.indexer.sources.listing import is_pipe, require_any
    from logsearch.indexer.sources.urls import checked
    from logsearch.store.kept_files import keep

    def prepare(writer: "Writer") -> None:
        keep(writer, own_files)
        if redact:
            start_redacting(writer)

    def group(writer: "Writer", unsettled: Collection[int]) -> None:
        if not (look.regroup or unsettled or writer.snapshot.grouped()[1] < writer.last_file()):
            return
        from logsearch.grouping.joining import group_files
        from logsearch.indexer.kinds import find_missing_kinds
        from logsearch.runs.cache.workers import Workers

        with contextlib.closing(Workers(jobs, runner.release_workers())) as workers:
            if look.regroup:
                find_missing_kinds(writer)
                tops = list(map(full_path, names)) or list(writer.paths())
                unsettled = {file for top in tops for file in writer.files_under(top)}
            group_files(writer, unsettled, look.regroup, workers)

    names, given = [checked(os.fsdecode(path)) for path in paths], given.checked()
    if names:
        require_any(names)
    if scheduler is not None and any(map(is_pipe, names)):
        raise LogsearchError("workers cannot read a pipe; index it without a scheduler")
    for_joining = Preload(["logsearch.grouping.preloading"], _FOR_READING_LOGS)
    runner = new_runner(index.path, scheduler, engine, jobs, announce, progress, for_joining)
    with contextlib.closing(runner):
        return calling.index(index.path, runner, names, given, look, announce, prepare, group)


class Writing(IndexLocation):
    """One call changes an index at a time, in any process; others wait. Searches never do.

    `announce` hears one-line notices: the engine, a compile, a wait. `progress` hears (bytes done, in all).
    `scheduler`, a Dask scheduler's address or a `dask.distributed.Client`, has its workers do the work.
    `extractors` is a TOML file of your own extractors, which the index keeps and uses from then on.
    It keeps `formats`, one format file or several, likewise. Each replaces the one of its name;
    an empty one removes it. With `facts`, what the reports say of each run is worked out too, and kept.
    """

    def _work_out_facts(
        self,
        run: Names,
        jobs: int | None,
        scheduler: "str | Client | None",
        progress: Callable[[int, int], None] | None,
    ) -> None:
        """As any reader would, so other writers need not wait for it."""
        from logsearch.reports.definitions import EVERY_FACT
        from logsearch.reports.failures import endings

        with IndexReader(self.path, self._on_loss, progress, jobs) as reader:
            reader.derive(runs := chosen_runs(reader, run), EVERY_FACT, scheduler)
            endings(reader, runs)

    def index(
        self,
        *paths: str | os.PathLike[str],
        extractors: str | os.PathLike[str] | None = None,
        formats: "Paths" = (),
        facts: bool = False,
        engine: str = "auto",
        jobs: int | None = None,
        scheduler: "str | Client | None" = None,
        run: str | None = None,
        run_pattern: str | None = None,
        exclude: Names = None,
        include: Names = None,
        encoding: str | None = None,
        timezone: str | None = None,
        share: bool | None = None,
        kind: str | None = None,
        regroup: bool = False,
        force: bool = False,
        checksum: bool = False,
        appended: bool = False,
        redact: bool = False,
        announce: Callable[[str], None] = _unheard,
        progress: Callable[[int, int], None] | None = None,
    ) -> "Summary":
        """Adds what is new in these files, folders and URLs, or "-" for stdin, and creates the index if need be.

        With no path, it looks again at all that the index was given. `run`, `run_pattern`, `exclude`, `include`,
        `encoding`, `timezone`, `share` and `kind` are remembered for each path, until they are given again.
        An input that cannot be read whole raises nothing: it is in the summary's `problems`. So is one that fewer
        people can read than the index, unless `share` is true. `force` stores what `rm` has removed too.
        `checksum` compares all of every source with what is stored, and `appended` only the start and the last block
        of one that has grown, until it stops. `redact` masks credentials before they are stored, from now on.
        `regroup` also joins runs that exist already, where they are parts of one job.
        """
        from logsearch.indexer.changes.comparing import Care
        from logsearch.indexer.indexing import Look
        from logsearch.indexer.options import Options

        globs = (None if each is None else tuple(as_list(each)) for each in (exclude, include))
        given = Options(run, run_pattern, next(globs), next(globs), encoding, timezone, share, kind)
        look = Look(
            Care.ALL if checksum else Care.END if appended else Care.SAMPLES, force, appended, regroup
        )
        own = _own_files(extractors, formats)
        summary = index_paths(
            self, paths, given, look, announce, own, redact, engine, jobs, scheduler, progress
        )
        if facts:
            self._work_out_facts(None, jobs, scheduler, progress)
        return summary

    def reindex(
        self,
        *,
        run: Names = None,
        stale: bool = False,
        extractors: str | os.PathLike[str] | None = None,
        formats: "Paths" = (),
        facts: bool = False,
        engine: str = "auto",
        jobs: int | None = None,
        scheduler: "str | Client | None" = None,
        announce: Callable[[str], None] = _unheard,
        progress: Callable[[int, int], None] | None = None,
    ) -> "Summary":
        """Rebuilds words, fields and metrics from the stored text; if `stale`, only where they would change.

        After an interruption, the same call goes on where that one stopped.
        """
        from logsearch.indexer.kinds import find_missing_kinds
        from logsearch.indexer.rewriting import reindex
        from logsearch.indexer.schedule.choosing import new_runner
        from logsearch.store.kept_files import keep
        from logsearch.store.writer import open_writer

        own = _own_files(extractors, formats)
        with (
            contextlib.closing(new_runner(self.path, scheduler, engine, jobs, announce, progress)) as runner,
            open_writer(self.path, announce) as writer,
        ):
            runs = None
            if patterns := as_list(run):
                from logsearch.search.names import select_runs

                runs = select_runs(writer.snapshot, patterns)
            keep(writer, own)
            find_missing_kinds(writer)
            summary = reindex(writer, runner, runs, stale)
        if facts:
            self._work_out_facts(run, jobs, scheduler, progress)
        return summary

    def verify(self) -> "list[Damage]":
        """Checks every checksum, and returns what is damaged. `on_loss` hears the lines. A damaged catalog raises."""
        from logsearch.indexer.rewriting import stale_bytes
        from logsearch.store.verifying import verify

        with Snapshot(self.path, None if self._on_loss is refuse else self._on_loss) as snapshot:
            if stale_bytes(snapshot):
                warnings.warn(
                    "other extractors built part of the index; run `logsearch reindex --stale`", stacklevel=2
                )
            return verify(snapshot)

    def repair(self, *, announce: Callable[[str], None] = _unheard) -> "list[Repair]":
        """Mends what `verify` finds, and a damaged catalog. Returns what was damaged, and whether it is mended."""
        from logsearch.indexer.repairing import repair
        from logsearch.indexer.schedule.runner import LocalRunner

        with contextlib.closing(LocalRunner(self.path, "auto", None, announce, None)) as runner:
            return repair(self.path, runner, announce)

    def rm(
        self,
        run: Names = None,
        *,
        older_than: "Duration | None" = None,
        dry_run: bool = False,
        announce: Callable[[str], None] = _unheard,
    ) -> list[str]:
        """Deletes runs' text from the index for good, and returns their names. Sources stay.

        `run` has full names and globs. `older_than`, such as "90d", keeps to the runs whose newest file is older.
        """
        from logsearch.following.told import forget
        from logsearch.indexer.removing import remove
        from logsearch.indexer.schedule.runner import LocalRunner
        from logsearch.queries.runs import runs_to_remove
        from logsearch.runs.cache.cache import sweep
        from logsearch.store.writer import open_writer

        with self.reader() as reader:
            runs = runs_to_remove(reader, as_list(run), older_than)
        if dry_run or not runs:
            return [found.name for found in runs]
        with (
            contextlib.closing(LocalRunner(self.path, "auto", None, announce, None)) as runner,
            open_writer(self.path, announce) as writer,
        ):
            runs = runs_to_remove(writer.snapshot, as_list(run), older_than)
            # First too, so that a kill after the commit leaves none of their text.
            sweep(writer.snapshot, runs)
            remove(writer, runner, runs)
            sweep(writer.snapshot)
            forget(self.path, (found.name for found in runs))
        return [found.name for found in runs]
