"""The `Archive` methods that diagnose runs. Each returns a `pyarrow.Table`, or with `cudf` a cuDF DataFrame."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from logsearch.api.base import ArchiveBase, Names, as_list
from logsearch.api.frames import as_frame

if TYPE_CHECKING:
    import pyarrow as pa

    from logsearch.search.filters import FilterOptions

Path = str | os.PathLike[str]


class Reporting(ArchiveBase):
    def why(
        self,
        *,
        run: Names = None,
        failed: bool = False,
        by: Literal["cause", "host"] | None = None,
        signatures: Path | Sequence[Path] = (),
        cudf: bool = False,
    ) -> "pa.Table":
        """A row per attempt, with its outcome and its first cause.

        `failed` keeps only the failures, and `by` counts them by cause or by host instead.
        `signatures` are TOML files of further messages, which go before the built-in ones.
        """
        from logsearch.reports.why.report import why
        from logsearch.reports.why.summary import failures, failures_by
        from logsearch.search.names import select_runs

        paths = [signatures] if isinstance(signatures, str | os.PathLike) else signatures
        with self._snapshot() as snapshot:
            table = why(snapshot, select_runs(snapshot, as_list(run)), [os.fspath(path) for path in paths])
        return as_frame(failures_by(table, by) if by else failures(table) if failed else table, cudf)

    def nccl(self, *, run: Names = None, cudf: bool = False) -> "pa.Table":
        """A row per NCCL communicator: the ranks that completed init, its transports and its rings."""
        from logsearch.reports.nccl.report import nccl, without_maps
        from logsearch.search.names import select_runs

        with self._snapshot() as snapshot:
            table = nccl(snapshot, select_runs(snapshot, as_list(run)))
        return as_frame(without_maps(table) if cudf else table, cudf)

    def patterns(
        self,
        query: str | None = None,
        *,
        run: Names = None,
        max_ranks: int | None = None,
        limit: int | None = None,
        cudf: bool = False,
        **filters: "Unpack[FilterOptions]",
    ) -> "pa.Table":
        """A row per shape of message among the records that match, the most frequent first.

        `max_ranks` keeps what no more than that many ranks said, and `limit` the first rows.
        """
        from logsearch.reports.patterns import patterns
        from logsearch.search.filters import Filters
        from logsearch.search.names import select_runs
        from logsearch.search.query import Query

        with self._snapshot() as snapshot:
            runs = select_runs(snapshot, as_list(run))
            table = patterns(snapshot, Query([query] if query else []), runs, Filters(**filters), max_ranks)
        return as_frame(table.slice(0, limit), cudf)

    def show(self, run: str, *, cudf: bool = False) -> "pa.Table":
        """A row that sums up each run that `run` names: outcome, extent, main metrics, stalls and warnings."""
        from logsearch.reports.show import show
        from logsearch.search.names import select_runs

        with self._snapshot() as snapshot:
            return as_frame(show(snapshot, select_runs(snapshot, [run])), cudf)
