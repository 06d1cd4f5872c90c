"""Tells whether a file's last lines reach the last epoch or step that was planned."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from logsearch.formats.messages import Messages
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.events.progress import Step
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import ByTemplate, Statement
from logsearch.vocabulary import EPOCH

_HEAD = 300  # characters of a statement that are looked at
_FIRST = 1000  # lines of an attempt, in which its settings stand
_LONG = 8000  # characters of a record in which a setting is looked for
_EPOCH = lazy_regex(
    r"(?ix) (?<![a-z_])(?<!best\ )(?<!start\ )(?<!at\ )(?<!from\ )(?<!per\ )"
    + EPOCH
    + r"""(?:\(\w+\))?['"]?[\ :=\#(\[]*
    (?P<number>\d{1,7})(?!\.?\d)(?:\]?\ *(?:/|(?:out\ )?of)\ *(?P<total>\d{1,7}))?"""
)
_OF_EPOCHS = ByTemplate(lambda said: bool(_EPOCH.search(said.own, 0, _HEAD)))
_REDRAWN = 3  # lines that one full bar may be left on


class Reach(Enum):
    SHORT = auto()
    UNCLEAR = auto()
    LAST_EPOCH = auto()  # it began, and nothing tells whether it ended
    FULL = auto()


class _Epoch(NamedTuple):
    line: int
    number: int
    total: int | None


@lru_cache(8)
def _stating(planned: Messages) -> ByTemplate[bool]:
    return ByTemplate(lambda said: planned.may_match(said.own[:_LONG]))


def _epochs(statements: Iterable[Statement]) -> list[_Epoch]:
    return [
        _Epoch(said.line, int(found["number"]), int(found["total"]) if found["total"] else None)
        for said in statements
        if _OF_EPOCHS(said) and (found := _EPOCH.search(said.own, 0, _HEAD))
    ]


class Plan:
    """`tail` is the last statements of `lines`, and `steps` are those of `tail`."""

    def __init__(
        self,
        lines: FileLines,
        tail: Sequence[Statement],
        steps: Sequence[Step],
        planned: Messages,
    ) -> None:
        self._lines, self._tail, self._planned = lines, tail, planned
        self._steps = [step for step in steps if not step.aside]
        self._epochs = _epochs(tail)

    @property
    def line(self) -> int:
        """That of the last step or epoch."""
        return max([0, *(step.line for step in self._steps), *(epoch.line for epoch in self._epochs)])

    def _head(self, rule: ByTemplate[bool]) -> Iterator[Statement]:
        return self._lines.read(last=self._lines.start + _FIRST - 1, where=rule)

    def _setting(self, name: str) -> int | None:
        """Nothing if the settings disagree, as a default and its override do."""
        stating = self._head(_stating(self._planned))
        values = {int(value) for said in stating for value in self._planned.groups(name, said.own[:_LONG])}
        values.discard(0)
        return values.pop() if len(values) == 1 else None

    def _of_counter(self, steps: Sequence[Step], total: int) -> Reach:
        """A counter that is printed every so many steps, or that starts at 0, need not show its total."""
        numbers = [step.number for step in steps if step.number is not None]
        stride = max(numbers[-1] - numbers[-2], 1) if len(numbers) > 1 else 1
        if numbers[-1] == total:
            return Reach.FULL
        return Reach.SHORT if numbers[-1] + stride + total // 200 < total else Reach.UNCLEAR

    def _of_steps(self, steps: Sequence[Step]) -> Reach:
        counted = [step for step in steps if step.total and step.number is not None]
        telling = [step for step in counted if step.has_loss] or [step for step in counted if step.named]
        if telling:
            total = telling[-1].total or 0
            newer = [step for step in steps if step.line > telling[-1].line and step.named and step.has_loss]
            if (
                not telling[-1].named
                and newer
                and (telling[-1].number or 0) < (newer[-1].number or 0) <= total
            ):
                return self._of_counter(newer, total)  # the bar was not drawn again
            reach = self._of_counter([step for step in telling if step.total == total], total)
            full = sum(f"{total}/{total}" in said.own[:_HEAD] for said in self._tail)
            return Reach.UNCLEAR if not telling[-1].named and full > _REDRAWN else reach
        # Of the bars among the losses, none says that it is the training's.
        end = max((step.line for step in steps if step.has_loss), default=0)
        totals = {step.total for step in counted if step.line < end}
        last = {step.total or 0: step for step in counted if step.total in totals}
        short = any(self._of_counter([step], total) is Reach.SHORT for total, step in last.items())
        return Reach.SHORT if short else Reach.UNCLEAR

    def _of_last_epoch(self, number: int) -> Reach:
        began = max((each.line for each in self._epochs if each.number < number), default=0)
        start = next(each.line for each in self._epochs if each.line > began)
        own = [step for step in self._steps if step.line >= start]
        # The epoch's own counter is no count of the steps in it.
        inner = self._of_steps([step for step in own if (step.number, step.total) != (number, number)])
        if inner is not Reach.UNCLEAR:
            return inner
        before = [each.line for each in self._epochs if each.number == number - 1]
        seen_whole = any(each.number < number - 1 for each in self._epochs)
        if before and seen_whole and own:
            if sum(said.line >= start for said in self._tail) >= sum(
                before[0] <= said.line < start for said in self._tail
            ):
                return Reach.FULL
        return Reach.LAST_EPOCH

    def _of_epochs(self, number: int, total: int) -> Reach:
        from_zero = number == total - 1 and any(each.number == 0 for each in _epochs(self._head(_OF_EPOCHS)))
        if number == total or from_zero:
            return self._of_last_epoch(number)
        return Reach.SHORT if number < total - 1 else Reach.UNCLEAR

    @cached_property
    def reach(self) -> Reach:
        if counted := [each for each in self._epochs if each.total]:
            return self._of_epochs(counted[-1].number, counted[-1].total or 0)
        if self._epochs and (total := self._setting("epochs")):
            return self._of_epochs(max(each.number for each in self._epochs[-20:]), total)
        reach = self._of_steps(self._steps)
        if reach is Reach.FULL:  # the end of one epoch, if there are epochs
            several = self._epochs or any((each.total or 0) > 1 for each in _epochs(self._head(_OF_EPOCHS)))
            return Reach.UNCLEAR if several else reach
        numbered = [step for step in self._steps if step.has_loss and step.number and not step.total]
        if reach is Reach.UNCLEAR and numbered and not self._epochs and (total := self._setting("steps")):
            return self._of_counter(numbered, total)
        return reach
