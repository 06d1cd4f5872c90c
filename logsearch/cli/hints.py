"""Says why a search found nothing, where that can be known."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import combinations, islice, pairwise
from typing import Any

from logsearch.api import Archive
from logsearch.cli.commands import COMMANDS
from logsearch.cli.flags import TAKE_VALUES
from logsearch.errors import LogsearchError
from logsearch.finding.matches import filtered, matches
from logsearch.finding.request import Request
from logsearch.queries.search import make_request
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.store.needs import ANYTHING

_STRETCHES, _SEGMENTS = 32, 64  # how much a hint may read
_TRIES = 6  # of one kind of hint
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_REGEX_MARK = re.compile(r"\.[*+]|\\[dswb]|\[[^]]*-[^]]*\][*+]|^\^|\w\$$")


def _retyped(typed: str, other: str, *flags: str) -> str:
    """This command with another query, and more flags. A flag's value may be the same text, and stays."""
    words, arguments, placed = typed.split(), list[str](), False
    for flag, argument in pairwise(sys.argv):
        own = argument.split()
        if argument == f"-e{typed}":
            arguments += "-e", other
        elif flag in TAKE_VALUES - {"-e"} or not own or own != words[: len(own)]:
            arguments.append(argument)
        else:  # the query may be spread over several arguments
            arguments += [other] * (not placed)
            words, placed = words[len(own) :], True
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return shlex.join(["logsearch", *arguments[:end], *flags, *arguments[end:]])


def _finds(reader: IndexReader, request: Request) -> bool:
    return any(matches(reader, request.query, request.selected(reader), request.filters, most=_STRETCHES))


def _command(typed: str) -> Iterator[str]:
    """Anything but a command in the first place is a query, so a mistyped or misplaced one just finds nothing."""
    first = "".join(typed.split()[:1])
    bare = first in sys.argv and not COMMANDS.keys() & set(sys.argv) - {first}
    if bare and (meant := get_close_matches(first, COMMANDS, 1, 0.8)):
        yield f"No record matches {typed!r}. If you meant the command, start with `logsearch {meant[0]}`"


def _inside_words(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[str]:
    """Where finding out is slow, it only says how to."""
    loose = " ".join(f"{'*' * term[0].isalnum()}{term}{'*' * term[-1].isalnum()}" for term in typed.split())
    request = make_request(loose, **options)
    if loose.split() == typed.split() or request.query.need == ANYTHING:
        return
    if not request.runs and len(reader.segment_names()) > _SEGMENTS:
        yield f"No whole-word match. To look inside longer words too: {_retyped(typed, loose)}"
    elif _finds(reader, request):
        yield f"No whole-word match, but it occurs inside longer words. Try: {_retyped(typed, loose)}"


def _quotes(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[str]:
    bare = " ".join(term.strip(_QUOTES) for term in typed.split(" "))
    with suppress(LogsearchError):
        if bare != typed and bare.strip() and _finds(reader, make_request(bare, **options)):
            yield f"Quotes in a query are text, and the records lack them. Try: {_retyped(typed, bare)}"


def _meant(typed: str, operators: bool) -> Iterator[tuple[str, str, str]]:
    """What in a query looks like an expression, the flag that would make it one, and the query for that flag."""
    if not operators and re.search(
        r"[\s)](?:OR|AND)[\s(]" if typed.isupper() else r"\b(?:OR|AND|NOT)[\s(]", typed
    ):
        yield "OR, AND and NOT are", "-Q", typed
    if not operators and _REGEX_MARK.search(typed):
        yield "a regular expression is", "-E", typed.replace("\\|", "|")
    sides = re.split(r"\s*\\?\|\|?\s*|\s+or\s+", typed)
    if sides[1:] and all(sides) and not re.search(r"[:=] ", typed):  # and so no pasted row of metrics
        yield "| is" if "|" in typed else "or is", "-Q", " OR ".join(sides)


def _expression(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[str]:
    """Names the command that would find something, or that may, where finding out is slow."""
    for what, flag, other in _meant(typed, options["operators"]):
        changed: dict[str, Any] = {**options, "operators" if flag == "-Q" else "regex": True}
        with suppress(LogsearchError):
            request = make_request(other, **changed)
            scan = Scan(reader, request.query, request.filters, most=_STRETCHES)
            if any(scan.found(request.selected(reader), (), True)) or scan.gave_up:
                command = _retyped(typed, other, *[flag] * (not options["operators"]))
                yield f"In this query, {what} just text. Try: {command}"
                return


def _is_path(reader: IndexReader, term: str, alone: bool) -> bool:
    pathlike = "/" in term or "." in term
    return (os.path.exists(term) and (pathlike or not alone)) or (pathlike and reader.has_path_ending(term))


def _names(reader: IndexReader, typed: str, options: dict[str, Any]) -> Iterator[str]:
    """grep takes its files after the query. Here they are more terms."""
    terms = typed.split()
    for term in dict.fromkeys(terms[-3:]):
        rest, text = (
            " ".join(each for each in terms if each != term),
            f"{term!r} is searched for as text. It is also",
        )
        if reader.runs_named(term):
            yield f"{text} a run: for that, use --run {shlex.quote(term)}"
        elif _is_path(reader, term, not rest):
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


def _metrics(archive: Archive, reader: IndexReader, request: Request) -> Iterator[str]:
    """A name whose words some record holds is taken to be spelled right, since asking the runs is slow."""
    for name in dict.fromkeys(test.name for test in request.filters.tests):
        anywhere = request._replace(query=Query([re.sub(r"[^\w*]|_", " ", name)]), filters=Filters())
        if not _finds(reader, anywhere):
            from logsearch.cli.suggesting import no_such_metric

            yield from no_such_metric(archive, [name], request.runs)


def hints(
    archive: Archive, reader: IndexReader, queries: list[str], options: dict[str, Any]
) -> Iterator[str]:
    """`options` are those of `make_request`."""
    options = {"invert": False, "fixed": False, "regex": False, "operators": False, **options}
    request = make_request(queries, **options)
    for typed in [] if options["invert"] else queries[:_TRIES]:
        if not (options["fixed"] or options["regex"]):
            yield from _expression(reader, typed, options)
        if options["operators"]:
            continue
        yield from _quotes(reader, typed, options)
        yield from _names(reader, typed, options)
        if len(queries) == 1 and not (options["fixed"] or options["regex"]):
            yield from _inside_words(reader, typed, options)
            yield from _command(typed)
    yield from _files(reader, request.filters)
    yield from _lacking_fields(reader, request)
    yield from _metrics(archive, reader, request)
