"""The options of a search, as a `Request`."""

from typing import TYPE_CHECKING, Unpack

from logsearch.errors import LogsearchError
from logsearch.queries.location import Names, as_list
from logsearch.search.filters import FilterOptions, Filters

if TYPE_CHECKING:
    from logsearch.finding.request import Request


class SearchOptions(FilterOptions, total=False):
    run: Names
    exclude: Names
    """Queries whose matches are dropped (`--not`)."""
    fixed: bool
    regex: bool
    operators: bool
    """The queries have `OR`, `AND`, `NOT`, parentheses and phrases (`-Q`)."""
    match_case: bool
    invert: bool
    """The records that do not match (`-v`)."""
    limit: int | None


def make_request(
    query: Names,
    *,
    run: Names = None,
    exclude: Names = None,
    fixed: bool = False,
    regex: bool = False,
    operators: bool = False,
    match_case: bool = False,
    invert: bool = False,
    limit: int | None = None,
    **filters: Unpack[FilterOptions],
) -> "Request":
    from logsearch.finding.request import Request
    from logsearch.search.query import Mode, Query

    if fixed and regex:
        raise LogsearchError("a query is a substring (-F) or a regular expression (-E), not both")
    if operators and (fixed or regex):
        raise LogsearchError("a query with operators (-Q) is made of terms, and takes neither -F nor -E")
    if limit is not None and limit < 0:
        raise LogsearchError(f"the limit cannot be negative: {limit}")
    mode: Mode = "fixed" if fixed else "regex" if regex else "operators" if operators else "terms"
    wanted, unwanted = (
        ([], as_list(query) + as_list(exclude)) if invert else (as_list(query), as_list(exclude))
    )
    return Request(Query(wanted, unwanted, mode, match_case), as_list(run), Filters(**filters), limit)
