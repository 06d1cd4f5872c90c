"""Writes into the catalog what the surveys found and what the tasks built.

A file's pieces always run from its first byte without a gap, and its size never falls, so that every
commit is a state from which the next run can go on.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Self

from logsearch.indexer.changes.survey import Match, Survey
from logsearch.indexer.placing import Runs
from logsearch.indexer.schedule.results import JobsEnd, ReadKey, WholeLogs, describe
from logsearch.indexer.schedule.tasks import Job, Resume
from logsearch.indexer.sources.naming import unrotated
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.sources.streams import OVERWRITTEN
from logsearch.indexer.sources.unpacking import Findings, Log
from logsearch.indexer.sources.urls import ARCHIVED
from logsearch.indexer.summary import Problem
from logsearch.store.bookkeeping import COPIED, NO_FILE, REMOVED
from logsearch.store.catalog import JOB
from logsearch.store.segment import SegmentInfo
from logsearch.store.writer import Writer

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Built, Span

_Row = tuple[object, ...]

_YOUNG = 256 << 10  # bytes, within which a log has shown its ranks


class Tally:
    def __init__(self) -> None:
        self.files = self.bytes = self.lines = self.unchanged = 0
        self.counted: set[int] = set()
        """The ids counted in `files`. A file may be read in several passes, but counts once."""
        self.skipped: Counter[str] = Counter()
        self.problems: list[Problem] = []
        self.undecoded: list[str] = []
        self.rechecks: list[float] = []  # when files that have stopped growing are due to be compared whole
        self.grown: set[int] = set()  # stored files that have gained text
        self.unsettled: set[int] = set()  # stored files whose path or first text may now show their job
        self.touched: set[int] = set()  # stored files that may now be copies of others


class _Growth:
    """A log whose text is arriving, perhaps from several tasks and out of order."""

    __slots__ = ("cursors", "end", "file", "lines", "newlines", "size", "waiting")

    def __init__(self, resume: Resume | None) -> None:
        self.file = resume.file if resume else None
        self.size, self.lines, self.end, self.newlines = resume[1:5] if resume else (0, 0, 0, 0)
        self.cursors: dict[int, int] = {}  # a reading's start: where its next span starts
        self.waiting: dict[int, tuple[SegmentInfo, Span[ReadKey]]] = {}


class _Open:
    """A source whose jobs have not all ended."""

    __slots__ = ("borrowed", "files", "findings", "growths", "jobs", "left", "removed", "resumes", "source")

    def __init__(self, source: Source) -> None:
        self.source, self.findings = source, Findings()
        self.jobs = self.left = 1
        self.borrowed = self.removed = 0
        self.files: Sequence[int] = ()  # the ids of the stored files that its logs are
        self.resumes: Mapping[int, Resume | None] = {}
        self.growths: dict[int, _Growth] = {}

    @classmethod
    def surveyed(cls, survey: Survey) -> Self:
        """The state of a source that has been compared with the index. It has no jobs until `expect` gives it some."""
        state = cls(survey.source)
        state.jobs = state.left = 0
        state.findings.add(survey.findings)
        state.files = [match.file.id for match in survey.matches if match.file]
        for match in survey.matches:
            state.removed += match.removed
            state.borrowed = max(state.borrowed, match.covered * (REMOVED if match.removed else COPIED))
        return state


class Committer:
    """New rows are gathered and written together. None is left unwritten when a public method returns."""

    def __init__(self, writer: Writer, runs: Runs, excludes: Excludes, tally: Tally) -> None:
        self._writer, self._runs, self._excludes, self._tally = writer, runs, excludes, tally
        self._open: dict[str, _Open] = {}
        self._expected: dict[str, Source] = {}  # by path. Most never need to be `_Open`.
        self._added = ""
        self._last_file = writer.last_file()
        self._files: list[_Row] = []
        self._pieces: list[_Row] = []
        self._sources: list[_Row] = []
        self._zones: list[tuple[int, str]] = []
        self._kinds: list[tuple[int, str]] = []
        self.moved: list[Source] = []

    def _flush(self) -> None:
        self._runs.flush()
        self._writer.add_files(self._files)
        self._writer.add_pieces(self._pieces)
        self._writer.put_sources(self._sources)
        self._writer.add_zones(self._zones)
        self._writer.set_kinds(self._kinds)
        self._files, self._pieces, self._sources, self._zones, self._kinds = [], [], [], [], []

    def _describe(self, source: Source, log: Log, run: int | None = None) -> _Row:
        """The values of `bookkeeping.LOG_COLUMNS`."""
        return *self._runs.place(source, log.path, run), *describe(source.path, log)

    def record(self, surveys: Sequence[Survey]) -> None:
        """Moves stored files to the logs that they have become, and notes those that none has."""
        writer = self._writer
        writer.edit()
        self._open = {survey.source.path: _Open.surveyed(survey) for survey in surveys}
        claims = [(survey.source, m.log, m.file) for survey in surveys for m in survey.matches if m.file]
        staying = {file.id for _, _, file in claims} | {
            file.id for s in surveys for m in s.matches if m.covered for file, _, _ in m.options
        }
        for survey in surveys:
            if survey.former and not survey.findings.problems and not survey.findings.moved:
                if gone := [file.id for file in survey.former if file.id not in staying]:
                    writer.retire_files(gone)
                    writer.forget_source(survey.source.path)
                    writer.forget_copies_of(survey.source.path)
        self._note_comparisons([match for survey in surveys for match in survey.matches], surveys)
        writer.set_kinds([(file.id, log.kind) for _, log, file in claims])
        left, kept = [], {}
        for source, log, file in claims:
            if file.path == log.path:
                writer.refresh_file(file.id, log.mtime, log.inode, log.head)
                continue
            run, family = writer.run_of(file.id)
            writer.forget_source(file.source)
            if family in (None, self._runs.family(source, log.path)):
                kept[file.id] = run
            else:
                # Out of its run first, so that the run's name is free if the whole run has moved.
                writer.place_file(file.id, 0, None, None)
                left.append(run)
        self._runs.drop_if_empty(left)
        for source, log, file in claims:
            if file.path != log.path:
                writer.describe_file(file.id, self._describe(source, log, kept.get(file.id)))
        self._runs.drop_if_empty(kept.values())

    def _note_comparisons(self, matches: Sequence[Match], surveys: Sequence[Survey]) -> None:
        writer, claims = self._writer, [(match, match.file) for match in matches if match.file]
        writer.set_rewound((file.id for match in matches for file in match.rewound), True)
        writer.set_rewound((file.id for _, file in claims), False)
        writer.note_compared(file.id for match, file in claims if not match.sampled)
        self._tally.grown.update(file.id for match, file in claims if match.grown)
        sizes = {survey.source.path: survey.source.size or 0 for survey in surveys}
        for match, file in claims:
            size = sizes.get(match.log.path, 0)
            doubled = file.size < _YOUNG and size.bit_length() > file.size.bit_length()
            if doubled or file.path != match.log.path:
                self._tally.unsettled.add(file.id)
            if match.sampled:
                writer.note_sampled(file.id, sizes[match.log.path])
            # A copy grows under a rotated name, and a move ends by setting its time back.
            if unrotated(match.log.path)[0] != match.log.path or match.log.mtime < file.mtime:
                self._tally.touched.add(file.id)

    def expect(self, jobs: Sequence[Job]) -> None:
        """Sources that have none of these jobs are complete.

        A new source with one job needs no state. A job with a `stop` is one of several that share a file.
        """
        self._expected = {job.source.path: job.source for job in jobs}
        jobs = [
            job
            for job in jobs
            if job.stop or job.resumes or job.source.size is None or job.source.path in self._open
        ]
        counts = Counter(job.source.path for job in jobs)
        for job in jobs:
            state = self._state(path := job.source.path)
            state.jobs = state.left = counts[path]
            state.resumes = job.resumes
            state.findings.skipped.clear()  # the job counts them
            state.findings.undecoded = []
        for state in [state for state in self._open.values() if not state.jobs]:
            is_reported = state.findings.skipped or state.findings.problems or state.removed
            self._tally.unchanged += not is_reported and self._tally.counted.isdisjoint(state.files)
            self._close(state)
        self._flush()

    def _state(self, path: str) -> _Open:
        if path not in self._open:
            self._open[path] = _Open(self._expected[path])
        return self._open[path]

    def accept(self, built: "Built[ReadKey]") -> None:
        for span in built.spans:
            if isinstance(span.key, JobsEnd):
                self._end_jobs(span.key)
                continue
            if isinstance(span.key, WholeLogs):
                assert built.segment
                self._add_whole(span.key, built.segment)
                continue
            source, log, start = span.key
            state = self._state(source)
            growth = state.growths.get(log.ordinal) or _Growth(state.resumes.get(log.ordinal))
            state.growths[log.ordinal] = growth
            if span.error:
                state.findings.problems.append(Problem(log.path, span.error))
            if built.segment and span.blocks and span.error == OVERWRITTEN:  # it will be read again
                self._writer.add_remnant(NO_FILE, built.segment.name)
            elif built.segment and span.blocks:
                at = growth.cursors.get(start, start)
                growth.cursors[start], growth.waiting[at] = at + span.size, (built.segment, span)
                self._extend(state.source, log, growth)
                if growth.waiting and growth.file:
                    self._writer.add_remnant(growth.file, built.segment.name)
            elif growth.file is None and not start and not span.error:
                self._add_file(state.source, log, 0, 0)
            if span.last and not growth.waiting and state.jobs == 1:
                del state.growths[log.ordinal]
        self._flush()

    def _add_file(self, source: Source, log: Log, size: int, lines: int) -> int:
        self._last_file += 1
        self._tally.files += 1
        self._tally.counted.add(self._last_file)
        self._files.append((*self._describe(source, log), self._last_file, size, lines))
        if log.kind != JOB:
            self._kinds.append((self._last_file, log.kind))
        if source.zone:
            self._zones.append((self._last_file, source.zone))
        return self._last_file

    def _add_segment(self, segment: SegmentInfo) -> None:
        if segment.name != self._added:
            self._writer.add_segment(segment)
            self._added = segment.name

    def _add_whole(self, logs: WholeLogs, segment: SegmentInfo) -> None:
        """Does what `_add_file` and `_extend` would, a column at a time."""
        self._add_segment(segment)
        files = range(self._last_file + 1, self._last_file + 1 + len(logs.paths))
        self._last_file, sources = files[-1], list(map(self._expected.__getitem__, logs.sources))
        places = zip(*map(self._runs.place, sources, logs.paths), strict=True)
        self._files += zip(*places, *logs.described, files, logs.sizes, logs.lines, strict=True)
        self._pieces += zip(
            files, repeat(0), logs.sizes, repeat(1), repeat(segment.name), logs.first_blocks, logs.blocks
        )
        self._kinds += [(file, kind) for file, kind in zip(files, logs.kinds, strict=True) if kind != JOB]
        self._zones += [
            (file, source.zone) for file, source in zip(files, sources, strict=True) if source.zone
        ]
        self._tally.files += len(files)
        self._tally.counted.update(files)
        self._tally.bytes += sum(logs.sizes)
        self._tally.lines += sum(logs.lines)

    def _extend(self, source: Source, log: Log, growth: _Growth) -> None:
        """Publishes the waiting spans that follow on from the stored text."""
        starts, end = [], growth.end
        while end in growth.waiting:
            starts.append(end)
            end += growth.waiting[end][1].size
        if not starts or end < growth.size:
            return
        if growth.file and growth.end < growth.size:
            self._drop_last_block(growth.file, growth.end)
        file = growth.file or self._last_file + 1
        for start in starts:
            segment, span = growth.waiting.pop(start)
            self._add_segment(segment)
            self._pieces.append(
                (file, start, span.size, growth.newlines + 1, segment.name, span.first_block, span.blocks)
            )
            growth.newlines += span.newlines
        lines = growth.newlines + (not span.ends_in_newline)
        if growth.file:
            self._flush()
            self._writer.set_size(file, end, lines)
            self._tally.files += file not in self._tally.counted
            self._tally.counted.add(file)
        else:
            growth.file = self._add_file(source, log, end, lines)
        self._tally.bytes += end - growth.size
        self._tally.lines += lines - growth.lines
        growth.size, growth.end, growth.lines = end, end, lines

    def _drop_last_block(self, file: int, end: int) -> None:
        self._flush()
        piece = self._writer.pop_last_piece(file)
        if piece.blocks > 1:
            self._writer.add_pieces([piece._replace(size=end - piece.start, blocks=piece.blocks - 1)])
        if self._writer.has_pieces(piece.segment):
            self._writer.add_remnant(file, piece.segment)
        else:
            self._writer.drop_segment(piece.segment)

    def _end_jobs(self, end: JobsEnd) -> None:
        for path in end.sources:
            if path not in end.findings and path not in self._open:
                self._sources.append((os.fsencode(path), self._expected[path].stamp, 0, None, None))
                continue
            state = self._state(path)
            if path in end.findings:
                state.findings.add(end.findings[path])
            state.left -= 1
            if not state.left:
                self._close(state)

    def _close(self, state: _Open) -> None:
        source, findings, told = state.source, state.findings, None
        del self._open[source.path]
        stranded = state.growths and any(growth.waiting for growth in state.growths.values())
        for growth in state.growths.values() if stranded else ():
            for segment, _ in growth.waiting.values():
                self._writer.add_remnant(NO_FILE, segment.name)
        if findings.moved or (stranded and not findings.problems):
            return self.moved.append(source)
        if findings.problems and all(problem.reason == ARCHIVED for problem in findings.problems):
            # It is tried at every look, which a stamp of 0 brings about, but named only at the first.
            path = os.fsencode(source.path)
            if any(row[1] == 0 for row in self._writer.stamps([path], 0)):
                return self._tally.skipped.update(["archived"])
            self._sources.append((path, 0, 0, None, None))
        if findings.problems:
            problems = list(dict.fromkeys(findings.problems))
            self._tally.problems += problems
            told = os.fsencode("\0".join(text for problem in problems for text in problem))
        if findings.skipped:
            self._tally.skipped.update(findings.skipped)
        if state.removed:
            self._tally.skipped["removed"] += state.removed
        self._tally.undecoded += () if state.resumes else findings.undecoded
        if source.size is not None and not findings.passing:
            excludes = self._excludes.mark if "excluded" in findings.skipped else None
            self._sources.append((os.fsencode(source.path), source.stamp, state.borrowed, excludes, told))
