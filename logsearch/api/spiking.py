"""The `Archive` method that finds spikes in metrics."""

from logsearch.api.frames import Table, frame_of
from logsearch.credentials import shown
from logsearch.queries import metrics
from logsearch.queries.location import IndexLocation, Names
from logsearch.search.filters import Numbers


class Spiking(IndexLocation):
    def spikes(
        self,
        names: Names = None,
        *,
        run: Names = None,
        rank: Numbers = None,
        step: Numbers = None,
        reveal: bool = False,
        cudf: bool = False,
    ) -> Table:
        """A table of the points that jump away from their series, or are not finite.

        Names take globs; the default is losses and gradient norms. Columns: run, name, step, value, usual,
        kind (spike, drop or not_finite), episode (shared by neighbouring points), rank, file, line.
        """
        from logsearch.reports.spikes.report import COLUMNS

        rows = (row for spikes in metrics.spikes(self, names, run, rank, step) for row in spikes.points())
        return frame_of(shown(rows, reveal), COLUMNS, cudf)
