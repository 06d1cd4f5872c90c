"""Runs a search and prints its answer in the form asked for. It does without click."""

import sys
from functools import partial
from io import BytesIO
from typing import Any

from logsearch.cli.hits import PlainLines, print_grouped, print_pieces, timeline_lines
from logsearch.cli.output import harmless, note, print_rows, write
from logsearch.finding.choices import PERIODS
from logsearch.finding.layout import Layout, blocks_of, laid_out
from logsearch.finding.matches import as_rows
from logsearch.finding.request import Request, count_fields
from logsearch.queries.location import IndexLocation
from logsearch.queries.search import make_request
from logsearch.runs.reader import IndexReader
from logsearch.search.hits import Hit
from logsearch.search.text import Found


class Misuse(Exception):
    """Flags that make no sense together. Nothing has been printed."""


def _print_hits(reader: IndexReader, request: Request, layout: Layout, output_format: str | None) -> int:
    if output_format:
        columns = Hit._fields if layout.before or layout.after else Hit._fields[:-1]
        rows = laid_out(reader, request, layout, partial(as_rows, reader, columns))
        return print_rows(rows, columns, output_format)
    terminal, plain = sys.stdout.isatty(), PlainLines()
    if not layout.by_time:
        blocks = blocks_of(reader, request, layout)
        return print_grouped(reader, blocks, request.query) if terminal else print_pieces(map(plain, blocks))

    def lines_of(found: Found) -> list[bytes]:
        return timeline_lines(reader, found, request.query) if terminal else BytesIO(plain(found)).readlines()

    return print_pieces(laid_out(reader, request, layout, lines_of))


def _print_counts(rows: list[dict[str, Any]], fields: list[str], output_format: str | None) -> int:
    if output_format or not sys.stdout.isatty() or not PERIODS.keys() & fields:
        return print_rows(rows, [*fields, "count"], output_format)
    from logsearch.cli.histogram import print_histogram

    print_histogram(rows, fields)
    return len(rows)


def find(
    archive: IndexLocation,
    *,
    words: tuple[str, ...],
    others: tuple[str, ...],
    count: bool,
    list_runs: bool,
    count_by: str | None,
    missing: str | None,
    before: int | None,
    after: int | None,
    context: int | None,
    output_format: str | None,
    unused: bool,
    sort: str | None,
    reverse: bool,
    only_matching: bool,
    **options: Any,
) -> bool:
    """Takes what the flags give, and returns whether anything was found. `options` are those of `make_request`."""
    queries = [*([" ".join(words)] if words else []), *others]
    request = make_request(queries, **options)
    if not any(queries) and not (request.filters or request.runs or options["exclude"] or count or count_by):
        raise Misuse("give a query or a filter; `logsearch '*'` prints every record")
    if only_matching and not any(queries):
        raise Misuse("-o prints the parts that match a query; give one")
    if sum(map(bool, (count, list_runs, count_by, missing))) > 1:
        raise Misuse("-c, -l, --count-by and --missing exclude one another")
    before, after = ((context or 0) if each is None else each for each in (before, after))
    layout = Layout(before, after, sort, reverse, only_matching).checked(options["invert"])
    found: int
    with archive.reader() as reader:
        if count:
            found = request.count(reader)
            write(f"{found}\n")
        elif list_runs and output_format:
            found = print_rows(
                ({"run": name} for name in request.matching_runs(reader)), ["run"], output_format
            )
        elif list_runs:
            found = len([write(harmless(name) + "\n") for name in request.matching_runs(reader)])  # type: ignore[func-returns-value]
        elif count_by is not None:
            fields = count_fields(count_by)
            found = _print_counts(request.count_by(reader, fields), fields, output_format)
        elif missing:
            return print_rows(request.missing(reader, missing), ["run", missing], output_format) > 0
        else:
            found = _print_hits(reader, request, layout, output_format)
        if not found and request.limit != 0:
            from logsearch.cli.hints import hints

            sys.stdout.flush()
            for hint in hints(archive, reader, queries, options):
                note(hint)
    return found > 0
