"""Picks an attempt's first cause among the errors that it did not survive.

Within a file, order is the order of lines. Between files there are only timestamps, which tracebacks lack, so
there a cause goes before a symptom unless the times say otherwise.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

from logsearch.formats.messages import Role
from logsearch.reports.why import progress
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import Signatures
from logsearch.reports.why.stream import Stream
from logsearch.runs.statements import read_lines
from logsearch.store.catalog import File, Snapshot

_CAUSES = (Role.CAUSE, Role.CRASH, Role.VERDICT, Role.DIVERGED)
_SYMPTOMS = (Role.LINK, Role.TIMEOUT, Role.STOP, Role.ECHO, Role.EXIT)  # the most telling first
_LOOK_BACK = 200  # lines in which to look for the last stamp before an error
_SLURM_TIME = re.compile(r" CANCELLED AT \d{4}(-\d\d-\d\dT\d\d:\d\d:\d\d)")
_SOON = timedelta(minutes=1)
_GRACE = timedelta(minutes=20)  # what seems to come later than this after a stop has a clock in another zone


def _precedence(event: Event) -> int:
    return 0 if event.role in _CAUSES else 1 + _SYMPTOMS.index(event.role)


def _explains(later: Event, first: Event, waiting: set[int]) -> bool:
    """Whether a later record of the same file is a better answer than the first."""
    if later.role is Role.VERDICT:
        return first.role not in _CAUSES or first.vague
    if first.role is Role.STOP:  # all that follows is fallout, but the scheduler may say why it sent a signal
        told = later.role is Role.STOP and not later.vague and later.signature.cause != "interrupt"
        return told and (first.vague or (first.signature.cause == "cancelled" and later.sufficient))
    if first.role is Role.TIMEOUT:  # output is buffered, so a rank that did not wait may have died earlier
        return later.role is Role.CAUSE and later.hit.rank is not None and later.hit.rank not in waiting
    if first.role in (Role.LINK, Role.ECHO):
        firmer = first.role is Role.ECHO and later.role is Role.LINK and later.fatal and not first.fatal
        return later.role in _CAUSES or firmer
    if first.role is Role.EXIT:
        wrapped = first.traceback is not None and later.traceback is not None and later.role is not Role.EXIT
        return later.role is Role.CAUSE or wrapped
    return False


def _first_cause(events: list[Event], waiting: set[int]) -> Event | None:
    best, stopped = None, False
    for event in events:
        fallout = stopped and event.role not in (Role.VERDICT, Role.STOP)
        if best is None or (not fallout and _explains(event, best, waiting)):
            best = event
        stopped |= event.role is Role.STOP
    return best


class Verdict:
    def __init__(
        self, snapshot: Snapshot, signatures: Signatures, files: dict[File, range], evidence: Evidence
    ) -> None:
        self._snapshot, self._files, self._evidence = snapshot, files, evidence
        self._streams = [Stream(snapshot, signatures, evidence, file, files[file]) for file in evidence.files]
        finishes = [stream.finish for stream in self._streams if stream.finish]
        self.finish = max(finishes, key=lambda event: event.role is Role.RESULT, default=None)
        """The record that says the run finished, if any does."""

    def _stamps(self, file: File, first: int, last: int) -> list[datetime]:
        """All in one year and zone, since most stamps state neither."""
        hits = read_lines(self._snapshot, file, max(first, self._files[file].start), last)
        return [hit.time.replace(year=2000, tzinfo=None) for hit in hits if hit.time]

    def _time(self, event: Event) -> datetime | None:
        """The stamp of the event or of the message that opens its traceback, else one just after it."""
        if stated := _SLURM_TIME.search(event.hit.text):
            with suppress(ValueError):
                return datetime.fromisoformat(f"2000{stated[1]}")
        first = event.traceback.lines[0][0].line - 1 if event.traceback else event.line
        return next(iter(self._stamps(event.file, first, event.line + 3)), None)

    @cached_property
    def _last_step(self) -> datetime | None:
        """When any file last printed a step."""
        stamps = []
        for file, lines in self._files.items():
            for step in progress.last_steps(self._snapshot, file, lines, lines.stop)[-1:]:
                stamps += self._stamps(file, step.line, step.line)
        return max(stamps, default=None)

    def _handled(self, event: Event) -> bool:
        """Whether another file shows steps well after an error that need not have been fatal."""
        time = None if event.fatal else self._time(event)
        return bool(time and self._last_step and self._last_step - time > _SOON)

    def _after_finish(self, stream: Stream, events: list[Event]) -> list[Event]:
        """Drops the noise of a finished run. An uncaught exception, as in the last save, is more than noise."""
        if finish := stream.finish:
            if events and stream.steps_after(finish) > progress.ENOUGH:
                return events  # only an earlier phase had finished
            return [
                event
                for event in events
                if event.line < finish.line or (event.role is Role.CAUSE and event.uncaught)
            ]
        return [event for event in events if event.role in _CAUSES and event.fatal] if self.finish else events

    def _first_in(self, stream: Stream, died: bool) -> Event | None:
        events = self._after_finish(stream, stream.unsurvived(died))
        if events and len(self._files) > 1 and not stream.steps:
            # A job's stderr, or a rank that prints no steps, does not show the training that went on.
            stopped = not died and any(event.role is Role.STOP for event in events)
            events = [event for event in events if event.fatal or not (stopped or self._handled(event))]
        first = _first_cause(events, self._evidence.waits.waiting)
        if first and first.role not in (*_CAUSES, Role.STOP):
            first = stream.outlived() or first
        elif first:
            since = max((step.line for step in stream.steps if step.line < first.line), default=0)
            first = stream.earliest(first, since)
        rivals = [first, stream.diverged(), None if self.finish else stream.relaunched(surely=True)]
        return min(filter(None, rivals), key=lambda event: event.line, default=None)

    def _follows(self, event: Event, stop: Event) -> bool:
        """Whether an error in another file is the fallout of a stop."""
        stopped = self._time(stop)
        before = self._stamps(event.file, event.line - _LOOK_BACK, event.line)
        if event.role in (Role.VERDICT, Role.DIVERGED) or not stopped or not before:
            return event.vague and not stop.vague
        # An error may bring on a signal or a cancellation within a second, but never a time limit.
        return (stopped - _SOON if stop.sufficient else stopped) < before[-1] < stopped + _GRACE

    def _across_files(self, events: list[Event]) -> Event:
        stops = [event for event in events if event.role is Role.STOP]
        if stop := min(stops, key=lambda event: (not event.sufficient, event.vague), default=None):
            others = (event for event in events if event.role is not Role.STOP)
            events = [stop, *(event for event in others if not self._follows(event, stop))]
        best = min(map(_precedence, events))
        rivals = [event for event in events if _precedence(event) == best]
        if len(rivals) == 1:
            return rivals[0]
        return min(
            rivals, key=lambda event: (event.vague, not event.fatal, self._time(event) or datetime.min)
        )

    def cause(self) -> Event | None:
        """The first cause, or None if the attempt is not known to have failed."""
        if self.finish and self.finish.role is Role.RESULT:
            return None
        events = (event for stream in self._streams for event in stream.unsurvived(died=True))
        died = any(event.fatal and event.role is not Role.STOP for event in events)
        if firsts := [first for stream in self._streams if (first := self._first_in(stream, died))]:
            return self._across_files(firsts)
        if self.finish:
            return None
        return next(filter(None, (stream.relaunched(surely=False) for stream in self._streams)), None)

    def stalls(self) -> list[Event]:
        return [event for stream in self._streams for event in stream.stalls()]
