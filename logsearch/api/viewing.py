"""The `Archive` methods that read logs by place."""

from collections.abc import Iterable

from logsearch.api.frames import Table, as_frame
from logsearch.finding.choices import CONTEXT
from logsearch.queries import reports
from logsearch.queries.location import IndexLocation, Names
from logsearch.search.filters import Numbers
from logsearch.tables.rows import Columns, Row, schema_of, spelled


def _table(rows: Iterable[Row], more: Columns, cudf: bool) -> Table:
    """A hit's fields and some more."""
    import pyarrow as pa

    from logsearch.finding.record_table import SCHEMA

    rows = [{**row, "file": spelled(row["file"])} for row in rows]
    return as_frame(pa.Table.from_pylist(rows, pa.schema([*SCHEMA, *schema_of(more)])), cudf)


class Viewing(IndexLocation):
    def view(
        self,
        place: str,
        *,
        context: int = CONTEXT,
        before: int | None = None,
        after: int | None = None,
        rank: Numbers = None,
        run: Names = None,
        version: int | None = None,
        attempt: int | None = None,
        unfold: bool = False,
        cudf: bool = False,
    ) -> Table:
        """The records around `FILE:LINE`: a hit's fields, and the count of a bar's `redraws` that each stands for.

        With `unfold` each redraw has its own row. Of a file that was overwritten, give a hit's `version`, or the
        `attempt` of a report's row. The default is the last version that has the line.
        """
        from logsearch.queries import log

        before, after = (context if each is None else each for each in (before, after))
        _, found = log.view(self, place, before, after, rank, run, version, attempt, unfold, True)
        return _table(found.rows, {"context": bool, "redraws": int}, cudf)

    def tail(
        self,
        *,
        run: Names = None,
        n: int | None = None,
        per_rank: bool = False,
        reveal: bool = False,
        cudf: bool = False,
    ) -> Table:
        """The last `n` records of each file, 10 by default; or of each rank, 1 by default, with their `pattern`."""
        return _table(
            reports.tail(self, run, n, per_rank, True, reveal), {"pattern": str} if per_rank else {}, cudf
        )
