"""The `Archive` method that finds spikes in metrics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from logsearch.api.base import ArchiveBase, Names, as_list
from logsearch.api.frames import Table, as_frame
from logsearch.search.filters import Filters, Numbers
from logsearch.search.names import select_runs

if TYPE_CHECKING:
    import pyarrow as pa


class Spikes(ArchiveBase):
    def _spike_pieces(self, names: Names, run: Names, rank: Numbers, step: Numbers) -> Iterator["pa.Table"]:
        from logsearch.reports.spikes.report import spike_tables

        filters = Filters(rank=rank, step=step)
        with self._snapshot() as snapshot:
            yield from spike_tables(snapshot, select_runs(snapshot, as_list(run)), as_list(names), filters)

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
        import pyarrow as pa

        from logsearch.reports.spikes.report import SCHEMA

        pieces = pa.Table.from_batches([], SCHEMA), *self._spike_pieces(names, run, rank, step)
        return as_frame(pa.concat_tables(pieces), cudf)
