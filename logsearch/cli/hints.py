"""Words the hints about a search that found nothing, with the command to try instead."""

import os
import shlex
import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from logsearch.cli.commands import COMMANDS
from logsearch.cli.flags import TAKE_VALUES
from logsearch.queries import hints as reasons
from logsearch.queries.location import IndexLocation
from logsearch.runs.reader import IndexReader

_FLAGS = {None: (), "operators": ("-Q",), "regex": ("-E",)}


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


def _command(typed: str) -> Iterator[str]:
    """Anything but a command in the first place is a query, so a mistyped or misplaced one just finds nothing."""
    from difflib import get_close_matches

    first = "".join(typed.split()[:1])
    bare = first in sys.argv and not COMMANDS.keys() & set(sys.argv) - {first}
    if bare and (meant := get_close_matches(first, COMMANDS, 1, 0.8)):
        yield f"No record matches {typed!r}. If you meant the command, start with `logsearch {meant[0]}`"


def hints(
    archive: IndexLocation, reader: IndexReader, queries: list[str], options: dict[str, Any]
) -> Iterator[str]:
    """`options` are those of `make_request`."""
    for text, retry in reasons.hints(archive, reader, queries, options, os.path.exists):
        yield f"{text} {_retyped(retry.typed, retry.query, *_FLAGS[retry.switch])}" if retry else text
    if len(queries) == 1 and not any(map(options.get, ("invert", "fixed", "regex", "operators"))):
        yield from _command(queries[0])
