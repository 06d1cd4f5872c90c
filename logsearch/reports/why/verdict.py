"""Picks an attempt's first cause among the errors that it did not survive.

Within a file, order is the order of lines. Between files there are only timestamps, which tracebacks lack, so
there a cause goes before a symptom unless the times say otherwise.
"""

import re
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain

from logsearch.formats.messages import Role
from logsearch.reports.why import progress
from logsearch.reports.why.ending import Ending
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import EXCEPTION, Signatures
from logsearch.reports.why.stream import Stream
from logsearch.runs.lines import read_lines
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Snapshot

_CAUSES = (Role.CAUSE, Role.CRASH, Role.VERDICT, Role.DIVERGED)
_SYMPTOMS = (Role.LINK, Role.TIMEOUT, Role.STOP, Role.ECHO, Role.EXIT)  # the most telling first
_LOOK_BACK = 200  # lines in which to look for the last stamp before an error
_SENT = re.compile(
    r"(?i)kill|terminated\s|SIG(?:TERM|USR|XCPU)|user defined|time limit|(?:-|signal:? )(?:9|15)\b"
)
_TERM = re.compile(r"Terminated|SIGTERM")
_ENDINGS = 6  # files whose last words are read, the longest first
_SOON = timedelta(minutes=1)
_GRACE = timedelta(minutes=20)  # what seems to come later than this after a stop has a clock in another zone


def _precedence(event: Event) -> int:
    return 0 if event.role in _CAUSES else 1 + _SYMPTOMS.index(event.role)


