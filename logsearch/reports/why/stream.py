"""One file's share of an attempt: its errors, and which of them the job did not go on past."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from logsearch.formats.messages import FINISHES, Role
from logsearch.reports.why import progress
from logsearch.reports.why.evidence import KEPT, Event, Evidence
from logsearch.reports.why.signatures import EXCEPTION, TRACEBACK, Signatures, shortened
from logsearch.reports.why.tracebacks import Fate, Traceback, traceback_from, traceback_to
from logsearch.runs.statements import read_lines
from logsearch.store.catalog import File, Snapshot

QUIET = 300  # lines without an error, after which a job that said nothing of dying is taken to have gone on
_BUSY = 10  # lines of ordinary work, after which a process is taken to have handled an exception
_LATE_STEPS = 2  # steps that other ranks may still print after one has died
_NAN_STEPS = 3  # fewer NaN gradients than this are a loss scaler at work
_RESCAN = 20_000  # lines

_NAN_LOSS = re.compile(r"(?i)loss\W{0,5}(?:tensor\()?(?:nan|inf)\b|nan iterations: +[1-9]")
_WINDING_DOWN = re.compile(
    r"(?i)^[\s│╭╰]|^frame |error|warn|exception|traceback|fail|kill|terminat|shut|abort|exit|signal|stop|clos|clean"
    r"|destroy|nccl|wandb"
)


class Stream:
    def __init__(
        self, snapshot: Snapshot, signatures: Signatures, evidence: Evidence, file: File, lines: range
    ) -> None:
        self._snapshot, self._signatures, self._evidence = snapshot, signatures, evidence
        self.file, self._lines = file, lines
        events = evidence.events(file)
        self.finish = next((event for event in reversed(events) if event.role in FINISHES), None)
        self._faults = [event for event in events if event.role not in FINISHES]
        if (
            self.finish
            and self.finish.role is Role.FINISH
            and self.finish.line + progress.ENOUGH < lines.stop
        ):
            later = progress.steps_in(
                snapshot, file, self.finish.line + 1, min(self.finish.line + QUIET, lines[-1])
            )
            if sum(step.has_loss and not step.aside for step in later) > progress.ENOUGH:
                self.finish = None  # only an earlier phase had finished

    @cached_property
    def steps(self) -> list[progress.Step]:
        first = min(event.line for event in (*self._faults, self.finish) if event)
        # What follows a launcher's notice was flushed late, or comes from another job in the same file.
        notices = (event.line for event in self._faults if self._signatures.aborts.matching(event.hit.text))
        lines = range(self._lines.start, next(notices, self._lines[-1]) + 1)
        return progress.last_steps(self._snapshot, self.file, lines, first)

    def steps_after(self, event: Event) -> int:
        return sum(step.line > event.line for step in self.steps)

    def _event_of(self, traceback: Traceback) -> Event:
        """The last exception of a chain, unless an earlier one or the rest of its message says more."""
        classify = self._signatures.of_exception
        chain = [Event(self.file, hit, classify(message), traceback) for hit, message in traceback.finals]
        event = min(
            reversed(chain),
            key=lambda event: (
                event.role is Role.EXIT,
                event.signature is EXCEPTION,
                event.role is Role.ECHO,
            ),
        )
        if event.role is Role.ECHO and traceback.fate is Fate.FATAL and "[Errno " in event.hit.text:
            return event._replace(signature=EXCEPTION)  # a socket of Python's own, so none between ranks
        if event.role is Role.LINK:
            told = (classify(message) for _, message in traceback.rest)
            known = (each for each in told if each.role is Role.CAUSE and each is not EXCEPTION)
            event = event._replace(signature=next(known, event.signature))
        return event

    def _resolved(self, events: list[Event]) -> Iterator[Event]:
        """The events, with all the lines of each traceback made one event at its final line."""
        taken: set[int] = set()
        for event in events:
            if event.line in taken or event.role in (Role.DIVERGED, Role.STALL):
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

    def stalls(self) -> list[Event]:
        """The warnings of waiting ranks that no step followed."""
        return [event for event in self._faults if event.role is Role.STALL and not self.steps_after(event)]

    def diverged(self) -> Event | None:
        """The first NaN of a series that never recovered."""
        events = [event for event in self._faults if event.role is Role.DIVERGED]
        if not events:
            return None
        # The summary of a finished run gives a mean loss, which may well be finite.
        end = self.finish.line if self.finish and self.finish.line > events[-1].line else self._lines.stop
        lines = range(self._lines.start, end)
        finite = progress.last_steps(self._snapshot, self.file, lines, events[0].line, losses=True)
        since = finite[-1].line if finite else 0
        if any(event.line == since for event in events):  # a bar redraws a whole epoch on one line
            drawn = [
                hit.text for hit in read_lines(self._snapshot, self.file, since, since) if "loss" in hit.text
            ]
            since -= bool(drawn and _NAN_LOSS.search(drawn[-1]))
        events = [event for event in events if event.line > since]
        if len(events) < _NAN_STEPS and not (
            finite and any(_NAN_LOSS.search(event.hit.text) for event in events)
        ):
            return None
        return self.earliest(events[0], since)

    def earliest(self, event: Event, since: int) -> Event:
        """The first repeat after a line, which may be among those that were not kept."""
        repeats = self._evidence.repeats(event)
        if repeats.count <= 2 * KEPT or event.line <= repeats.first[-1].line:
            return event
        first = max(since + 1, self._lines.start)
        for hit in read_lines(self._snapshot, self.file, first, min(event.line, first + _RESCAN)):
            if self._signatures.classify(hit) == event.signature:
                again = Event(self.file, shortened(hit), event.signature)
                if again.kind == event.kind:
                    return next(self._resolved([again]), again)
        return event

    def _trained_past(self, event: Event) -> bool:
        finished = self.finish is not None and self.finish.line > event.line
        if event.role in (Role.STOP, Role.VERDICT):  # a job may train through its grace period
            return finished and self.steps_after(event) > _LATE_STEPS
        return self.steps_after(event) > (_LATE_STEPS if event.fatal and not finished else 0)

    def _worked_past(self, event: Event, until: int) -> bool:
        """Whether the process that printed an exception did ordinary work before a later line."""
        speaker, busy = event.hit.speaker, 0
        for hit in read_lines(self._snapshot, self.file, event.line + 1, min(until - 1, event.line + QUIET)):
            busy += hit.speaker == speaker and not _WINDING_DOWN.search(hit.message[:300])
            if busy >= _BUSY:
                return True
        return False

    @cached_property
    def _untrained(self) -> list[Event]:
        events = [event for event in self.events if not self._trained_past(event)]
        # Where no step follows, an exception still gives way to a death that needs nothing to explain it.
        death = next((event for event in events if event.sufficient), None)
        if not death:
            return events
        end = death.traceback.lines[0][0].line if death.traceback else death.line
        return [
            event
            for event in events
            if event.line >= end or event.signature is not EXCEPTION or not self._worked_past(event, end)
        ]

    def unsurvived(self, died: bool) -> list[Event]:
        """The errors that the job did not go on past. `died` says that some process is known to have died."""
        events = self._untrained
        if died:
            return events
        ends = [event.line for event in events] + [self._lines.stop]
        quiet = max((line for line, end in pairwise(ends) if end - line > QUIET), default=0)
        since = max(quiet, self.finish.line if self.finish else 0)
        return [
            event for event in events if event.fatal or (event.line > since and not self._in_passing(event))
        ]

    def _in_passing(self, event: Event) -> bool:
        """Whether it is an exception's bare message, which ordinary work followed."""
        return (
            event.signature is EXCEPTION
            and not event.traceback
            and self._worked_past(event, self._lines.stop)
        )

    def outlived(self) -> Event | None:
        """An exception that ended one process while the others took a few more steps."""
        for event in self.events:
            if event.role in (Role.CAUSE, Role.CRASH) and (event.traceback or event.fatal):
                steps = self.steps_after(event)
                most = progress.ENOUGH if event.uncaught else _LATE_STEPS
                if steps and (steps <= most or (event.traceback and event.traceback.fate is Fate.FATAL)):
                    return event
        return None

    def relaunched(self, surely: bool) -> Event | None:
        """An exception that ended a program, after which another began without a sign of its launch.

        It `surely` did if the steps start again. Before the first step, it may have been a failed import instead.
        """
        for event in self.events:
            syntax = "SyntaxError" in event.hit.text or "IndentationError" in event.hit.text
            if event.role is not Role.CAUSE or not (event.uncaught or syntax):
                continue
            rest = event.traceback.rest if event.traceback else []
            if any(self._signatures.recovery.matching(text) for _, text in rest):
                continue
            first, last = max(self._lines.start, event.line - QUIET), min(self._lines[-1], event.line + QUIET)
            before = progress.steps_in(self._snapshot, self.file, first, event.line - 1)
            if not before and not surely:
                return event
            after = progress.steps_in(self._snapshot, self.file, event.line + 1, last) if before else []
            if after and (after[0].number or 0) < (before[-1].number or 0):
                return event
        return None
