"""Weighs an attempt's evidence: which errors ended it, and which of those came first.

Within a file, order is the order of lines. Between files there are only timestamps, which tracebacks lack, so
there a cause goes before a symptom unless the times say otherwise.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from logsearch.reports.why import progress
from logsearch.reports.why.evidence import KEPT, Event, Evidence
from logsearch.reports.why.signatures import EXCEPTION, FATAL, FINISHES, TRACEBACK, Role, Signatures, ends_of
from logsearch.reports.why.tracebacks import Fate, Traceback, traceback_from, traceback_to
from logsearch.search.attempts import Attempt
from logsearch.search.reading import read_lines
from logsearch.store.catalog import File, Snapshot

QUIET = 300  # lines without an error, after which a job that said nothing of dying is taken to have gone on
_LATE_STEPS = 2  # steps that other ranks may still print after one has died
_NAN_STEPS = 3  # fewer NaN gradients than this are a loss scaler at work
_RESCAN = 20_000  # lines

_CAUSES = (Role.CAUSE, Role.CRASH, Role.VERDICT, Role.DIVERGED)
_PRECEDENCE = {role: 0 for role in _CAUSES} | {
    Role.LINK: 1,
    Role.TIMEOUT: 2,
    Role.STOP: 3,
    Role.ECHO: 4,
    Role.EXIT: 5,
}


def _fate(event: Event) -> Fate | None:
    return event.traceback.fate if event.traceback else None


def _uncaught(event: Event) -> bool:
    return _fate(event) in (Fate.UNCAUGHT, Fate.FATAL)


def _fatal(event: Event) -> bool:
    return event.role in FATAL or _uncaught(event)


def _explains(later: Event, first: Event, waiting: set[int]) -> bool:
    """Whether a later record of the same file is a better answer than the first."""
    if later.role is Role.VERDICT:
        return first.role not in _CAUSES or first.signature.cause == "signal"
    if first.role is Role.STOP:  # all that follows is fallout, but the scheduler may say why it sent a signal
        return (
            later.role is Role.STOP
            and first.signature.cause == "signal"
            and later.signature.cause not in ("signal", "interrupt")
        )
    if first.role is Role.TIMEOUT:  # output is buffered, so a rank that did not wait may have died earlier
        return later.role is Role.CAUSE and later.hit.rank is not None and later.hit.rank not in waiting
    if first.role in (Role.LINK, Role.ECHO):
        return later.role in _CAUSES or (
            first.role is Role.ECHO and later.role is Role.LINK and _fatal(later) and not _fatal(first)
        )
    if first.role is Role.EXIT:
        wrapped = first.traceback is not None and later.role is not Role.EXIT
        return later.role is Role.CAUSE or (wrapped and later.traceback is not None)
    # A bare message, such as a kernel's assertion, gives way to the traceback of the same fault.
    return False


def _first_cause(events: list[Event], waiting: set[int]) -> Event | None:
    best, stopped = None, False
    for event in events:
        fallout = stopped and event.role not in (Role.VERDICT, Role.STOP)
        if best is None or (not fallout and _explains(event, best, waiting)):
            best = event
        stopped |= event.role is Role.STOP
    return best


class _Stream:
    """One file's share of an attempt."""

    def __init__(
        self, snapshot: Snapshot, signatures: Signatures, evidence: Evidence, file: File, lines: range
    ) -> None:
        self._snapshot, self._signatures, self._evidence = snapshot, signatures, evidence
        self.file, self._lines = file, lines
        events = evidence.events(file)
        self.finishes = [event for event in events if event.role in FINISHES]
        self._faults = [event for event in events if event.role not in FINISHES]

    @cached_property
    def steps(self) -> list[progress.Step]:
        first = min(event.line for event in self._faults + self.finishes[-1:])
        # What follows a launcher's notice was flushed late, or comes from another job in the same file.
        notices = (event.line for event in self._faults if self._signatures.launcher.search(event.hit.text))
        lines = range(self._lines.start, next(notices, self._lines[-1]) + 1)
        return progress.last_steps(self._snapshot, self.file, lines, first)

    def steps_after(self, event: Event) -> int:
        return sum(step.line > event.line for step in self.steps)

    def _event_of(self, traceback: Traceback) -> Event:
        """The last exception of a chain, unless an earlier one or the rest of its message says more."""
        classify = self._signatures.of_exception
        chain = [Event(self.file, hit, classify(message), traceback) for hit, message in traceback.finals]
        event = min(
            reversed(chain), key=lambda event: (event.role is Role.EXIT, event.signature is EXCEPTION)
        )
        if event.role is Role.LINK:
            told = (classify(message) for _, message in traceback.rest)
            known = (
                signature for signature in told if signature.role is Role.CAUSE and signature is not EXCEPTION
            )
            event = event._replace(signature=next(known, event.signature))
        return event

    def _resolved(self, events: list[Event]) -> Iterator[Event]:
        """The events, with all the lines of each traceback made one event at its final line."""
        taken: set[int] = set()
        for event in events:
            if event.line in taken:
                continue
            follow = traceback_from if event.signature is TRACEBACK else traceback_to
            traceback = follow(self._snapshot, self.file, event.hit, self._lines)
            if not traceback:
                if event.signature is not TRACEBACK:
                    yield event
            elif traceback.finals[-1][0].line not in taken:
                taken.update(hit.line for hit, _ in traceback.lines)
                if traceback.fate is not Fate.IGNORED:
                    yield self._event_of(traceback)

    @cached_property
    def events(self) -> list[Event]:
        return sorted(self._resolved(self._faults), key=lambda event: event.line)

    def diverged(self) -> Event | None:
        """The first NaN of a series that never recovered."""
        events = [event for event in self._faults if event.role is Role.DIVERGED]
        if not events:
            return None
        finite = progress.last_steps(self._snapshot, self.file, self._lines, events[0].line, losses=True)
        since = finite[-1].line if finite else 0
        events = [event for event in events if event.line > since]
        if not events or (len(events) < _NAN_STEPS and not finite):
            return None
        if len(events) < _NAN_STEPS and "norm" in events[0].signature.match.findall(events[0].hit.text)[0]:
            return None
        return self.earliest(events[0], since)

    def earliest(self, event: Event, since: int) -> Event:
        """The first repeat after a line, which may be among those that were not kept."""
        repeats = self._evidence.repeats(event)
        if repeats.count <= 2 * KEPT or event.line <= repeats.first[-1].line:
            return event
        for hit in read_lines(
            self._snapshot, self.file, max(since + 1, self._lines.start), min(event.line, since + _RESCAN)
        ):
            if self._signatures.classify(hit.text) is event.signature:
                again = Event(self.file, hit._replace(text=ends_of(hit.text)), event.signature)
                if again.kind == event.kind:
                    return next(self._resolved([again]), event)
        return event

    def _went_on(self, event: Event) -> bool:
        if event.role in (Role.STOP, Role.VERDICT):  # a job may train through its grace period
            return (
                bool(self.finishes)
                and self.finishes[-1].line > event.line
                and self.steps_after(event) > _LATE_STEPS
            )
        finished = bool(self.finishes) and self.finishes[-1].line > event.line
        if _fatal(event):
            return self.steps_after(event) > (0 if finished else _LATE_STEPS)
        return self.steps_after(event) > 0

    def unsurvived(self, died: bool) -> list[Event]:
        """The errors that the job did not go on past. `died` says that some process is known to have died."""
        events = [
            event for event in self.events if event.role is not Role.DIVERGED and not self._went_on(event)
        ]
        if died:
            return events
        ends = [event.line for event in events] + [self._lines.stop]
        quiet = max((line for line, end in pairwise(ends) if end - line > QUIET), default=0)
        finish = self.finishes[-1].line if self.finishes else 0
        return [event for event in events if _fatal(event) or event.line > max(quiet, finish)]

    def outlived(self) -> Event | None:
        """An exception that ended one process while the others took a few more steps."""
        for event in self.events:
            most = {Fate.FATAL: float("inf"), Fate.UNCAUGHT: progress.ENOUGH}.get(
                _fate(event) or Fate.UNCLEAR, _LATE_STEPS
            )
            if (
                event.role in (Role.CAUSE, Role.CRASH)
                and (event.traceback or _fatal(event))
                and 0 < self.steps_after(event) <= most
            ):
                return event
        return None

    def relaunched(self, surely: bool) -> Event | None:
        """An exception that ended a program, after which another began without a sign of its launch.

        It `surely` did if the steps start again. Before the first step, it may have been a failed import instead.
        """
        for event in self.events:
            syntax = "SyntaxError" in event.hit.text or "IndentationError" in event.hit.text
            if event.role is not Role.CAUSE or not (_uncaught(event) or syntax):
                continue
            if event.traceback and any(
                self._signatures.recovery.search(text) for _, text in event.traceback.rest
            ):
                continue
            around = progress.steps_in(
                self._snapshot, self.file, max(self._lines.start, event.line - QUIET), event.line + QUIET
            )
            before = [step.number for step in around if step.line < event.line]
            after = [step.number for step in around if step.line > event.line]
            if (after and (after[0] or 0) < (before[-1] or 0)) if before else not surely:
                return event
        return None


