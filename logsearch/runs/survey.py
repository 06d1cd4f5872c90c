"""One pass over a file, for all that its points and steps need from other stretches."""

from collections.abc import Iterable

import numpy as np

from logsearch.runs.arrow_columns import Column
from logsearch.runs.found import Source
from logsearch.runs.measuring import Context, Measuring
from logsearch.runs.metric_names import PHASES, Kind
from logsearch.runs.stanzas import Stanzas
from logsearch.runs.step_evidence import Evidence
from logsearch.runs.steps import Steps
from logsearch.store.recent import Recent

KEPT = 1 << 21
"""The rows and points of the stretches that a run's surveys keep for their next reader."""
_LEAST_SIZE = KEPT // 64  # since each holds on to its whole stretch


class Survey:
    def __init__(self, stretches: Iterable[Source], kept: Recent[Measuring]) -> None:
        self._kept = kept
        self._contexts, evidence, tallies = [Context()], Evidence(), []
        self.phases: set[tuple[str, int]] = set()
        """Each name, with each of PHASES in which the file prints it."""
        for number, source in enumerate(stretches):
            read = self.read(source, number)
            evidence.take(read)
            tallies.append(read.tally())
            self._note_phases(read)
            self._contexts.append(read.below())
        self.stanzas = Stanzas([tally for tally in tallies if tally])
        self._steps = Steps(evidence, self.stanzas)
        self.training = self._steps.training

    def _note_phases(self, read: Measuring) -> None:
        found, phases = read.found, read.phases
        which = found.which * len(PHASES) + (0 if phases is None else phases)
        real = (read.kinds != Kind.NEVER) & read.measuring[found.records]
        for number in np.flatnonzero(np.bincount(which[real])).tolist():
            self.phases.add((found.series[number // len(PHASES)].name, number % len(PHASES)))

    def read(self, source: Source, number: int) -> Measuring:
        """Of the file's stretch of this number."""
        if (read := self._kept.get((id(self), number))) is None:
            read = Measuring(source, self._contexts[number])
            self._kept.put((id(self), number), read, len(source) + len(read.kinds) + _LEAST_SIZE)
        return read

    def steps(self, source: Source, number: int) -> Column:
        return self._steps.of(source, number, self._contexts[number].row)
