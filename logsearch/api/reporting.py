"""The `Archive` methods that diagnose runs. Each returns a `pyarrow.Table`, or with `cudf` a cuDF DataFrame."""

import os
from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal, Unpack

from logsearch.api.base import ArchiveBase, Names, chosen_runs
from logsearch.api.frames import frame_of
from logsearch.errors import LogsearchError

if TYPE_CHECKING:
    import pyarrow as pa

    from logsearch.reports.kept import Report
    from logsearch.runs.rows import Columns, Row
    from logsearch.search.filters import FilterOptions

Path = str | os.PathLike[str]
Time = str | date | None


class Reporting(ArchiveBase):
    # The methods named `_*rows` give plain rows, which the command line prints without loading Arrow.

    def _rows(self, report: "Report", run: Names) -> Iterator["Row"]:
        with self._snapshot() as snapshot:
            yield from report.rows(snapshot, chosen_runs(snapshot, run))

    def _table(self, report: "Report", run: Names, cudf: bool) -> "pa.Table":
        return frame_of(self._rows(report, run), report.columns, cudf)

    def _why_rows(
        self,
        run: Names,
        failed: bool,
        by: str | None,
        since: Time,
        until: Time,
        signatures: Path | Sequence[Path],
    ) -> tuple[list["Row"], "Columns"]:
        from logsearch.reports.kept import WHY, verdicts
        from logsearch.reports.why.summary import COLUMNS, endings, failures, failures_by
        from logsearch.search.filters import Filters

        given = [signatures] if isinstance(signatures, str | os.PathLike) else signatures
        paths, times = [os.fspath(path) for path in given], Filters(since=since, until=until)
        with self._snapshot() as snapshot:
            runs = chosen_runs(snapshot, run)
            if by:
                return failures_by(endings(snapshot, runs, times, paths), by), COLUMNS[by]
            rows = verdicts(snapshot, runs, paths, times)
            return failures(rows) if failed else list(rows), WHY.columns

    def why(
        self,
        *,
        run: Names = None,
        failed: bool = False,
        by: Literal["cause", "host", "message"] | None = None,
        since: Time = None,
        until: Time = None,
        signatures: Path | Sequence[Path] = (),
        cudf: bool = False,
    ) -> "pa.Table":
        """A row per attempt, with its outcome and its first cause.

        `failed` keeps only the failures, and `by` counts them by cause, by host or by message instead.
        `since` and `until` keep the attempts that ended then.
        `signatures` are TOML files of further messages, which go before the built-in ones.
        """
        return frame_of(*self._why_rows(run, failed, by, since, until, signatures), cudf)

    def ranks(self, *, run: Names = None, cudf: bool = False) -> "pa.Table":
        """A row per rank of each attempt: its last step, collective, stamp and record, and whether it is a suspect."""
        from logsearch.reports.kept import RANKS

        return self._table(RANKS, run, cudf)

    def nccl(self, *, run: Names = None, cudf: bool = False) -> "pa.Table":
        """A row per NCCL communicator: the ranks that completed init, its transports and its rings."""
        from logsearch.reports.kept import NCCL

        return self._table(NCCL, run, cudf)

    def stages(self, *, run: Names = None, cudf: bool = False) -> "pa.Table":
        """A table of pipeline stages and MLPerf intervals.

        Columns: run, attempt, name, seconds, status (completed, failed or unfinished), file, line, end_line.
        """
        from logsearch.reports.kept import STAGES

        return self._table(STAGES, run, cudf)

    def _pattern_rows(
        self,
        query: str | None,
        run: Names,
        max_ranks: int | None,
        limit: int | None,
        **filters: "Unpack[FilterOptions]",
    ) -> list["Row"]:
        from logsearch.reports.patterns.report import patterns
        from logsearch.search.filters import Filters

        if limit is not None and limit < 0:
            raise LogsearchError(f"the limit cannot be negative: {limit}")
        with self._snapshot() as snapshot:
            return patterns(snapshot, chosen_runs(snapshot, run), query, Filters(**filters), max_ranks)[
                :limit
            ]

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
        from logsearch.reports.patterns.report import COLUMNS

        return frame_of(self._pattern_rows(query, run, max_ranks, limit, **filters), COLUMNS, cudf)

    def show(self, run: Names = None, *, cudf: bool = False) -> "pa.Table":
        """A row that sums up each run that `run` names: outcome, extent, metrics, spikes, stalls and warnings."""
        from logsearch.reports.kept import SHOW

        return self._table(SHOW, run, cudf)
