"""One call of `index`: list the sources, see what is new in them, run the tasks, and commit."""

import contextlib
import itertools
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from logsearch.indexer import rewriting
from logsearch.indexer.changes.comparing import Care
from logsearch.indexer.changes.survey import survey_sources
from logsearch.indexer.committer import Committer, Tally
from logsearch.indexer.placing import Choice, Runs
from logsearch.indexer.privacy import guard_private_logs
from logsearch.indexer.schedule.planner import job_for, plan_tasks
from logsearch.indexer.schedule.protocol import Announce, Runner, rate_clock
from logsearch.indexer.schedule.tasks import IndexTask
from logsearch.indexer.sources.listing import Listing, is_pipe, private_pipes
from logsearch.indexer.sources.naming import uncompressed
from logsearch.indexer.sources.objects import Objects
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.summary import Problem, Summary
from logsearch.store.catalog import REDACT
from logsearch.store.writer import Writer

_PASSES = 3  # for sources that are rotated while we read
_PIPE_SIZE = 64 << 20  # a guess, for choosing the engine


def _identity(source: Source) -> tuple[str, str, int]:
    return source.path, source.named, source.inode


def start_redacting(writer: Writer) -> None:
    """From now on, for good."""
    if REDACT not in writer.snapshot.settings():
        if writer.last_file():
            warnings.warn(
                "what the index has already is not masked; to mask a run, `logsearch rm` it and index it again",
                stacklevel=3,
            )
        writer.set_setting(REDACT, b"")
        writer.commit()


class Indexing:
    def __init__(
        self,
        writer: Writer,
        runner: Runner,
        choice: Choice,
        excludes: Excludes,
        care: Care,
        announce: Announce,
    ) -> None:
        self._writer, self._runner, self._excludes = writer, runner, excludes
        self._care, self._announce = care, announce
        self._masked = REDACT in writer.snapshot.settings()
        self._runs = Runs(writer, choice)
        self._tally = Tally()
        self._lines: Any = None

    def _pipes(self, paths: Sequence[str]) -> Iterator[Source]:
        """A pipe cannot be told from an earlier one, so each is a new file."""
        names = itertools.chain(["<stdin>"], (f"<stdin-{number}>" for number in itertools.count(2)))
        unused = (name for name in names if not any(self._writer.files.starting_with(name)))
        for path in dict.fromkeys(filter(is_pipe, paths)):
            yield Source(next(unused), path, 1, None, time.time(), 0, 0)

    def _changed(self, sources: Sequence[Source]) -> list[Source]:
        """Those that are not as they were when last read. One that failed then is reported again."""
        if self._care is Care.ALL:
            return list(sources)
        paths = [os.fsencode(source.path) for source in sources]
        known = {row[0]: row for row in self._writer.stamps(paths, self._excludes.mark)}
        changed = []
        for source, row in zip(sources, map(known.get, paths), strict=True):
            if not row or not source.stamp or row[1] != source.stamp:
                changed.append(source)
            elif row[2]:
                texts = os.fsdecode(row[2]).split("\0")
                self._tally.problems += map(Problem, texts[::2], texts[1::2])
            else:
                self._tally.unchanged += 1
        return changed

    def _commit(self, due_only: bool = False) -> None:
        if not due_only or self._writer.commit_is_due():
            self._runs.settle_ranks()
            self._writer.commit()

    def _ends_in_part(self, line: bytes) -> bool:
        from logsearch.indexer.build.rules import rules_of
        from logsearch.kernels.parse.statements import Lines

        self._lines = self._lines or Lines(rules_of(self._writer.root).grammar)
        return bool(self._lines.ends_in_part(line))

    def _add(self, sources: Sequence[Source], objects: Objects) -> list[Source]:
        """Returns those that vanished or were replaced after they were listed."""
        if not sources:
            return []
        snapshot = self._writer.snapshot
        surveys = survey_sources(snapshot, sources, self._excludes, objects, self._care)
        jobs = [job for survey in surveys if (job := job_for(snapshot, survey))]
        tasks: list[IndexTask] = []
        if jobs:
            from logsearch.indexer.build.builder import SIZES

            self._runner.prepare(sum(_PIPE_SIZE if job.source.size is None else job.weight for job in jobs))
            tasks += plan_tasks(jobs, self._excludes, SIZES.segment, self._runner.lanes(), self._ends_in_part)
        committer = Committer(self._writer, self._runs, self._excludes, self._tally)
        with contextlib.closing(self._runner.run(tasks)) as results:
            first = next(results, None)  # the tasks start, and run during what follows
            committer.record(surveys)
            self._runs.reserve(job.source for job in jobs if not job.resumes)
            committer.expect(job for task in tasks for job in task.jobs)
            for built in itertools.chain([first], results):
                if built:
                    committer.accept(built)
                if self._tally.bytes:
                    self._commit(due_only=True)
        self._commit()
        return committer.moved

    def _pass(self, sources: Sequence[Source], listing: Listing) -> list[Source]:
        pending, objects = self._changed(sources), listing.objects
        if private := listing.private:
            private = {source.path: private[source.path] for source in pending if source.path in private}
            guard_private_logs(self._writer, private, self._announce)
        if self._masked:
            pending = [source._replace(masked=True) for source in pending]
        # A compressed copy waits for the plain file beside it, so that it can be compared with that.
        paths = {source.path for source in pending}
        copies = {path for path in paths if (plain := uncompressed(path)) != path and plain in paths}
        moved = self._add([source for source in pending if source.path not in copies], objects)
        return moved + self._add([source for source in pending if source.path in copies], objects)

    def run(self, paths: Sequence[str]) -> Summary:
        began, tally = rate_clock(self._runner), self._tally
        pipes, paths = list(self._pipes(paths)), [path for path in paths if not is_pipe(path)]
        listing = Listing(paths, self._excludes)
        tally.problems += listing.problems
        tally.skipped += listing.skipped
        listing.private |= private_pipes(pipes)
        moved = self._pass([*listing.sources, *pipes], listing)
        for _ in range(_PASSES - 1):
            if moved:
                done = set(map(_identity, listing.sources)).difference(map(_identity, moved))
                listing = Listing(paths, self._excludes)
                moved = self._pass([s for s in listing.sources if _identity(s) not in done], listing)
        tally.problems += [Problem(source.path, "it kept changing while it was read") for source in moved]
        self._runs.regroup(listing.sources)
        self._commit()
        if self._writer.replaced():
            from logsearch.indexer.edits import share_unchanged_lines

            share_unchanged_lines(self._writer, self._runner)
            self._commit()
        if tally.bytes:
            tally.problems += rewriting.compact(self._writer, self._runner)
            self._commit()
        return Summary(
            files=tally.files,
            bytes=tally.bytes,
            lines=tally.lines,
            seconds=rate_clock(self._runner) - began,
            engine=self._runner.engine,
            index_bytes=self._writer.size_on_disk(),
            unchanged=tally.unchanged,
            skipped=dict(tally.skipped),
            problems=sorted(set(tally.problems)),
            stale_bytes=rewriting.stale_bytes(self._writer.snapshot),
        )
