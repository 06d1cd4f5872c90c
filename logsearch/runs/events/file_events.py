"""One file's events in one attempt, with the progress after each. Each is worked out when a rule first asks for it."""

import re
from bisect import bisect_right
from dataclasses import replace
from functools import cached_property

from logsearch.formats.messages import FINISHES, Role
from logsearch.runs.events import activity
from logsearch.runs.events.activity import BUSY, QUIET
from logsearch.runs.events.classify import Classifier
from logsearch.runs.events.errors import Errors
from logsearch.runs.events.event import Event
from logsearch.runs.events.progress import ENOUGH, Step
from logsearch.runs.events.repeats import Repeats
from logsearch.runs.events.tracebacks import IMPORT_ERRORS, Fate
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import ByTemplate
from logsearch.vocabulary import LOSS

_GRACE = 100  # lines from a signal to the shutdown that it began
_LOSS = re.compile(f"(?i){LOSS}")
_names_loss = ByTemplate(lambda said: bool(_LOSS.search(said.own, 0, 400)))


class FileEvents:
    def __init__(self, classifier: Classifier, lines: FileLines, repeats: Repeats) -> None:
        self.classifier, self.lines, self.file, self.repeats = classifier, lines, lines.file, repeats
        self.joiner = Errors(classifier, lines, repeats)
        self.events = repeats.events()
        """One for each statement, so that a traceback is several."""
        self.faults = [event for event in self.events if event.role not in FINISHES]
        self._ends = [event for event in reversed(self.events) if event.role in FINISHES]
        self.success = next((event for event in self._ends if event.role is Role.SUCCESS), None)
        """The last word of a launcher or a scheduler that the job succeeded."""
        finish = next((event for event in self._ends if event.role is not Role.SUCCESS), None)
        self.finish = None if finish and self._trains_on_after(finish) else finish
        """The program's last word that its work is done."""

    def _trains_on_after(self, finish: Event) -> bool:
        """Whether only an earlier phase had finished."""
        if finish.role is not Role.FINISH or finish.line + ENOUGH >= self.lines.stop:
            return False
        losses = self.lines.read(finish.line + 1, finish.line + QUIET, _names_loss)
        return (
            sum(
                step.has_loss and not step.aside
                for step in self.classifier.progress.steps(self.lines, losses)
            )
            > ENOUGH
        )

    @cached_property
    def shutdown(self) -> range:
        """The lines of a server's last orderly shutdown, up to the end of the file."""
        lines = [event.line for event in self._ends if self.classifier.has(Role.SHUTDOWN, event.said)]
        return range(
            min((line for line in lines if lines[0] - line < QUIET), default=self.lines.stop), self.lines.stop
        )

    def _in_shutdown(self, event: Event) -> bool:
        """Whether it is only the signal that asked for it, or what the server's parts say as they go."""
        if (
            not self._ends
            or not self.shutdown
            or event.role is Role.VERDICT
            or (event.role is Role.CRASH and not event.vague)
        ):
            return False
        if event.role is Role.STOP:
            return event.signature.cause in ("signal", "interrupt") and event.line > self.shutdown[0] - _GRACE
        return event.line in self.shutdown

    def is_accounting(self, event: Event) -> bool:
        """Whether it is a scheduler's word on the whole job, which may stand above the job's output."""
        last = self.success is None or self.success.line < event.line
        return event.traceback is None and last and self.classifier.has(Role.ACCOUNTING, event.said)

    @cached_property
    def steps(self) -> list[Step]:
        """The last ones, which reach back to its first event unless there are plenty after that."""
        first = min((event.line for event in (*self.faults, self.finish) if event), default=self.lines.stop)
        # What follows a launcher's notice was flushed late, or comes from another job in the same file.
        notices = (event.line + 1 for event in self.faults if self.classifier.has(Role.ABORT, event.said))
        return self.classifier.progress.last_steps(
            self.lines.between(self.lines.start, next(notices, self.lines.stop)), first
        )

    def steps_after(self, event: Event) -> int:
        if event.line + 1 >= self.lines.stop:
            return 0
        return len(self.steps) - bisect_right(self.steps, event.line, key=lambda step: step.line)

    def worked_past(self, event: Event, until: int, enough: int) -> bool:
        return activity.worked_past(self.classifier, self.lines, event, until, enough)

    @cached_property
    def _joined(self) -> list[Event]:
        errors = (event for event in self.joiner.joined(self.faults) if not self._in_shutdown(event))
        return sorted(errors, key=lambda event: (self.is_accounting(event), event.line))

    @property
    def clues(self) -> list[Event]:
        """Warnings, and the deaths of threads, which are a cause only if nothing but a symptom comes of them."""
        return [event for event in self._joined if event.role is Role.CLUE]

    @cached_property
    def errors(self) -> list[Event]:
        """One for each, in order, but with a scheduler's accounting last."""
        return [self._if_caught(event) for event in self._joined if event.role is not Role.CLUE]

    def _if_caught(self, event: Event) -> Event:
        """A traceback that a module catches and prints looks like one that ended the program, but that goes on."""
        if event.traceback and event.traceback.fate is Fate.UNCAUGHT and event.role is Role.CAUSE:
            optional = event.kind[1] in IMPORT_ERRORS and self.worked_past(event, self.lines.stop, BUSY)
            until = next((each.line for each in self.faults if each.line > event.line), self.lines.stop)
            if optional or activity.carried_on(self.lines, event, until):
                return replace(event, traceback=event.traceback._replace(fate=Fate.UNCLEAR))
        return event