def _explains(later: Event, first: Event, waiting: set[int]) -> bool:
    """Whether a later record of the same file is a better answer than the first."""
    if later.role is Role.VERDICT:
        return first.role not in _CAUSES or first.vague
    if later.role is Role.STOP and first.role in (Role.EXIT, Role.ECHO) and _TERM.search(first.hit.text):
        return not later.vague and later.signature.cause != "interrupt"
    if later.role is Role.STOP and later.sufficient and first.role is not Role.STOP:
        return first.vague and bool(_SENT.search(first.hit.text))  # by the scheduler, as it turns out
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
        self._snapshot, self._signatures, self._files, self._evidence = snapshot, signatures, files, evidence
        self._streams = [Stream(snapshot, signatures, evidence, file, files[file]) for file in evidence.files]
        finishes = [stream.finish for stream in self._streams if stream.finish]
        self._finish = max(finishes, key=lambda event: event.role is Role.RESULT, default=None)
        self._reported = any(stream.success for stream in self._streams)
        self._endings = {stream.file: stream.ending for stream in self._streams}

    def _stamps(self, file: File, first: int, last: int) -> list[datetime]:
        """All in one year and zone, since most stamps state neither."""
        hits = read_lines(self._snapshot, file, max(first, self._files[file].start), last)
        return [hit.time.replace(year=2000, tzinfo=None) for hit in hits if hit.time]

    def _time(self, event: Event) -> datetime | None:
        """The stamp of the event or of the message that opens its traceback, else one just after it."""
        first = event.start - bool(event.traceback)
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

    def _ending(self, file: File) -> Ending:
        if file not in self._endings:
            self._endings[file] = Ending(self._snapshot, self._signatures, file, self._files[file])
        return self._endings[file]

    @cached_property
    def _last_words(self) -> list[Ending]:
        return [*map(self._ending, sorted(self._files, key=lambda file: -len(self._files[file]))[:_ENDINGS])]

    @cached_property
    def _died(self) -> bool:
        events = (event for stream in self._streams for event in stream.unsurvived(died=True))
        return any(
            event.fatal and event.role is not Role.STOP and not self._tidies(event) for event in events
        )

    def _tidies(self, event: Event) -> bool:
        """Whether it is how a job that has done its work ends what it ran in the background."""
        if not (self._finish or self._reported) or not self._signatures.has(Role.TIDYING, event.hit):
            return False
        if self._reported or not self._finish or self._finish.file != event.file:
            return True
        return self._ending(event.file).rests_before(event.line, self._finish.line)

    def _standing(self, stream: Stream) -> tuple[list[Event], list[Event]]:
        """The errors that it did not get past: before the run's finish, and what may have come after that."""
        events = [event for event in stream.unsurvived(self._died) if not self._tidies(event)]
        if not self._finish or (
            events and stream.finish and stream.steps_after(stream.finish) > progress.ENOUGH
        ):
            return events, []  # or only an earlier phase had finished
        end = stream.finish.line if stream.finish else 0
        early = [event for event in events if event.line < end and not stream.accounted(event)]
        return early, [event for event in events if event.line >= end or stream.accounted(event)]

    def _undoes_finish(self, stream: Stream, late: list[Event]) -> bool:
        """Whether the job died after its finish, as in the last save. Ranks that only fall out as they part do not."""
        if any(event.sufficient or event.role is Role.TIMEOUT for event in late):
            return True
        if not late or late[0].role in (Role.ECHO, Role.LINK):
            return False
        if any(event.role is Role.EXIT for event in late):
            return True
        if stream.finish and any(
            each.role is Role.CAUSE and (each.traceback or each.signature is not EXCEPTION) for each in late
        ):
            return not stream.ending.proof
        stop = next((event for event in late if event.role is Role.STOP), None)
        return bool(stop and stream.finish and stream.ending.said_since(stream.finish.line, stop.start))

    def _first_in(self, stream: Stream) -> Event | None:
        events, late = self._standing(stream)
        events += late if events or self._undoes_finish(stream, late) else []
        if events and len(self._files) > 1 and not stream.steps:
            # A job's stderr, or a rank that prints no steps, does not show the training that went on.
            stopped = any(event.role is Role.STOP for event in events)
            over = not self._died and (stopped or self._finish or self._proved_beside(stream))
            events = [event for event in events if event.fatal or not (over or self._handled(event))]
        first = _first_cause(events, self._evidence.waits.waiting)
        if first and first.role not in (*_CAUSES, Role.STOP):
            first = stream.outlived() or first
        elif first:
            since = stream.passed(first)
            first = stream.errors.earliest(first, since)
            if first.signature is EXCEPTION:
                first = stream.thread_before(first) or stream.errors.first_seen(first, since)
        rivals = [first, stream.errors.diverged(stream.finish), None if self._finish else stream.uncompiled()]
        return min(filter(None, rivals), key=lambda event: event.line, default=None)

    def _proved_beside(self, stream: Stream) -> bool:
        """Whether another file ends in results."""
        proofs = (ending.proof for ending in self._last_words if ending.file != stream.file)
        return any(proof and Role.SUMMARY in self._signatures.last_roles(proof) for proof in proofs)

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

    def _behind(self, symptom: Event) -> Event:
        """What gives the reason for it, if anything does."""
        streams = sorted(self._streams, key=lambda stream: stream.file != symptom.file)
        for clue in filter(None, (stream.clue(symptom) for stream in streams)):
            if clue.file == symptom.file or not self._handled(clue):
                return clue
        if symptom.role is Role.EXIT and not symptom.vague:
            ending = self._ending(symptom.file)
            accounted = streams[0].accounted(symptom)
            return ending.parting_before(symptom.start) or (accounted and ending.parting()) or symptom
        return symptom

    def _ended_before(self, event: Event) -> bool:
        """Whether its file had come to results, so that a lost connection is only its processes parting."""
        lines = range(self._files[event.file].start, event.start - bool(event.traceback))
        told = any(
            each.role is not Role.ECHO for stream in self._streams for each in stream.unsurvived(self._died)
        )
        return (
            not told
            and bool(lines)
            and bool(Ending(self._snapshot, self._signatures, event.file, lines).proof)
        )

    def cause(self) -> Event | None:
        """The first cause, or None if the attempt is not known to have failed."""
        if self._finish and self._finish.role is Role.RESULT:
            return None
        if firsts := list(filter(None, map(self._first_in, self._streams))):
            first = self._across_files(firsts)
            if first.role is Role.ECHO and not self._finish and self._ended_before(first):
                return None
            return first if first.role in (*_CAUSES, Role.STOP) else self._behind(first)
        for ending in self._last_words:
            if parting := ending.parting():
                beside = any(each.proof for each in self._last_words if each is not ending)
                worked = any(each.worked() for each in self._last_words)
                over = self._finish and (worked or self._signatures.has(Role.SHUTDOWN, self._finish.hit))
                return None if beside or over else parting
        return None

    def proof(self) -> Statement | None:
        """The record that shows that an attempt with no cause finished, unless anything casts doubt on that."""
        if self._finish and self._finish.role is Role.RESULT:
            return self._finish.hit
        for stream in self._streams:
            events = chain(*self._standing(stream))
            if stream.ends_untidily or any(
                event.fatal or (stream.finish and event.role is Role.CAUSE) for event in events
            ):
                return None
        if said := self._finish or next(filter(None, (stream.success for stream in self._streams)), None):
            ending, since = self._ending(said.file), said.line if self._finish else 0
            last = self._signatures.has(Role.ACCOUNTING, said.hit) or not ending.moved_on(said.line)
            return said.hit if last and not ending.troubled(since) else None
        others = [ending for ending in self._last_words if not ending.proof]
        if len(others) == len(self._last_words) or any(
            each.troubled() or each.under_way(0) for each in others
        ):
            return None
        return next(ending.proof for ending in self._last_words if ending.proof)

    def stalls(self) -> list[Event]:
        return [event for stream in self._streams for event in stream.stalls()]
