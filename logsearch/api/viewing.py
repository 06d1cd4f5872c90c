"""The `Archive` methods that read logs by place."""

from collections.abc import Iterable, Iterator
from functools import partial

from logsearch.api.base import ArchiveBase, Names, as_list
from logsearch.api.frames import Table, as_frame
from logsearch.errors import LogsearchError
from logsearch.runs.rows import Columns, Row, schema_of, spelled
from logsearch.search.filters import Filters, Numbers
from logsearch.search.names import select_runs, select_versions, split_place

CONTEXT = 10


def _table(rows: Iterable[Row], more: Columns, cudf: bool) -> Table:
    """A hit's fields and some more."""
    import pyarrow as pa

    from logsearch.runs.record_table import SCHEMA

    rows = [{**row, "file": spelled(row["file"])} for row in rows]
    return as_frame(pa.Table.from_pylist(rows, pa.schema([*SCHEMA, *schema_of(more)])), cudf)


class Viewing(ArchiveBase):
    def _view_rows(
        self,
        place: str,
        before: int,
        after: int,
        rank: Numbers,
        run: Names,
        version: int | None,
        fields: bool,
    ) -> list[Row]:
        from logsearch.reports.viewing import view

        if min(before, after) < 0:
            raise LogsearchError(f"the context cannot be negative: {min(before, after)}")
        name, line = split_place(place)
        with self._snapshot() as snapshot:
            versions = select_versions(snapshot, name, as_list(run), version)
            if not (having := [file for file in versions if 1 <= line <= file.lines]):
                raise LogsearchError(f"{versions[-1].path} has no line {line}; it has {versions[-1].lines:,}")
            return view(snapshot, having[-1], line, before, after, Filters(rank=rank), fields)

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
        cudf: bool = False,
    ) -> Table:
        """The records around `FILE:LINE`: a hit's fields, and the count of a bar's `redraws` that each stands for.

        Of a file that was overwritten, the default `version` is the last that has the line.
        """
        before, after = (context if each is None else each for each in (before, after))
        rows = self._view_rows(place, before, after, rank, run, version, True)
        return _table(rows, {"context": bool, "redraws": int}, cudf)

    def _tail_rows(self, run: Names, n: int | None, per_rank: bool, fields: bool) -> Iterator[Row]:
        from logsearch.reports.tails import of_files, of_ranks

        if n is not None and n < 0:
            raise LogsearchError(f"the number of records cannot be negative: {n}")
        read, usual = (partial(of_ranks), 1) if per_rank else (partial(of_files, fields=fields), 10)
        with self._snapshot() as snapshot:
            for each in select_runs(snapshot, as_list(run)):
                yield from read(snapshot, each, usual if n is None else n)

    def tail(
        self, *, run: Names = None, n: int | None = None, per_rank: bool = False, cudf: bool = False
    ) -> Table:
        """The last `n` records of each file, 10 by default; or of each rank, 1 by default, with their `pattern`."""
        return _table(self._tail_rows(run, n, per_rank, True), {"pattern": str} if per_rank else {}, cudf)
