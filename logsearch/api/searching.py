"""The `Archive` methods that return log text, or count it."""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from logsearch.api.base import ArchiveBase, Names, as_list
from logsearch.api.frames import Table, as_frame
from logsearch.errors import LogsearchError
from logsearch.runs.finding import as_hits
from logsearch.runs.request import Request, count_fields
from logsearch.search.filters import FilterOptions, Filters
from logsearch.search.hits import Hit
from logsearch.search.names import select_file, select_runs
from logsearch.search.query import Mode, Query
from logsearch.search.reading import file_places, with_context


class SearchOptions(FilterOptions, total=False):
    run: Names
    exclude: Names
    """Queries whose matches are dropped (`--not`)."""
    fixed: bool
    regex: bool
    match_case: bool
    limit: int | None


def make_request(
    query: Names,
    *,
    run: Names = None,
    exclude: Names = None,
    fixed: bool = False,
    regex: bool = False,
    match_case: bool = False,
    limit: int | None = None,
    **filters: Unpack[FilterOptions],
) -> Request:
    if fixed and regex:
        raise LogsearchError("a query is a substring (-F) or a regular expression (-E), not both")
    if limit is not None and limit < 0:
        raise LogsearchError(f"the limit cannot be negative: {limit}")
    mode: Mode = "fixed" if fixed else "regex" if regex else "terms"
    return Request(
        Query(as_list(query), as_list(exclude), mode, match_case), as_list(run), Filters(**filters), limit
    )


def _started(steps: Iterator[Any]) -> Iterator[Any]:
    """Runs a generator up to its first, bare `yield`, so that a missing index or an unknown run raises now."""
    next(steps)
    return steps


def _table(rows: Iterable[dict[str, Any]], names: list[str], cudf: bool) -> Table:
    import pyarrow as pa

    from logsearch.runs.record_table import SCHEMA

    schema = pa.schema({name: pa.int64() if name == "count" else SCHEMA.field(name).type for name in names})
    return as_frame(pa.Table.from_pylist(list(rows), schema), cudf)


class Searching(ArchiveBase):
    def search(
        self,
        query: Names = None,
        *,
        before: int = 0,
        after: int = 0,
        fields: bool = True,
        **options: Unpack[SearchOptions],
    ) -> Iterator[Hit]:
        """Streams the records that match the query, or any of several, in run, file and line order.

        `before` and `after` add that many records of context. With `fields=False` a hit has only its run,
        file, line and text, which is quicker.
        """
        request = make_request(query, **options)
        if min(before, after) < 0:
            raise LogsearchError(f"the context cannot be negative: {min(before, after)}")

        def hits() -> Iterator[Any]:
            with self._snapshot() as snapshot:
                blocks = with_context(snapshot, request.blocks(snapshot), before, after)
                yield
                yield from as_hits(snapshot, blocks, fields)

        return _started(hits())

    def count(self, query: Names = None, **options: Unpack[SearchOptions]) -> int:
        """How many records `search` would find (`-c`)."""
        with self._snapshot() as snapshot:
            return make_request(query, **options).count(snapshot)

    def matching_runs(self, query: Names = None, **options: Unpack[SearchOptions]) -> list[str]:
        """The names of the runs that have a match (`-l`)."""
        with self._snapshot() as snapshot:
            return list(make_request(query, **options).matching_runs(snapshot))

    def count_by(
        self, fields: Names, query: Names = None, *, cudf: bool = False, **options: Unpack[SearchOptions]
    ) -> Table:
        """A table of these fields of `Hit`, and `count` (`--count-by`)."""
        names = count_fields(as_list(fields))
        with self._snapshot() as snapshot:
            return _table(make_request(query, **options).count_by(snapshot, names), [*names, "count"], cudf)

    def missing(
        self, field: str, query: Names = None, *, cudf: bool = False, **options: Unpack[SearchOptions]
    ) -> Table:
        """A table of `run` and each "rank" or "host" that printed no match (`--missing`)."""
        with self._snapshot() as snapshot:
            rows = list(make_request(query, **options).missing(snapshot, field))
        return _table(rows, ["run", field], cudf)

    def cat(self, file: str, *, run: Names = None, version: int | None = None) -> Iterator[bytes]:
        """Streams a file's original bytes. `file` is its path, or a unique tail of it.

        If the source was overwritten and indexed again, `version` counts its contents from 1; the default
        is the last.
        """

        def blocks() -> Iterator[Any]:
            with self._snapshot() as snapshot:
                versions = select_file(snapshot, file, select_runs(snapshot, as_list(run)) if run else None)
                if version is not None and not 1 <= version <= len(versions):
                    raise LogsearchError(
                        f"{versions[0].path} has no version {version}; its last is {len(versions)}"
                    )
                yield
                for place in file_places(snapshot, versions[(version or 0) - 1]):
                    yield place.segment.text(place.block)

        return _started(blocks())