class Verdict:
    def __init__(
        self, snapshot: Snapshot, signatures: Signatures, attempt: Attempt, evidence: Evidence
    ) -> None:
        self._snapshot, self._evidence = snapshot, evidence
        self._apart = len(attempt.lines) > 1
        self._streams = [
            _Stream(snapshot, signatures, evidence, file, attempt.lines[file.id]) for file in evidence.files
        ]
        finishes = [stream.finishes[-1] for stream in self._streams if stream.finishes]
        self.finish = max(finishes, key=lambda event: event.role is Role.RESULT, default=None)
        """The record that says the run finished, if any does."""

    def _time(self, event: Event) -> datetime | None:
        """The event's own time, else that of a record just after it, which it cannot be later than."""
        nearby = read_lines(self._snapshot, event.file, event.line, event.line + 3, fields=True)
        time = next((hit.time for hit in nearby if hit.time), None)
        return time and time.replace(tzinfo=None)

    def _after_finish(self, stream: _Stream, events: list[Event]) -> list[Event]:
        """Drops the noise of a finished run. An uncaught exception, as in the last save, is more than noise."""
        if stream.finishes:
            finish = stream.finishes[-1]
            if events and stream.steps_after(finish) > progress.ENOUGH:
                return events  # only an earlier phase had finished
            return [
                event
                for event in events
                if event.line < finish.line or (event.role is Role.CAUSE and _uncaught(event))
            ]
        if self.finish:
            return [event for event in events if event.role in _CAUSES and _fatal(event)]
        return events

    def _across_files(self, events: list[Event]) -> Event:
        rank = min(_PRECEDENCE[event.role] for event in events)
        stops = [event for event in events if event.role is Role.STOP]
        rivals = [event for event in events if _PRECEDENCE[event.role] == rank]
        if len(rivals) == 1 and not stops:
            return rivals[0]
        times = {event.file.id: self._time(event) for event in rivals + stops}
        if stops and rank < _PRECEDENCE[Role.STOP]:
            stop = min(stops, key=lambda event: event.signature.cause == "signal")
            stopped = times[stop.file.id]
            rivals = [
                event
                for event in rivals
                if event.role is Role.VERDICT
                or not (stopped and (times[event.file.id] or datetime.min) >= stopped)
            ] or [stop]

        def order(event: Event) -> tuple[bool, bool, datetime]:
            vague = event.signature.cause == "signal"
            return vague, not _fatal(event), times[event.file.id] or datetime.min

        return min(rivals, key=order)

    def cause(self) -> Event | None:
        """The first cause, or None if the attempt is not known to have failed."""
        if self.finish and self.finish.role is Role.RESULT:
            return None
        died = any(
            _fatal(event) and event.role is not Role.STOP
            for stream in self._streams
            for event in stream.unsurvived(True)
        )
        firsts = []
        for stream in self._streams:
            events = self._after_finish(stream, stream.unsurvived(died))
            if (
                not died
                and self._apart
                and not stream.steps
                and any(event.role is Role.STOP for event in events)
            ):
                # In a job's stderr nothing shows the training that went on after a handled error.
                events = [event for event in events if _fatal(event)]
            first = _first_cause(events, self._evidence.waits.waiting)
            if first and first.role not in (*_CAUSES, Role.STOP):
                first = stream.outlived() or first
            elif first:
                since = max((step.line for step in stream.steps if step.line < first.line), default=0)
                first = stream.earliest(first, since)
            earlier = [first, stream.diverged(), None if self.finish else stream.relaunched(surely=True)]
            firsts += sorted(filter(None, earlier), key=lambda event: event.line)[:1]
        if firsts:
            return self._across_files(firsts)
        return (
            None
            if self.finish
            else next(filter(None, (stream.relaunched(surely=False) for stream in self._streams)), None)
        )
