"""Makes one event of each error in a file: of all a traceback's lines, and of all its repeats."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from logsearch.formats.messages import Role
from logsearch.runs.events.classify import EXCEPTION, TRACEBACK, Classifier
from logsearch.runs.events.event import Event
from logsearch.runs.events.repeats import Repeats
from logsearch.runs.events.tracebacks import Fate, Traceback, Tracebacks
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import shortened

_TANGLE = 500  # lines before an exception in which another rank's may be mixed into other text
_CODE = re.compile(r"\b(?:raise|except|class|import)\b")


class Errors:
    def __init__(self, classifier: Classifier, lines: FileLines, repeats: Repeats) -> None:
        self._classifier, self._lines, self._repeats = classifier, lines, repeats

    @cached_property
    def _tracebacks(self) -> Tracebacks:
        return Tracebacks(self._lines, self._repeats.crowd())

    def _event_of(self, traceback: Traceback) -> Event | None:
        """The last exception of a chain, unless an earlier one or the rest of its message says more."""
        classify = self._classifier.of_exception
        chain = [Event(said, classify(message), traceback) for said, message in reversed(traceback.finals)]
        event = min(
            chain, key=lambda event: (event.role is Role.EXIT, event.is_exception, event.role is Role.ECHO)
        )
        if event.role is Role.ECHO and traceback.fate is Fate.FATAL and "[Errno " in event.said.text:
            return replace(event, signature=EXCEPTION)  # a socket of Python's own, so none between ranks
        if traceback.fate is Fate.ASIDE and event.role is Role.ECHO:
            return None  # a thread that saw its process go
        if traceback.fate is Fate.ASIDE and (event.is_exception or event.role is not Role.CAUSE):
            return replace(event, signature=event.signature._replace(role=Role.CLUE))
        if event.role is Role.LINK or (event.is_exception and event.said.message.rstrip().endswith(":")):
            told = (classify(message) for _, message in traceback.rest)
            known = (each for each in told if each.role is Role.CAUSE and each is not EXCEPTION)
            event = replace(event, signature=next(known, event.signature))
        return event

    def joined(self, events: list[Event]) -> Iterator[Event]:
        """The events, with all the lines of each traceback made one event at its final line."""
        taken: set[int] = set()
        for event in events:
            if event.line in taken or event.role in (Role.DIVERGED, Role.STALL):
                continue
            is_header = event.signature is TRACEBACK
            traceback = (self._tracebacks.beginning_at if is_header else self._tracebacks.ending_at)(
                event.said
            )
            if not traceback:
                if not is_header:
                    yield event
            elif traceback.finals[-1][0].line not in taken:
                taken.update(said.line for said, _ in traceback.lines)
                if traceback.fate is not Fate.IGNORED and (whole := self._event_of(traceback)):
                    yield whole

    def first_repeat(self, event: Event, since: int) -> Event:
        """The first one after a line."""
        if not (said := self._repeats.first_after(event, since)):
            return event
        return next(self.joined([again := Event(said, event.signature)]), again)

    def first_mention(self, event: Event, since: int, events: list[Event]) -> Event:
        """Ranks with no label that fail at once write into each other's lines. This finds the first to name it."""
        name, first, speaker = event.kind[1], max(since + 1, event.line - _TANGLE), event.said.speaker
        own = (each for each in events if each.signature is TRACEBACK and each.said.speaker == speaker)
        headers = [each.line for each in own if first <= each.line < event.line]
        if not name or len(headers) < 2 or (event.traceback and len(event.traceback.finals) > 1):
            return event
        for said in self._lines.read(headers[1], event.line - 1):
            if name in said.message and said.speaker == speaker and not _CODE.search(said.message):
                whole = Event(said, EXCEPTION)
                if whole.kind != event.kind or whole.gist == event.gist:
                    return replace(event, said=shortened(said))
        return event
