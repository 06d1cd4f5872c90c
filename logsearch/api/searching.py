"""The `Archive` methods that return log text, or count it."""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from logsearch.api.frames import Table, as_frame
from logsearch.finding.choices import PERIODS
from logsearch.queries.location import IndexLocation, Names, as_list
from logsearch.queries.search import SearchOptions, make_request
from logsearch.search.hits import Hit
from logsearch.search.names import select_versions


def _started(steps: Iterator[Any]) -> Iterator[Any]:
    """Runs a generator up to its first, bare `yield`, so that a missing index or an unknown run raises now."""
    next(steps)
    return steps


def _table(rows: Iterable[dict[str, Any]], names: list[str], cudf: bool) -> Table:
    import pyarrow as pa

    from logsearch.finding.record_table import SCHEMA

    like = {"count": "line", **dict.fromkeys(PERIODS, "time")}
    schema = pa.schema({name: SCHEMA.field(like.get(name, name)).type for name in names})
    return as_frame(pa.Table.from_pylist(list(rows), schema), cudf)


class Searching(IndexLocation):
    def search(
        self,
        query: Names = None,
        *,
        before: int = 0,
        after: int = 0,
        fields: bool = True,
        sort: str | None = None,
        reverse: bool = False,
        only_matching: bool = False,
        **options: Unpack[SearchOptions],
    ) -> Iterator[Hit]:
        """Streams the records that match the query, or any of several, in run, file and line order.

        `before` and `after` add that many records of context. With `fields=False` a hit has only its run,
        file, line and text, which is quicker. `sort="time"` merges all files into one timeline, and `reverse`
        gives that from its end. With `only_matching` there is a hit for each match, whose text is just that.
        """
        from logsearch.finding.layout import Layout, laid_out
        from logsearch.finding.matches import as_hits

        request = make_request(query, **options)
        layout = Layout(before, after, sort, reverse, only_matching).checked(options.get("invert", False))

        def hits() -> Iterator[Any]:
            with self.reader() as reader:
                found = laid_out(reader, request, layout, lambda found: as_hits(reader, [found], fields))
                yield
                yield from found

        return _started(hits())

    def count(self, query: Names = None, **options: Unpack[SearchOptions]) -> int:
        """How many records `search` would find (`-c`)."""
        with self.reader() as reader:
            return make_request(query, **options).count(reader)

    def matching_runs(self, query: Names = None, **options: Unpack[SearchOptions]) -> list[str]:
        """The names of the runs that have a match (`-l`)."""
        with self.reader() as reader:
            return list(make_request(query, **options).matching_runs(reader))

    def count_by(
        self, fields: Names, query: Names = None, *, cudf: bool = False, **options: Unpack[SearchOptions]
    ) -> Table:
        """A table of these fields of `Hit`, or of the "minute", "hour" or "day", and `count` (`--count-by`)."""
        from logsearch.finding.request import count_fields

        names = count_fields(as_list(fields))
        with self.reader() as reader:
            return _table(make_request(query, **options).count_by(reader, names), [*names, "count"], cudf)

    def missing(
        self, field: str, query: Names = None, *, cudf: bool = False, **options: Unpack[SearchOptions]
    ) -> Table:
        """A table of `run` and each "rank" or "host" that printed no match (`--missing`)."""
        with self.reader() as reader:
            rows = list(make_request(query, **options).missing(reader, field))
        return _table(rows, ["run", field], cudf)

    def cat(self, file: str, *, run: Names = None, version: int | None = None) -> Iterator[bytes]:
        """Streams a file's original bytes. `file` is its path, or a unique tail of it.

        If the source was overwritten and indexed again, `version` counts its contents from 1; the default
        is the last.
        """

        from logsearch.store.versions import text_of

        def blocks() -> Iterator[Any]:
            with self.reader() as reader:
                versions = select_versions(reader, file, as_list(run), version)
                yield
                yield from text_of(reader, versions[-1].id)

        return _started(blocks())
