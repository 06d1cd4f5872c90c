"""One pass over a file, for all that its points and steps need from other stretches. It goes only as far as asked."""

from collections.abc import Callable
from functools import cached_property

from logsearch.columns import INDENTED
from logsearch.runs.arrow_columns import Column
from logsearch.runs.bars import Bar
from logsearch.runs.found import Source
from logsearch.runs.measuring import Context, Measuring
from logsearch.runs.stanzas import Stanzas, Tally
from logsearch.runs.step_evidence import Evidence
from logsearch.runs.steps import Steps
from logsearch.runs.stretch import Part
from logsearch.store.recent import Recent

KEPT = 1 << 21
"""The rows and points of the stretches that a run's surveys keep for their next reader."""
_LEAST_SIZE = KEPT // 64  # since each holds on to its whole stretch
_NO_STANZAS = Stanzas([])


class Survey:
    """Stretches are known by their numbers in the file, which has `count` of them."""

    def __init__(self, stretch: Callable[[int], Source], count: int, kept: Recent[Measuring]) -> None:
        self._stretch, self._count = stretch, count
        self._kept = (
            kept if count * _LEAST_SIZE <= KEPT else Recent(0)
        )  # else each would go before its next use
        self._contexts, self._evidence = [Context()], Evidence()
        self._tallies: list[Tally | None] = []
        self._phases: set[tuple[str, int]] = set()

    def measuring(self, number: int) -> Measuring:
        self._advance(number)
        if (read := self._kept.get((id(self), number))) is None:
            read = Measuring(self._stretch(number), self._contexts[number])
            self._kept.put((id(self), number), read, len(read.flags) + len(read.kinds) + _LEAST_SIZE)
        return read

    def _advance(self, count: int) -> None:
        for number in range(len(self._tallies), count):
            read = self.measuring(number)
            self._evidence.take(read)
            self._tallies.append(read.tally())
            self._contexts.append(read.below())
            self._phases |= read.names_by_phase()

    def measured(self, number: int) -> Column:
        """A mask of the points that are measurements."""
        self._advance(number + 1)
        tally, last = self._tallies[number], number + 1 == self._count
        read = self.measuring(number)
        if tally is None:
            return read.measured(_NO_STANZAS)
        whole = tally.opens[0] and (last or not self._contexts[number + 1].head.within)
        return read.measured(Stanzas([tally]) if whole else self._stanzas)

    @cached_property
    def _stanzas(self) -> Stanzas:
        self._advance(self._count)
        return Stanzas(tallies) if (tallies := [tally for tally in self._tallies if tally]) else _NO_STANZAS

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self._evidence, self._stanzas)

    @property
    def begun(self) -> bool:
        return bool(self._tallies)

    @property
    def training(self) -> set[Bar]:
        return self._steps.training

    @property
    def phases(self) -> set[tuple[str, int]]:
        """Each name, with each of PHASES in which the file prints it."""
        self._advance(self._count)
        return self._phases

    @cached_property
    def _has_bars(self) -> bool:
        return any(self._stretch(number).has("bar_name") for number in range(self._count))

    def may_have_steps(self, part: Part) -> bool:
        """False if that can be told without the pass: prose has only a bar's."""
        counts = part["points"].any() or (part["flags"] & INDENTED).any()
        return bool(counts or (part["step"] >= 0).any() or self._has_bars)

    def steps(self, number: int) -> Column:
        steps = self._steps
        start, end = (each.row for each in self._contexts[number : number + 2])
        return steps.of(number, start, end - start)
