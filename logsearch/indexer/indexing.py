"""One call of `index`: list the sources, see what is new in them, run the tasks, and commit."""

import contextlib
import itertools
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from logsearch.indexer import rewriting
from logsearch.indexer.changes.comparing import Care
from logsearch.indexer.changes.survey import Survey, survey_sources
from logsearch.indexer.committer import Committer, Tally
from logsearch.indexer.options import Options, Remembered, full_path
from logsearch.indexer.placing import Choice, Runs
from logsearch.indexer.privacy import TOO_PRIVATE, exposed_logs
from logsearch.indexer.schedule.planner import jobs_for, plan_tasks
from logsearch.indexer.schedule.protocol import Announce, Runner, rate_clock
from logsearch.indexer.schedule.tasks import Job, Task
from logsearch.indexer.sources.listing import Listing
from logsearch.indexer.sources.naming import uncompressed
from logsearch.indexer.sources.objects import Objects
from logsearch.indexer.sources.source import Excludes, Source, mark
from logsearch.indexer.sources.urls import is_url
from logsearch.indexer.summary import Problem, Summary
from logsearch.store.bookkeeping import REMOVED
from logsearch.store.catalog import REDACT, ZONE
from logsearch.store.writer import Writer
from logsearch.zones import own_zone

_PASSES = 3  # for sources that are rotated while we read
# Seconds for which a followed file must not grow before it is compared whole; twice that the next time.
_STILL = 4
_CATALOG_RATE = 250_000  # bytes a second that the commits of repeated looks may write, beside their text


class Look(NamedTuple):
    """The options of one call that the index does not remember."""

    care: Care = Care.SAMPLES
    force: bool = False  # whether what `rm` has removed is stored again
    again: bool = False  # whether it repeats a look of a moment ago
    regroup: bool = False  # whether runs that exist already may be joined
    unlisted: Sequence[str] = ()  # globs to leave out this time


def _identity(source: Source) -> tuple[str, str, int]:
    return source.path, source.named, source.inode


