"""Runs a search and prints its answer in the form asked for. It does without click."""

import sys
from itertools import pairwise
from typing import Any

from logsearch.api import Archive
from logsearch.api.searching import make_request
from logsearch.cli.commands import COMMANDS
from logsearch.cli.flags import TAKE_VALUES
from logsearch.cli.hits import print_grouped, print_plain
from logsearch.cli.output import harmless, note, print_rows, write
from logsearch.runs.finding import as_hits, matches
from logsearch.runs.request import count_fields
from logsearch.search.hits import Hit
from logsearch.search.reading import with_context
from logsearch.store.catalog import Snapshot
from logsearch.store.word_index import ANYTHING

_HINT_STRETCHES, _HINT_SEGMENTS = 32, 64  # how much a hint may read


class Misuse(Exception):
    """Flags that make no sense together. Nothing has been printed."""


def _retyped(typed: str, loose: str) -> str:
    """This command with another query. A flag's value may be the same text, and stays."""
    import shlex

    flags = TAKE_VALUES - {"-e"}
    changes = dict(zip([typed, *typed.split()], [loose, *loose.split()], strict=True))
    arguments = [word if flag in flags else changes.get(word, word) for flag, word in pairwise(sys.argv)]
    return shlex.join(["logsearch", *(arguments if arguments != sys.argv[1:] else [loose])])


def _command_hint(typed: str) -> None:
    """Anything but a command in the first place is a query, so a mistyped or misplaced one just finds nothing."""
    from difflib import get_close_matches

    first = "".join(typed.split()[:1])
    bare = first in sys.argv and "search" not in sys.argv
    if bare and (meant := get_close_matches(first, COMMANDS, 1, 0.8)):
        note(f"No record matches {typed!r}. If you meant the command, start with `logsearch {meant[0]}`")


def _hint(snapshot: Snapshot, typed: str, options: dict[str, Any]) -> None:
    """Says so if the terms occur inside longer words. Where finding out is slow, it only says how to."""
    loose = " ".join(f"{'*' * term[0].isalnum()}{term}{'*' * term[-1].isalnum()}" for term in typed.split())
    request = make_request(loose, **options)
    if loose.split() == typed.split() or request.query.need == ANYTHING:
        return
    runs = request.selected(snapshot)
    if runs is None and len(snapshot.segment_names()) > _HINT_SEGMENTS:
        note(f"No whole-word match. To look inside longer words too: {_retyped(typed, loose)}")
    elif next(matches(snapshot, request.query, runs, request.filters, most=_HINT_STRETCHES), None):
        note(f"No whole-word match, but it occurs inside longer words. Try: {_retyped(typed, loose)}")


def find(
    archive: Archive,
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
    **options: Any,
) -> bool:
    """Takes what the flags give, and returns whether anything was found. `options` are those of `make_request`."""
    queries = [*([" ".join(words)] if words else []), *others]
    request = make_request(queries, **options)
    if not any(queries) and not (request.filters or request.runs or options["exclude"] or count or count_by):
        raise Misuse("give a query or a filter; `logsearch '*'` prints every record")
    if sum(map(bool, (count, list_runs, count_by, missing))) > 1:
        raise Misuse("-c, -l, --count-by and --missing exclude one another")
    before, after = ((context or 0) if each is None else each for each in (before, after))
    found: int
    with archive._snapshot() as snapshot:
        if count:
            found = request.count(snapshot)
            write(f"{found}\n")
        elif list_runs and output_format:
            found = print_rows(
                ({"run": name} for name in request.matching_runs(snapshot)), ["run"], output_format
            )
        elif list_runs:
            found = len([write(harmless(name) + "\n") for name in request.matching_runs(snapshot)])  # type: ignore[func-returns-value]
        elif count_by is not None:
            fields = count_fields(count_by)
            found = print_rows(request.count_by(snapshot, fields), [*fields, "count"], output_format)
        elif missing:
            return print_rows(request.missing(snapshot, missing), ["run", missing], output_format) > 0
        else:
            blocks = with_context(snapshot, request.blocks(snapshot), before, after)
            if output_format:
                columns = Hit._fields if before or after else Hit._fields[:-1]
                found = print_rows(map(Hit._asdict, as_hits(snapshot, blocks, True)), columns, output_format)
            else:
                found = print_grouped(blocks, request.query) if sys.stdout.isatty() else print_plain(blocks)
        if (
            not found
            and len(queries) == 1
            and request.limit != 0
            and not (options["fixed"] or options["regex"])
        ):
            sys.stdout.flush()
            _hint(snapshot, queries[0], options)
            _command_hint(queries[0])
    return found > 0
