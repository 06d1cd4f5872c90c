"""A file's last words in one attempt, which may show an end or an error that no known message tells of."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, pairwise, takewhile

from logsearch.formats.messages import Role, messages
from logsearch.formats.remembering import without_numbers
from logsearch.runs.events.classify import Classifier
from logsearch.runs.events.event import Event
from logsearch.runs.events.plan import Plan
from logsearch.runs.events.progress import LATE, Step
from logsearch.runs.events.tracebacks import HEADER
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import ByTemplate, Statement, shortened

_TAIL = 300  # lines
_NEAR = 80  # lines, which mostly hold the last words
_LAST = 10  # words that are the end of a file
_PERIODIC = 4  # lines of one shape, from which on they are progress and no summary
_EXPLAINED = 3  # words that may follow an error which ended a program
_FRACTION = re.compile(r"(?:[:=]|\bis) *-?\d+\.\d\d")
_ENDS = frozenset((Role.CLOSING, Role.SIGNOFF))
_NOISE, _OPENING = frozenset([Role.NOISE]), frozenset([Role.OPENING])

_shape = ByTemplate(lambda said: without_numbers(said.body[:80], b".")[:40])


class Ending:
    def __init__(self, classifier: Classifier, lines: FileLines) -> None:
        self._classifier = classifier
        self.lines = lines
        self.file = lines.file
        self.roles = classifier.last_roles

    def _before(self, stop: int, lines: int) -> list[Statement]:
        return self.lines.shown(stop - lines, stop - 1)

    @cached_property
    def _tail(self) -> list[Statement]:
        return self._before(self.lines.stop - _NEAR, _TAIL - _NEAR) + self._near

    @cached_property
    def _near(self) -> list[Statement]:
        return self._before(self.lines.stop, _NEAR)

    def _steps_of(self, statements: Iterable[Statement]) -> list[Step]:
        return self._classifier.progress.steps(self.lines, statements)

    @cached_property
    def steps(self) -> list[Step]:
        """Those of its last lines."""
        return self._steps_of(self._tail)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.lines, self._tail, self.steps, messages(self._classifier.files, Role.PLANNED))

    @cached_property
    def _stop(self) -> int:
        """Where the program's own output ends, and a scheduler's report or Python's clean-up begins."""
        stop = self.lines.stop
        for said in self.lines.backwards(stop - _NEAR, where=self._classifier.is_epilogue):
            if said.line > self.lines.start + _LAST:
                later = (self.roles(each) for each in self._near if said.line < each.line < stop)
                if any(Role.CLOSING in roles for roles in later) or self._step_between(said.line, stop):
                    break
                stop = said.line
        return stop

    def _step_between(self, first: int, stop: int) -> bool:
        return any(first < step.line < stop for step in self.steps)

    def _backwards(self, statements: list[Statement], stop: int) -> Iterator[Statement]:
        """Those that say something of the program's work."""
        return (said for said in reversed(statements) if said.line < stop and self.roles(said) != _NOISE)

    @cached_property
    def words(self) -> list[Statement]:
        """The program's last few statements, the last first."""
        words = list(islice(self._backwards(self._near, self._stop), _LAST))
        return words if len(words) == _LAST else list(islice(self._backwards(self._tail, self._stop), _LAST))

    @cached_property
    def settled(self) -> list[Statement]:
        """The words since the last sign of work that was still going on."""
        busy = {
            step.line
            for step in self.steps
            if step.short or (step.has_loss and not step.total and step.number)
        }
        return list(
            takewhile(lambda said: said.line not in busy and self.roles(said) != _OPENING, self.words)
        )

    def settled_as(self, role: Role, among: int | None = None) -> list[Statement]:
        """Those of the settled words, or of the last few of them, that have a role."""
        return [said for said in self.settled[:among] if role in self.roles(said)]

    def _parting_among(self, words: Iterable[Statement]) -> Event | None:
        """The first of the errors that these words end in, less a script's last echoes."""
        first, others = None, 0
        for said in words:
            roles = self.roles(said)
            if Role.PARTING in roles:
                first, others = said, _EXPLAINED - 1
            elif (Role.SUMMARY in roles and not first) or HEADER.search(said.own):
                break
            elif roles.isdisjoint((*_ENDS, Role.COMPLAINT)) and not said.body.startswith((" ", "\t")):
                if (others := others + 1) >= _EXPLAINED:
                    break
        return Event(shortened(first), self._classifier.of_parting(first)) if first else None

    def parting(self) -> Event | None:
        """An error in the program's own words, with which it stopped short of any result."""
        event = self._parting_among(self.words)
        if not event or self._step_between(event.line, self.lines.stop):
            return None
        before = (self.roles(said) for said in self.words if said.line < event.line)
        return None if any(roles & {Role.SUMMARY, Role.CLOSING} for roles in before) else event

    def parting_before(self, line: int) -> Event | None:
        """Likewise, just before a report of its exit."""
        statements = self._before(line, 4 * _LAST)
        event = self._parting_among(islice(self._backwards(statements, line), _LAST))
        return None if event and any(step.line > event.line for step in self._steps_of(statements)) else event

    def rests_before(self, line: int, finish: int) -> bool:
        """Whether the last word before a line is the finish, or another end of some work."""
        last = next(self._backwards(self._before(line, _NEAR), line), None)
        return not last or last.line <= finish or bool(self.roles(last) & {Role.SUMMARY, *_ENDS})

    def said_since(self, line: int, stop: int) -> bool:
        """Whether the program went on to something else between two lines."""
        words = takewhile(lambda said: said.line > line, self._backwards(self._before(stop, _TAIL), stop))
        return any(not self.roles(said) - _OPENING for said in words)

    def troubled(self, since: int = 0) -> bool:
        """Whether its last words after a line hold a complaint that no result follows."""
        for said in takewhile(lambda said: said.line > since, self.words):
            roles = self.roles(said)
            if Role.COMPLAINT in roles:
                return not self._step_between(said.line, self.lines.stop)
            if Role.SUMMARY in roles and said is not self.words[0]:
                break
        return False

    def under_way(self, since: int) -> bool:
        """Whether it breaks off among steps that came after a line."""
        if not self._steps_of(self.words[:1]):
            return False
        steps = [step for step in self.steps if step.line > since]
        if len(steps) <= LATE or steps[-1].line != self.words[0].line:
            return False
        return steps[-1].short if steps[-1].total else steps[-1].has_loss

    def began_other_work(self, since: int) -> bool:
        """Whether some work opened after a line, or much was said."""
        if any(said.line > since and self.roles(said) == _OPENING for said in self.words[:3]):
            return True
        return since < self._stop - _TAIL and 2 * len(list(self._backwards(self._tail, self._stop))) > _TAIL

    def goes_on_after(self, line: int) -> bool:
        """Whether other work began after a line, and its end is not in sight."""
        later = [said for said in self.words if said.line > line]
        if any(self.roles(said) & {Role.SUMMARY, *_ENDS} for said in self.settled):
            return False
        return len(self.settled) < len(later) or len(later) == _LAST

    @cached_property
    def _by_shape(self) -> dict[str, list[Statement]]:
        alike: dict[str, list[Statement]] = {}
        for said in self._tail:
            alike.setdefault(_shape(said), []).append(said)
        return alike

    def is_final(self, summary: Statement) -> bool:
        """Not so if the like of it comes after each epoch, or again and again."""
        alike = self._by_shape[_shape(summary)]
        trained = any(
            step.has_loss and not step.aside and alike[0].line < step.line < summary.line
            for step in self.steps
        )
        apart = 1 + sum(later.line - said.line > _LAST // 2 for said, later in pairwise(alike))
        return not trained and max(apart, len({said.body for said in alike})) < _PERIODIC

    def is_new_measure(self, said: Statement) -> bool:
        """Whether it gives some value that no earlier line gave."""
        measures = said.says("points") > 0 and _FRACTION.search(said.body) and not self.roles(said)
        return bool(measures) and len(self._by_shape[_shape(said)]) == 1

    def worked_until(self, signoff: Statement) -> bool:
        """Whether a series of like lines came before it, and no step of training directly."""
        before = [
            said for said in self.words if said.line < signoff.line and Role.SIGNOFF not in self.roles(said)
        ]
        if not before or before[0] not in self.settled:
            return False
        if any(step.line == before[0].line and step.has_loss and not step.total for step in self.steps):
            return False
        series = Counter(_shape(said)[:_LAST] for said in self._tail[-_TAIL // 5 :] if not self.roles(said))
        return bool(self.steps) or max(series.values(), default=0) >= 2 * _LAST
