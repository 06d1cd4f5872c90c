"""Says why a search found nothing, where that can be known."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from typing import Any, Literal, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.finding.matches import filtered, matches
from logsearch.finding.request import Request
from logsearch.lazy_regex import lazy_regex
from logsearch.queries.location import IndexLocation
from logsearch.queries.search import make_request
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.store.needs import ANYTHING

_STRETCHES, _SEGMENTS = 32, 64  # how much a hint may read
_TRIES = 6  # of one kind of hint
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_REGEX_MARK = lazy_regex(r"\.[*+]|\\[dswb]|\[[^]]*-[^]]*\][*+]|^\^|\w\$$")


class Retry(NamedTuple):
    """A search that may do better: with `query` in place of the one `typed`, and perhaps one more option."""

    typed: str
    query: str
    switch: Literal["operators", "regex"] | None = None


class Hint(NamedTuple):
    """With a `retry`, the text ends where that is to be named."""

    text: str
    retry: Retry | None = None


def _finds(reader: IndexReader, request: Request) -> bool:
    return any(matches(reader, request.query, request.selected(reader), request.filters, most=_STRETCHES))


def _inside_words(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[Hint]:
    """Where finding out is slow, it only says how to."""
    loose = " ".join(f"{'*' * term[0].isalnum()}{term}{'*' * term[-1].isalnum()}" for term in typed.split())
    request = make_request(loose, **options)
    if loose.split() == typed.split() or request.query.need == ANYTHING:
        return
    if not request.runs and len(reader.segment_names()) > _SEGMENTS:
        yield Hint("No whole-word match. To look inside longer words too:", Retry(typed, loose))
    elif _finds(reader, request):
        yield Hint("No whole-word match, but it occurs inside longer words. Try:", Retry(typed, loose))


def _quotes(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[Hint]:
    bare = " ".join(term.strip(_QUOTES) for term in typed.split(" "))
    with suppress(LogsearchError):
        if bare != typed and bare.strip() and _finds(reader, make_request(bare, **options)):
            yield Hint("Quotes in a query are text, and the records lack them. Try:", Retry(typed, bare))


def _meant(typed: str, operators: bool) -> Iterator[tuple[str, Literal["operators", "regex"], str]]:
    """What in a query looks like an expression, the option that would make it one, and the query for that option."""
    if not operators and re.search(
        r"[\s)](?:OR|AND)[\s(]" if typed.isupper() else r"\b(?:OR|AND|NOT)[\s(]", typed
    ):
        yield "OR, AND and NOT are", "operators", typed
    if not operators and _REGEX_MARK.search(typed):
        yield "a regular expression is", "regex", typed.replace("\\|", "|")
    sides = re.split(r"\s*\\?\|\|?\s*|\s+or\s+", typed)
    if sides[1:] and all(sides) and not re.search(r"[:=] ", typed):  # and so no pasted row of metrics
        yield "| is" if "|" in typed else "or is", "operators", " OR ".join(sides)


def _expression(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[Hint]:
    """Names the search that would find something, or that may, where finding out is slow."""
    for what, switch, other in _meant(typed, options["operators"]):
        changed: dict[str, Any] = {**options, switch: True}
        with suppress(LogsearchError):
            request = make_request(other, **changed)
            scan = Scan(reader, request.query, request.filters, most=_STRETCHES)
            if any(scan.found(request.selected(reader), (), True)) or scan.gave_up:
                retry = Retry(typed, other, None if options["operators"] else switch)
                yield Hint(f"In this query, {what} just text. Try:", retry)
                return


def _is_path(reader: IndexReader, term: str, alone: bool, exists: Callable[[str], bool]) -> bool:
    pathlike = "/" in term or "." in term
    return (exists(term) and (pathlike or not alone)) or (pathlike and reader.has_path_ending(term))


def _names(
    reader: IndexReader, typed: str, options: dict[str, Any], exists: Callable[[str], bool]
) -> Iterator[str]:
    """grep takes its files after the query. Here they are more terms."""
    terms = typed.split()
    for term in dict.fromkeys(terms[-3:]):
        rest, text = (
            " ".join(each for each in terms if each != term),
            f"{term!r} is searched for as text. It is also",
        )
        if reader.runs_named(term):
            yield f"{text} a run: for that, use --run {shlex.quote(term)}"
        elif _is_path(reader, term, not rest, exists):
            yield f"{text} a path: to search what is indexed there, use --file {shlex.quote(term)}"
        elif rest and len(term) > 3 and not options["regex"] and reader.runs_named(term, partly=True):
            if _finds(reader, make_request(rest, **{**options, "run": term})):
                yield f"{text} part of a run's name: for that, use --run {shlex.quote(term)}"


def _lacking_fields(reader: IndexReader, request: Request) -> Iterator[str]:
    """Counts the records that no filter drops for a value that they have: first those that lack just one field."""
    runs, filters, found = request.selected(reader), request.filters, False
    for size in 1, 2, 3:
        for fields in islice(
            combinations([each for each in filters.fields if each != "near_time"], size),
            0 if found else _TRIES,
        ):
            scan = Scan(reader, request.query, lacking := filters.lacking(fields), most=_STRETCHES)
            if count := sum(map(len, filtered(reader, scan.found(runs, (), False), lacking))):
                found, flags = True, " and ".join(f"--{field}" for field in fields)
                records = f"{'At least ' * scan.gave_up}{count:,} matching record{'s were' if count > 1 else ' was'}"
                yield f"{records} dropped by {flags} for having no {' or '.join(fields)}"


def _files(reader: IndexReader, filters: Filters) -> Iterator[str]:
    if filters.files and not any(filters.admits_file(file.path) for file in reader.files()):
        yield "No indexed file's path matches --file"


def _metrics(index: IndexLocation, reader: IndexReader, request: Request) -> Iterator[str]:
    """A name whose words some record holds is taken to be spelled right, since asking the runs is slow."""
    for name in dict.fromkeys(test.name for test in request.filters.tests):
        scan = Scan(reader, Query([re.sub(r"[^\w*]|_", " ", name)]), None, "counts", _STRETCHES)
        if not any(scan.counts(request.selected(reader))):
            from logsearch.queries.suggestions import no_such_metric

            yield from no_such_metric(index, [name], request.runs)


def hints(
    index: IndexLocation,
    reader: IndexReader,
    queries: list[str],
    options: dict[str, Any],
    exists: Callable[[str], bool] = lambda _: False,
) -> Iterator[Hint]:
    """`options` are those of `make_request`. `exists` tells whether a term is a path on the asker's machine."""
    options = {"invert": False, "fixed": False, "regex": False, "operators": False, **options}
    request = make_request(queries, **options)
    for typed in [] if options["invert"] else queries[:_TRIES]:
        if not (options["fixed"] or options["regex"]):
            yield from _expression(reader, typed, options)
        if options["operators"]:
            continue
        yield from _quotes(reader, typed, options)
        yield from map(Hint, _names(reader, typed, options, exists))
        if len(queries) == 1 and not (options["fixed"] or options["regex"]):
            yield from _inside_words(reader, typed, options)
    yield from map(Hint, _files(reader, request.filters))
    yield from map(Hint, _lacking_fields(reader, request))
    yield from map(Hint, _metrics(index, reader, request))
