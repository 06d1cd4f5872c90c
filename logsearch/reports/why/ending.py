"""Reads a file's last words, for an end or an error that no known message tells of."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, islice, pairwise, takewhile

from logsearch.formats.messages import Role, messages
from logsearch.formats.remembering import without_numbers
from logsearch.reports.why import progress
from logsearch.reports.why.evidence import Event
from logsearch.reports.why.plan import Plan, Reach
from logsearch.reports.why.signatures import HEADER, Signatures, shortened
from logsearch.runs.by_template import ByTemplate
from logsearch.runs.lines import read_only, read_shown
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Snapshot

_TAIL = 300  # lines
_NEAR = 80  # lines, which mostly hold the last words
_HEAD = 1000  # records
_LAST = 10  # words that are the end of a file
_PERIODIC = 4  # lines of one shape, from which on they are progress and no summary
_EXPLAINED = 3  # words that may follow an error which ended a program
_FRACTION = re.compile(r"(?:[:=]|\bis) *-?\d+\.\d\d")
_ENDS = frozenset((Role.CLOSING, Role.SIGNOFF))


def _shape(said: Statement) -> str:
    return without_numbers(said.body[:80], b".")[:40]


class Ending:
    def __init__(self, snapshot: Snapshot, signatures: Signatures, file: File, lines: range) -> None:
        self._snapshot, self._signatures, self.file, self._lines = snapshot, signatures, file, lines
        self._roles = signatures.last_roles

    def _before(self, stop: int, lines: int) -> list[Statement]:
        return read_shown(self._snapshot, self.file, max(self._lines.start, stop - lines), stop - 1)

    @cached_property
    def _tail(self) -> list[Statement]:
        return self._before(self._lines.stop - _NEAR, _TAIL - _NEAR) + self._near

    @cached_property
    def _near(self) -> list[Statement]:
        return self._before(self._lines.stop, _NEAR)

    @cached_property
    def _steps(self) -> list[progress.Step]:
        return progress.steps_of(self._snapshot, self._tail)

    @cached_property
    def _plan(self) -> Plan:
        def head(rule: ByTemplate[bool]) -> Iterator[Statement]:
            return read_only(self._snapshot, self.file, rule, self._lines.start, self._lines[-1], _HEAD)

        return Plan(head, self._tail, self._steps, messages(self._signatures.files, Role.PLANNED))

    @cached_property
    def _stop(self) -> int:
        """Where the program's own output ends, and a scheduler's report or Python's clean-up begins."""
        stop = self._lines.stop
        for said in reversed(self._near):
            if said.line > self._lines.start + _LAST and self._signatures.is_epilogue(said):
                later = (self._roles(each) for each in self._near if said.line < each.line < stop)
                if any(Role.CLOSING in roles for roles in later) or self._step_between(said.line, stop):
                    break
                stop = said.line
        return stop

    def _step_between(self, first: int, stop: int) -> bool:
        return any(first < step.line < stop for step in self._steps)

    def _backwards(self, statements: list[Statement], stop: int) -> Iterator[Statement]:
        """Those that say something of the program's work."""
        spoken = (said for said in reversed(statements) if said.line < stop)
        return (said for said in spoken if self._roles(said) != {Role.NOISE})

    @cached_property
    def _words(self) -> list[Statement]:
        """The last first."""
        words = list(islice(self._backwards(self._near, self._stop), _LAST))
        return words if len(words) == _LAST else list(islice(self._backwards(self._tail, self._stop), _LAST))

    def _parting_among(self, words: Iterable[Statement]) -> Event | None:
        """The first of the errors that these words end in, less a script's last echoes."""
        first, others = None, 0
        for said in words:
            roles = self._roles(said)
            if Role.PARTING in roles:
                first, others = said, _EXPLAINED - 1
            elif (Role.SUMMARY in roles and not first) or HEADER.search(said.own):
                break
            elif roles.isdisjoint((*_ENDS, Role.COMPLAINT)) and not said.body.startswith((" ", "\t")):
                if (others := others + 1) >= _EXPLAINED:
                    break
        return Event(self.file, shortened(first), self._signatures.of_parting(first)) if first else None

    def parting(self) -> Event | None:
        """An error in the program's own words, with which it stopped short of any result."""
        event = self._parting_among(self._words)
        if not event or self._step_between(event.line, self._lines.stop):
            return None
        before = (self._roles(said) for said in self._words if said.line < event.line)
        return None if any(roles & {Role.SUMMARY, Role.CLOSING} for roles in before) else event

    def parting_before(self, line: int) -> Event | None:
        """Likewise, just before a report of its exit."""
        statements = self._before(line, 4 * _LAST)
        event = self._parting_among(islice(self._backwards(statements, line), _LAST))
        steps = progress.steps_of(self._snapshot, statements) if event else []
        return None if event and any(step.line > event.line for step in steps) else event

    def rests_before(self, line: int, finish: int) -> bool:
        """Whether the last word before a line is the finish, or another end of some work."""
        last = next(self._backwards(self._before(line, _NEAR), line), None)
        return not last or last.line <= finish or bool(self._roles(last) & {Role.SUMMARY, *_ENDS})

    def said_since(self, line: int, stop: int) -> bool:
        """Whether the program went on to something else between two lines."""
        words = takewhile(lambda said: said.line > line, self._backwards(self._before(stop, _TAIL), stop))
        return any(not self._roles(said) - {Role.OPENING} for said in words)

    def troubled(self, since: int = 0) -> bool:
        """Whether its last words after a line hold a complaint that no result follows."""
        for said in takewhile(lambda said: said.line > since, self._words):
            roles = self._roles(said)
            if Role.COMPLAINT in roles:
                return not self._step_between(said.line, self._lines.stop)
            if Role.SUMMARY in roles and said is not self._words[0]:
                break
        return False

    def under_way(self, since: int) -> bool:
        """Whether it breaks off among steps that came after a line."""
        if not progress.steps_of(self._snapshot, self._words[:1]):
            return False
        steps = [step for step in self._steps if step.line > since]
        if len(steps) <= progress.LATE or steps[-1].line != self._words[0].line:
            return False
        return steps[-1].short if steps[-1].total else steps[-1].has_loss

    def _alike(self, said: Statement) -> list[Statement]:
        return list(compress(self._tail, map(_shape(said).__eq__, self._shapes)))

    @cached_property
    def _shapes(self) -> list[str]:
        return list(map(_shape, self._tail))

    def _is_final(self, summary: Statement) -> bool:
        """Not so if the like of it comes after each epoch, or again and again."""
        alike = self._alike(summary)
        trained = any(
            step.has_loss and not step.aside and alike[0].line < step.line < summary.line
            for step in self._steps
        )
        apart = 1 + sum(later.line - said.line > _LAST // 2 for said, later in pairwise(alike))
        return not trained and max(apart, len({said.body for said in alike})) < _PERIODIC

    def _settled(self) -> list[Statement]:
        """The words since the last sign of work that was still going on."""
        busy = {
            step.line
            for step in self._steps
            if step.short or (step.has_loss and not step.total and step.number)
        }
        return list(
            takewhile(lambda said: said.line not in busy and self._roles(said) != {Role.OPENING}, self._words)
        )

    @cached_property
    def proof(self) -> Statement | None:
        """The record that shows that the work was done."""
        if not self._words or self.troubled():
            return None
        reach, words = self._plan.reach, self._settled()
        if reach is Reach.SHORT:
            return None
        if closing := next((said for said in words if Role.CLOSING in self._roles(said)), None):
            if self._is_final(closing):
                return closing
        summaries = [said for said in words if Role.SUMMARY in self._roles(said)]
        if final := next(filter(self._is_final, summaries), None):
            return final
        signoff = next((said for said in words[:3] if Role.SIGNOFF in self._roles(said)), None)
        last, step = self._words[0], next(reversed(self._steps), None)
        if reach is Reach.FULL and not self._goes_on_after(self._plan.line):
            return last
        evaluated = words and step and (step.aside or step.number is None)
        if reach is Reach.LAST_EPOCH and (summaries or evaluated or signoff):
            return last
        if (
            step
            and (measured := next(filter(self._is_measure, words[:3]), None))
            and measured.line > step.line
        ):
            return measured
        # A script signs off after a crash too, which its other stream would show.
        if signoff and (summaries or self._worked_until(signoff)):
            return signoff
        return None

    def _is_measure(self, said: Statement) -> bool:
        """Whether it gives some value that no earlier line gave."""
        measures = said.says("points")[0] > 0 and _FRACTION.search(said.body) and not self._roles(said)
        return bool(measures) and len(self._alike(said)) == 1

    def _worked_until(self, signoff: Statement) -> bool:
        """Whether a series of like lines came before it, and no step of training directly."""
        before = [
            said for said in self._words if said.line < signoff.line and Role.SIGNOFF not in self._roles(said)
        ]
        if not before or before[0] not in self._settled():
            return False
        if any(step.line == before[0].line and step.has_loss and not step.total for step in self._steps):
            return False
        series = Counter(_shape(said)[:_LAST] for said in self._tail[-_TAIL // 5 :] if not self._roles(said))
        return bool(self._steps) or max(series.values(), default=0) >= 2 * _LAST

    def _goes_on_after(self, line: int) -> bool:
        """Whether other work began after the last step, and its end is not in sight."""
        later = [said for said in self._words if said.line > line]
        settled = self._settled()
        if any(self._roles(said) & {Role.SUMMARY, *_ENDS} for said in settled):
            return False
        return len(settled) < len(later) or len(later) == _LAST

    def moved_on(self, finish: int) -> bool:
        """Whether it breaks off in work that came after a finish."""
        if self.under_way(finish):
            return True
        opened = any(said.line > finish and self._roles(said) == {Role.OPENING} for said in self._words[:3])
        far = finish < self._stop - _TAIL and 2 * len(list(self._backwards(self._tail, self._stop))) > _TAIL
        return (opened or far) and not self.proof

    def worked(self) -> bool:
        return bool(self._steps)
