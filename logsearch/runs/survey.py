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
from logsearch.store.recent import Recent

KEPT = 1 << 21
"""The rows and points of the stretches that a run's surveys keep for their next reader."""
_LEAST_SIZE = KEPT // 64  # since each holds on to its whole stretch


class Survey:
    """Stretches are known by their numbers in the file, which has `count` of them."""

    def __init__(self, stretch: Callable[[int], Source], count: int, kept: Recent[Measuring]) -> None:
        self._stretch, self._count, self._kept = stretch, count, kept
        self._contexts, self._evidence = [Context()], Evidence()
        self._tallies: list[Tally | None] = []
        self._phases: set[tuple[str, int]] = set()

    def _measuring(self, number: int) -> Measuring:
        if (read := self._kept.get((id(self), number))) is None:
            read = Measuring(self._stretch(number), self._contexts[number])
            self._kept.put((id(self), number), read, len(read.flags) + len(read.kinds) + _LEAST_SIZE)
        return read

    def _advance(self, count: int) -> None:
        for number in range(len(self._tallies), count):
            read = self._measuring(number)
            self._evidence.take(read)
            self._tallies.append(read.tally())
            self._contexts.append(read.below())
            self._phases |= read.names_by_phase()

    def read(self, number: int) -> tuple[Measuring, Column]:
        """With a mask of the points that are measurements."""
        self._advance(number + 1)
        read, tally, last = self._measuring(number), self._tallies[number], number + 1 == self._count
        whole = not tally or (tally.opens[0] and (last or not self._contexts[number + 1].head.within))
        return read, read.measured(Stanzas([tally] if tally else []) if whole else self._stanzas)

    @cached_property
    def _stanzas(self) -> Stanzas:
        self._advance(self._count)
        return Stanzas([tally for tally in self._tallies if tally])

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

    def may_have_steps(self, source: Source, rows: Column) -> bool:
        """False if that can be told without the pass: prose has only a bar's."""
        counts = source["points"][rows].any() or (source["flags"][rows] & INDENTED).any()
        return bool(counts or (source["step"][rows] >= 0).any() or self._has_bars)

    def steps(self, source: Source, number: int) -> Column:
        steps = self._steps
        return steps.of(source, number, self._contexts[number].row)