def _less_copies(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Sets apart each compressed file whose plain file is there too. It waits, so that it can be compared with that."""
    if not (packed := [source for source in sources if uncompressed(source.path) != source.path]):
        return sources, []
    paths = {source.path for source in sources}
    copies = {source.path: source for source in packed if uncompressed(source.path) in paths}
    return [source for source in sources if source.path not in copies], list(copies.values())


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
    """With no `paths`, it takes all that the index remembers. What it does is added to the `tally`."""

    def __init__(
        self,
        writer: Writer,
        runner: Runner,
        paths: Sequence[str] | None,
        given: Options,
        look: Look,
        announce: Announce,
        tally: Tally,
    ) -> None:
        self._writer, self._runner, self._announce, self._tally = writer, runner, announce, tally
        self._paths, self._given, self._look = paths, given, look
        self._remembered, choice = Remembered(writer, paths, given), cache(Choice)
        chosen = any(
            own.run is not None or own.run_pattern for own in (given, *self._remembered.paths.values())
        )
        self._runs = Runs(writer, (lambda source: choice(*self._options(source)[:2])) if chosen else None)
        settings, self._own_zone = writer.snapshot.settings(), own_zone()
        self._masked = REDACT in settings
        self._usual_zone = settings[ZONE].decode() if ZONE in settings else self._own_zone
        self._first_new, self._first_commit = writer.last_file() + 1, writer.snapshot.commit_number()
        self._first_bytes, self._sampled = tally.bytes, writer.sampled()
        self._grouped, self._last_saved = writer.snapshot.grouped(), writer.last_file()
        self._recoded: list[Source] = []
        self._lines: Any = None

    def _options(self, source: Source) -> Options:
        return self._given if source.size is None else self._remembered.of_log(source.named)

    def prepared(self, source: Source, named: bool = False) -> Source:
        """With all that the options say of how it is read. It is `named` if it was a path of this call."""
        options, revives = self._options(source), self._look.force or (named and not self._look.again)
        zone = zone if (zone := options.timezone or self._own_zone) != self._usual_zone else None
        if not (self._masked or options.encoding or options.kind or zone or revives):
            return source
        stamp = (
            source.stamp ^ mark(options.encoding.encode())
            if options.encoding and source.stamp
            else source.stamp
        )
        return source._replace(
            stamp=stamp,
            masked=self._masked,
            encoding=options.encoding or None,
            zone=zone,
            revives=revives,
            kind=options.kind or None,
        )

    def _is_due(self, source: Source) -> bool:
        """Whether a file that has stopped growing is now to be compared whole.

        Under repeated looks each comparison waits longer than the last, so their cost stays in step with the text.
        """
        if (checks := self._sampled.get(source.path)) is None:
            return False
        due = source.mtime + _STILL * 2 ** min(checks, 20)
        if self._look.again and source.mtime - 1 < time.time() < due:
            self._tally.rechecks.append(due)
            return False
        return True

    def _changed(self, sources: Sequence[Source], excludes: Excludes) -> list[Source]:
        """Those that are not as they were when last read. One that failed then is reported again."""
        if self._look.care is Care.ALL or not self._writer.has_sources():
            return list(sources)
        paths = [os.fsencode(source.path) for source in sources]
        known = {row[0]: row for row in self._writer.stamps(paths, excludes.mark)}
        changed = []
        for source, row in zip(sources, map(known.get, paths), strict=True):
            if not row or not source.stamp or row[1] != source.stamp:
                changed.append(source)
            elif (source.revives and row[3] == REMOVED) or (self._sampled and self._is_due(source)):
                changed.append(source)
            elif row[2]:
                texts = os.fsdecode(row[2]).split("\0")
                self._tally.problems += map(Problem, texts[::2], texts[1::2])
            else:
                self._tally.unchanged += 1
        return changed

    def _save(self) -> None:
        """Commits if that is due, and otherwise stages."""
        writer = self._writer
        if writer.last_file() > self._last_saved:
            self._last_saved = writer.last_file()
            writer.set_grouped(*self._grouped)
            if self._usual_zone:
                writer.keep_setting(ZONE, self._usual_zone.encode())
        if writer.commit_is_due():
            writer.commit()
        else:
            writer.stage()

    def _ends_in_part(self, line: bytes) -> bool:
        from logsearch.indexer.build.rules import rules_of
        from logsearch.kernels.parse.statements import Lines

        self._lines = self._lines or Lines(rules_of(self._writer.root).grammar)
        return bool(self._lines.ends_in_part(line))

    def store(
        self, surveys: Sequence[Survey], jobs: Sequence[Job], tasks: Sequence[Task], excludes: Excludes
    ) -> list[Source]:
        """Runs the tasks, which have these jobs, and saves. Returns the sources that vanished or were replaced."""
        committer = Committer(self._writer, self._runs, excludes, self._tally)
        if self._tally.bytes == self._first_bytes:
            self._writer.postpone_commit()  # the time so far went into nothing that it would keep
        with contextlib.closing(self._runner.run(tasks)) as results:
            first = next(results, None)  # the tasks start, and run during what follows
            committer.record(surveys)
            self._runs.reserve(job.source for job in jobs if not (job.resumes or job.start))
            committer.expect(jobs)
            for built in itertools.chain([first], results):
                if built:
                    committer.accept(built)
                if self._tally.bytes > self._first_bytes and self._writer.commit_is_due():
                    self._save()
        self._save()
        return committer.moved

    def _add(self, sources: Sequence[Source], objects: Objects, excludes: Excludes) -> list[Source]:
        if not sources:
            return []
        snapshot = self._writer.snapshot
        surveys = survey_sources(snapshot, sources, excludes, objects, self._look.care)
        jobs, tasks = jobs_for(snapshot, sources, surveys), []
        if self._given.encoding is not None:
            self._recoded += (
                survey.source
                for survey in surveys
                if any(file.encoding != survey.source.encoding for file in survey.former)
            )
        if any(match.sampled for survey in surveys for match in survey.matches):
            self._tally.rechecks.append(time.time() + _STILL)
        if jobs:
            from logsearch.indexer.build.builder import SIZES

            weights = [job.weight for job in jobs]
            self._runner.prepare(sum(weights), len(jobs))
            lanes = self._runner.lanes()
            tasks = list(plan_tasks(jobs, weights, excludes, SIZES.segment, lanes, self._ends_in_part))
        return self.store(surveys, [job for task in tasks for job in task.jobs], tasks, excludes)

    def _pass(self, sources: Iterable[Source], listing: Listing, excludes: Excludes) -> list[Source]:
        named = listing.named if self._paths else ()
        has_options = self._remembered.has_options_of_logs
        # Otherwise `prepared` changes only the sources that were named, and the others are spared the call.
        prepares_all = has_options or self._masked or self._look.force or self._own_zone != self._usual_zone
        sources = [
            self.prepared(source, source.path in named) if prepares_all or source.path in named else source
            for source in sources
        ]
        pending = self._changed(sources, excludes)
        guarded = [source.path for source in pending if not (has_options and self._options(source).share)]
        if refused := exposed_logs(self._writer, guarded, listing.private, self._announce):
            self._tally.problems += (Problem(path, TOO_PRIVATE) for path in refused)
            pending = [source for source in pending if source.path not in refused]
        first, copies = _less_copies(pending)
        return self._add(first, listing.objects, excludes) + self._add(copies, listing.objects, excludes)

    def _stored_under(self, paths: Sequence[str], listing: Listing) -> set[int]:
        linked = (source.path for source in listing.sources if source.path != source.named)
        return {file for path in (*map(full_path, paths), *linked) for file in self._writer.files_under(path)}

    def _set_zones(self, files: Iterable[int]) -> None:
        """Corrects those of logs that are stored already."""
        zone, snapshot = self._given.timezone or self._own_zone, self._writer.snapshot
        self._writer.add_zones(
            [(file, zone) for file in sorted(files) if zone and snapshot.zone_of(file) != zone]
        )

    def _look_at(self, paths: Sequence[str], excludes: Excludes) -> None:
        listing, tally = Listing(paths, excludes), self._tally
        tally.problems += listing.problems
        tally.skipped += listing.skipped
        if self._given.timezone is not None:
            self._set_zones(self._stored_under(paths, listing))
        if self._given.kind is not None:
            from logsearch.indexer.kinds import set_kinds

            set_kinds(self._writer, self._stored_under(paths, listing), self._given.kind)
        moved = self._pass(listing.sources, listing, excludes)
        for _ in range(_PASSES - 1):
            if moved:
                done = set(map(_identity, listing.sources)).difference(map(_identity, moved))
                listing = Listing(paths, excludes)
                moved = self._pass(
                    [s for s in listing.sources if _identity(s) not in done], listing, excludes
                )
        tally.problems += [Problem(source.path, "it kept changing while it was read") for source in moved]
        if self._given.run or self._given.run_pattern:
            tally.unsettled.update(self._runs.regroup(listing.sources))

    def _present_paths(self) -> list[str]:
        """Those that are remembered, less what has gone."""
        paths = sorted(self._remembered.paths)
        if gone := [path for path in paths if not is_url(path) and not os.path.lexists(path)]:
            self._announce(f"{gone[0]}{f' and {len(gone) - 1:,} more' * (len(gone) > 1)}: no longer there")
        return sorted(set(paths).difference(gone))

    def _remove_doubles(self) -> None:
        writer, first = self._writer, self._first_new
        replaced, copies = writer.replaced(), writer.copies()
        touched = self._tally.touched.union(replaced, range(first, writer.last_file() + 1))
        repeated = writer.files.repeated_members(first)
        if not repeated and (first == 1 or not (touched or copies)):
            return
        from logsearch.indexer.doubles import Doubles
        from logsearch.indexer.edits import share_unchanged_lines

        doubles, files = Doubles(writer), writer.files.with_ids(touched)
        doubles.repeated_members(repeated)
        doubles.other_encodings(self._recoded, first)
        doubles.rotations(files, first, self._tally.grown)
        doubles.moves(files, first)
        doubles.finished_moves()
        doubles.finish()
        self._save()
        new = (file for file in files if file.id >= first and file.id not in doubles.dropped)
        share_unchanged_lines(writer, self._runner, replaced, new)
        self._save()

    def run(self) -> None:
        groups: dict[tuple[tuple[str, ...] | None, ...], list[str]] = defaultdict(list)
        for path in self._present_paths() if self._paths is None else self._paths:
            options = self._remembered.paths[path if self._paths is None else full_path(path)]
            groups[options.exclude, options.include].append(path)
        if not self._look.again:
            self._remembered.keep(self._writer)
        for (exclude, include), paths in groups.items():
            self._look_at(paths, Options(exclude=exclude, include=include).excludes(self._look.unlisted))
        self._save()
        self._remove_doubles()

    def finish(self, began: float) -> Summary:
        """Merges small segments, commits, and sums up the tally."""
        writer, tally = self._writer, self._tally
        if added := tally.bytes - self._first_bytes:
            tally.problems += rewriting.compact(writer, self._runner)
        writer.commit()
        copies = writer.snapshot.commit_number() - self._first_commit
        return Summary(
            files=tally.files,
            bytes=tally.bytes,
            lines=tally.lines,
            seconds=rate_clock(self._runner) - began,
            engine=self._runner.engine,
            index_bytes=writer.size_on_disk(),
            unchanged=tally.unchanged,
            skipped=dict(tally.skipped),
            problems=sorted(set(tally.problems)),
            stale_bytes=rewriting.stale_bytes(writer.snapshot),
            undecoded=sorted(set(tally.undecoded)),
            pause=max(copies * os.path.getsize(writer.snapshot.catalog_path) - added, 0) / _CATALOG_RATE,
            recheck_at=min(tally.rechecks, default=None),
        )
