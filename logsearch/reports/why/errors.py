"""Makes one event of each error in a file: of all a traceback's lines, of its repeats, and of a series of NaNs."""

import re
from collections.abc import Iterator

from logsearch.formats.messages import FINISHES, Role
from logsearch.reports.why import progress
from logsearch.reports.why.evidence import KEPT, Event, Evidence
from logsearch.reports.why.signatures import EXCEPTION, TRACEBACK, Signatures, shortened
from logsearch.reports.why.tracebacks import Fate, Traceback, Tracebacks
from logsearch.runs.lines import read_lines
from logsearch.store.catalog import File, Snapshot

_NAN_STEPS = 3  # fewer NaN gradients than this are a loss scaler at work
_RESCAN = 20_000  # lines
_TANGLE = 500  # lines before an exception in which another rank's may be mixed into other text

_NAN_LOSS = re.compile(r"(?i)loss\W{0,5}(?:tensor\()?(?:nan|inf)\b|nan iterations: +[1-9]")
_CODE = re.compile(r"\b(?:raise|except|class|import)\b")


class Errors:
    def __init__(
        self, snapshot: Snapshot, signatures: Signatures, evidence: Evidence, file: File, lines: range
    ) -> None:
        self._snapshot, self._signatures, self._evidence = snapshot, signatures, evidence
        self.file, self._lines = file, lines
        self._tracebacks = Tracebacks(snapshot, file, lines, len(evidence.speakers[file]))
        self.records = [event for event in evidence.events(file) if event.role not in FINISHES]

    def _event_of(self, traceback: Traceback) -> Event | None:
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
        if traceback.fate is Fate.ASIDE and event.role is Role.ECHO:
            return None  # a thread that saw its process go
        if traceback.fate is Fate.ASIDE and (event.signature is EXCEPTION or event.role is not Role.CAUSE):
            return event._replace(signature=event.signature._replace(role=Role.CLUE))
        if event.role is Role.LINK:
            told = (classify(message) for _, message in traceback.rest)
            known = (each for each in told if each.role is Role.CAUSE and each is not EXCEPTION)
            event = event._replace(signature=next(known, event.signature))
        return event

    def resolved(self, events: list[Event]) -> Iterator[Event]:
        """The events, with all the lines of each traceback made one event at its final line."""
        taken: set[int] = set()
        for event in events:
            if event.line in taken or event.role in (Role.DIVERGED, Role.STALL):
                continue
            follow = (
                self._tracebacks.beginning_at if event.signature is TRACEBACK else self._tracebacks.ending_at
            )
            traceback = follow(event.hit)
            if not traceback:
                if event.signature is not TRACEBACK:
                    yield event
            elif traceback.finals[-1][0].line not in taken:
                taken.update(hit.line for hit, _ in traceback.lines)
                if traceback.fate is not Fate.IGNORED and (whole := self._event_of(traceback)):
                    yield whole

    def diverged(self, finish: Event | None) -> Event | None:
        """The first NaN of a series that never recovered."""
        events = [event for event in self.records if event.role is Role.DIVERGED]
        if not events:
            return None
        # The summary of a finished run gives a mean loss, which may well be finite.
        end = finish.line if finish and finish.line > events[-1].line else self._lines.stop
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
                    return next(self.resolved([again]), again)
        return event

    def first_seen(self, event: Event, since: int) -> Event:
        """Ranks with no label that fail at once write into each other's lines. This finds the first to name it."""
        name, first = event.kind[1], max(since + 1, event.line - _TANGLE)
        headers = [
            each.line
            for each in self.records
            if each.signature is TRACEBACK
            and each.hit.speaker == event.hit.speaker
            and first <= each.line < event.line
        ]
        if not name or len(headers) < 2 or (event.traceback and len(event.traceback.finals) > 1):
            return event
        for hit in read_lines(self._snapshot, self.file, headers[1], event.line - 1):
            if name in hit.message and hit.speaker == event.hit.speaker and not _CODE.search(hit.message):
                whole = Event(self.file, hit, EXCEPTION)
                if whole.kind != event.kind or whole.gist == event.gist:
                    return event._replace(hit=shortened(hit))
        return event
