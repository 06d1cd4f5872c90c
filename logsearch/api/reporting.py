"""The `Archive` methods that diagnose runs. Each returns a `pyarrow.Table`, or with `cudf` a cuDF DataFrame.

Credentials are masked in it, unless `reveal` is true.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from logsearch.api.frames import frame_of
from logsearch.queries import cluster, metrics, reports
from logsearch.queries.location import IndexLocation, Names
from logsearch.queries.reports import Path, Time

if TYPE_CHECKING:
    import pyarrow as pa

    from logsearch.reports.definitions import Report
    from logsearch.search.filters import FilterOptions


class Reporting(IndexLocation):
    def _table(self, report: "Report", run: Names, reveal: bool, cudf: bool) -> "pa.Table":
        return frame_of(reports.report_rows(self, report, run, reveal), report.columns, cudf)

    def why(
        self,
        *,
        run: Names = None,
        failed: bool = False,
        by: Literal["cause", "host", "message"] | None = None,
        since: Time = None,
        until: Time = None,
        job: Names = None,
        user: Names = None,
        host: Names = None,
        like: str | None = None,
        signatures: Path | Sequence[Path] = (),
        reveal: bool = False,
        cudf: bool = False,
    ) -> "pa.Table":
        """A row per attempt, with its outcome and its first cause.

        `failed` keeps only the failures, and `by` counts them by cause, by host or by message instead.
        `since` and `until` keep the attempts that ended then. `job`, `user` and `host` keep those with that id, of that
        user, or that ran there, and `like` those that failed as that run last did.
        `signatures` are TOML files of further messages, which go before the built-in ones.
        """
        return frame_of(
            *reports.why(self, run, failed, by, since, until, signatures, reveal, job, user, host, like), cudf
        )

    def hosts(
        self,
        *,
        run: Names = None,
        host: Names = None,
        since: Time = None,
        until: Time = None,
        reveal: bool = False,
        cudf: bool = False,
    ) -> "pa.Table":
        """A row per host: the attempts that ran there, the failures blamed on it, and the faults in its own log."""
        return frame_of(*cluster.hosts(self, run, host, since, until, reveal), cudf)

    def goodput(
        self,
        *,
        run: Names = None,
        since: Time = None,
        until: Time = None,
        reveal: bool = False,
        cudf: bool = False,
    ) -> "pa.Table":
        """A row per chain of resumed attempts: its GPU hours, and those that failures cost. It quotes no log."""
        return frame_of(*cluster.goodput(self, run, since, until), cudf)

    def ranks(
        self, *, run: Names = None, slow: str | None = None, reveal: bool = False, cudf: bool = False
    ) -> "pa.Table":
        """A row per rank of each attempt: its last step, collective, stamp and record, and whether it is a suspect.

        With `slow`, the name of a duration or a rate, a row instead for each rank whose median of it stands out.
        """
        from logsearch.reports.definitions import RANKS, STRAGGLERS

        if slow is not None:
            return frame_of(metrics.stragglers(self, slow, run, reveal), STRAGGLERS.columns, cudf)
        return self._table(RANKS, run, reveal, cudf)

    def nccl(self, *, run: Names = None, reveal: bool = False, cudf: bool = False) -> "pa.Table":
        """A row per NCCL communicator: the ranks that completed init, its transports and its rings."""
        from logsearch.reports.definitions import NCCL

        return self._table(NCCL, run, reveal, cudf)

    def stages(self, *, run: Names = None, reveal: bool = False, cudf: bool = False) -> "pa.Table":
        """A table of pipeline stages and MLPerf intervals.

        Columns: run, attempt, name, seconds, status (completed, failed or unfinished), file, line, end_line.
        """
        from logsearch.reports.definitions import STAGES

        return self._table(STAGES, run, reveal, cudf)

    def patterns(
        self,
        query: str | None = None,
        *,
        run: Names = None,
        max_ranks: int | None = None,
        limit: int | None = None,
        reveal: bool = False,
        cudf: bool = False,
        **filters: "Unpack[FilterOptions]",
    ) -> "pa.Table":
        """A row per shape of message among the records that match, the most frequent first.

        `max_ranks` keeps what no more than that many ranks said, and `limit` the first rows.
        """
        from logsearch.reports.patterns.report import COLUMNS

        return frame_of(
            reports.patterns(self, query, run, max_ranks, limit, reveal, **filters), COLUMNS, cudf
        )

    def show(self, run: Names = None, *, reveal: bool = False, cudf: bool = False) -> "pa.Table":
        """A row that sums up each run that `run` names: outcome, extent, metrics, spikes, stalls and warnings."""
        from logsearch.reports.definitions import SHOW

        return frame_of(reports.show(self, run, reveal), SHOW.columns, cudf)
