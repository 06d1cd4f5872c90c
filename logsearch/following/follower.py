"""One look at the followed logs: index what is new, search it, and raise the alerts that are due."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from logsearch.credentials import shown
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.finding.matches import as_hits, filtered
from logsearch.finding.request import Request
from logsearch.following.alerts import alert_of, stall_of
from logsearch.following.command import Command
from logsearch.following.growth import Growth, growth_of, new_matches
from logsearch.following.known_ranks import KnownRanks
from logsearch.following.pulse import Pulse
from logsearch.following.sources import Sources
from logsearch.following.told import Told
from logsearch.following.watch import Watch
from logsearch.formats.files import format_files
from logsearch.indexer.summary import Summary
from logsearch.reports.attempts import attempts, jobs_among
from logsearch.reports.definitions import WHY
from logsearch.runs.events.classify import classifier_for
from logsearch.runs.reader import IndexReader
from logsearch.search.names import runs_matching
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.store.catalog import Run
from logsearch.store.stored_files import StoredFile, StoredFiles
from logsearch.tables.rows import Row, spelled

RECENT = 3600  # seconds; a run that has not changed for longer is history to a first follower
_CHEAP = 10.0  # seconds of pause that a look may ask for without getting it, as one job of 1,024 ranks does


class Wishes(NamedTuple):
    request: Request
    hits: bool
    stall: float | None
    on_fail: str | None
    announce: Callable[[str], None]
    reveal: bool


class _Followed:
    def __init__(self, watch: Watch) -> None:
        self.watch, self.pulse = watch, Pulse()
        self.ranks = KnownRanks()


class Follower:
    """It starts from the logs as they are. `index` adds what is new in some paths to the index at `root`.

    After the first time, it is told to take a file that has grown as appended to.
    """

    def __init__(
        self,
        root: str,
        sources: Sources,
        index: Callable[[Sequence[str], bool], Summary],
        wishes: Wishes,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._root = root
        self._sources = sources
        self._index = index
        self._wishes = wishes
        self._clock = clock
        self._sizes: dict[int, int] = {}  # of each file at the last look
        self._old_lines: dict[int, int] = {}  # and its lines at the start
        self._runs: dict[str, _Followed] = {}
        self._troubles: set[str] = set()
        self._recheck_at = self._rest_until = 0.0
        self._is_costly = False  # whether the last look wrote much of the catalog
        self._command = None if wishes.on_fail is None else Command(wishes.on_fail, wishes.announce)
        changed = self._catch_up(first=True) or []
        self._told = Told(root, sources.given, wishes.on_fail is not None)
        self._classifier = classifier_for(format_files(root))
        self._outcomes = Query(self._classifier.queries).as_spoken()
        now = clock()
        since = min(now - RECENT - (wishes.stall or 0), self._told.last_look() or now)
        with IndexReader(root) as reader:
            for run, files in self._by_run(reader, changed):
                self._sizes.update((file.id, file.size) for file in files)
                self._old_lines.update((file.id, file.lines) for file in reader.files(run))
                if (latest := max(file.mtime for file in files)) >= since or self._told.is_unsent(run.name):
                    self._start(reader, run, min(latest, now))
        sources.settle()

    def _complain(self, troubles: set[str]) -> None:
        for trouble in sorted(troubles - self._troubles):
            self._wishes.announce(f"logsearch: {trouble}; still following")
        self._troubles = troubles

    def _catch_up(self, first: bool = False) -> list[str] | None:
        """Returns the sources that have changed. While none has, the index is left alone.

        None if they have to wait, since each commit writes the whole catalog, and the last ones were costly.
        """
        paths, now = self._sources.paths(), self._clock()
        changed, recheck = self._sources.changed(paths), 0 < self._recheck_at <= time.time()
        if changed and now < self._rest_until:
            return None
        if changed or first or recheck:
            summary = self._index(paths, not first)
            self._complain({f"{path}: {reason}" for path, reason in summary.problems})
            self._recheck_at = summary.recheck_at or 0.0
            # One costly look among cheap ones, as when segments are merged, is no reason to hold lines back.
            was_costly, self._is_costly = self._is_costly, not first and summary.pause > _CHEAP
            if was_costly and self._is_costly:
                self._rest_until = now + summary.pause
        return changed

    def _by_run(self, reader: IndexReader, sources: list[str]) -> list[tuple[Run, list[StoredFile]]]:
        stored, files = StoredFiles(reader.db), defaultdict(list)
        for source in sources:
            for file in stored.of_source(source):
                files[file.run].append(file)
        runs = reader.runs_with_ids(files)
        if patterns := self._wishes.request.runs:
            chosen = {run for pattern in patterns for run in runs_matching(reader, pattern)}
            runs = [run for run in runs if run in chosen]
        return [(run, files[run.id]) for run in runs]

    def _start(self, reader: IndexReader, run: Run, changed: float) -> _Followed:
        """Only a stall depends on the steps that came before."""
        followed = self._runs[run.name] = _Followed(Watch(self._wishes.stall, changed))
        for file in reader.files(run):
            if self._wishes.stall:
                followed.pulse.take(self._classifier.progress, reader.run(run).lines(file))
            else:
                followed.pulse.skip(file, self._old_lines.get(file.id, 0))
        return followed

    def _hits(
        self, reader: IndexReader, scan: Scan, followed: _Followed, growths: list[Growth]
    ) -> Iterator[Row]:
        filters = self._wishes.request.filters
        if "rank" in filters.ranges or "host" in filters.globs:
            followed.ranks.provide(reader.run(growths[0].file.run), growths)
        chosen = [growth for growth in growths if filters.admits_file(growth.file.path)]
        blocks = new_matches(scan, chosen) if chosen else iter(())
        for hit in as_hits(
            reader, filtered(reader, blocks, filters) if filters.need_fields else blocks, False
        ):
            yield {"event": "hit", "run": hit.run, "file": hit.file, "line": hit.line, "text": hit.text}

    def _hear(
        self, reader: IndexReader, scan: Scan, followed: _Followed, growths: list[Growth], now: float
    ) -> None:
        pulse, classifier, data = followed.pulse, self._classifier, reader.run(growths[0].file.run)
        moved = any([pulse.take(classifier.progress, data.lines(growth.file)) for growth in growths])
        batches = map(data.batch_of, new_matches(scan, growths))
        meanings = (
            each
            for batch in batches
            for each in batch.answers(classifier.meaning, classifier.telling_digits)[0]
        )
        roles = {each.signature.role for each in meanings if each and each.signature}
        if followed.watch.hear(now, moved, pulse, roles):
            self._told.outlive(growths[0].file.run.name)

    def _news(self, reader: IndexReader, changed: list[str], now: float) -> Iterator[Row]:
        request = self._wishes.request
        wanted = Scan(reader, request.query, request.filters)
        outcomes = Scan(reader, self._outcomes, None, "slots")
        for run, stored in self._by_run(reader, changed):
            seen = {file.id: self._sizes.get(file.id) or reader.shared_end(file.id) for file in stored}
            sizes = {file.id: seen[file.id] for file in stored if seen[file.id] < file.size}
            if growths := [
                growth_of(reader, file, sizes[file.id]) for file in reader.files(run) if file.id in sizes
            ]:
                followed = self._runs.get(run.name) or self._start(reader, run, now)
                if self._wishes.hits:
                    yield from shown(self._hits(reader, wanted, followed, growths), self._wishes.reveal)
                self._hear(reader, outcomes, followed, growths, now)
            self._sizes.update((file.id, file.size) for file in stored)

    def _raise(self, alert: Row | None, kind: object, place: object) -> Iterator[Row]:
        if alert and self._told.is_new(alert["run"], kind, place):
            [alert] = shown([alert], self._wishes.reveal)
            if self._command and alert["event"] != "finished":
                self._command.send(alert, self._told.mark_unsent(alert["run"], kind), self._clock())
            self._told.add(alert["run"], kind, place)
            yield alert

    def _is_new(self, reader: IndexReader, run: Run, failure: Row) -> bool:
        """Whether its line came after the start. Only its attempt tells which version of a path has that line."""
        own, line = reader.run(run).attempts[failure["attempt"] - 1].lines, failure["line"]
        return any(
            line > self._old_lines.get(file.id, 0)
            for file in reader.files(run)
            if spelled(file.path) == failure["file"] and line in own.get(file.id, ())
        )

    def _judge(self, reader: IndexReader, run: Run, followed: _Followed, now: float) -> Iterator[Row]:
        began, watch, pulse = self._clock(), followed.watch, followed.pulse
        if not (rows := list(WHY.finished(attempts(reader, jobs_among(reader, [run]))))):
            return watch.judged(now, 0, None)
        *earlier, last = rows
        files = reader.files(run)
        ended = [
            row
            for row in earlier
            if row["outcome"] == "failed"
            and (self._told.is_unsent(run.name, ("failed", row["attempt"])) or self._is_new(reader, run, row))
        ]
        stall = None
        if last["outcome"] == "failed" or (last["outcome"] == "ok" and watch.may_have_finished(now)):
            ended.append(last)
        elif watch.stalled(now):
            stall = stall_of(reader, run, last, pulse, now - watch.moved)
        watch.judged(now, self._clock() - began, last["cause"])
        for row in ended:
            yield from self._raise(
                alert_of(row), (row["outcome"], row["attempt"]), (row["line"], row["text"])
            )
        where = sorted(pulse.lines.items()) or sum(file.size for file in files)
        yield from self._raise(stall, ("stall", where), None)
        self._told.drop_unsent(run.name)

    def look(self) -> Iterator[Row]:
        """The new hits, and then the alerts."""
        if self._command:
            self._command.tend(self._clock())
        try:
            if (changed := self._catch_up()) is None:
                return
        except DamagedIndexError:
            raise
        except (LogsearchError, OSError) as error:  # such as a log that is being rotated
            self._complain({str(error)})
            return
        now = self._clock()
        if changed or any(followed.watch.due(now) for followed in self._runs.values()):
            with IndexReader(self._root) as reader:
                yield from self._news(reader, changed, now)
                for name in [name for name, followed in self._runs.items() if followed.watch.due(now)]:
                    if runs := reader.runs_named(name):
                        yield from self._judge(reader, runs[0], self._runs[name], now)
                    else:
                        del self._runs[name]
            self._told.looked(now)
        self._sources.settle()
