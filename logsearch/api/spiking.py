"""The `Archive` method that finds spikes in metrics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from logsearch.api.base import ArchiveBase, Names, as_list, chosen_runs
from logsearch.api.frames import Table, frame_of
from logsearch.search.filters import Filters, Numbers

if TYPE_CHECKING:
    from logsearch.reports.spikes.report import Spikes


class Spiking(ArchiveBase):
    def _spikes_by_run(
        self, names: Names, run: Names, rank: Numbers, step: Numbers
    ) -> Iterator[tuple[str, "Spikes"]]:
        """For the runs that have such metrics."""
        from logsearch.reports.spikes.report import spikes_of

        filters = Filters(rank=rank, step=step)
        with self._snapshot() as snapshot:
            for each in chosen_runs(snapshot, run):
                if (spikes := spikes_of(snapshot, each, as_list(names), filters)).series:
                    yield each.name, spikes

    def spikes(
        self,
        names: Names = None,
        *,
        run: Names = None,
        rank: Numbers = None,
        step: Numbers = None,
        cudf: bool = False,
    ) -> Table:
        """A table of the points that jump away from their series, or are not finite.

        Names take globs; the default is losses and gradient norms. Columns: run, name, step, value, usual,
        kind (spike, drop or not_finite), episode (shared by neighbouring points), rank, file, line.
        """
        from logsearch.reports.spikes.report import COLUMNS

        rows = (row for _, spikes in self._spikes_by_run(names, run, rank, step) for row in spikes.points())
        return frame_of(rows, COLUMNS, cudf)
