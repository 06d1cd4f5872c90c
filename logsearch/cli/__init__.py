"""The command line: the only code that prints or exits."""

import gc
import os
import sys
import warnings

from logsearch.api import Archive
from logsearch.cli.output import note, pipe_closed
from logsearch.errors import LogsearchError
from logsearch.kernels.runtime import native

# Each command is the attribute of that name in its module, which loads only when the command runs.
COMMANDS = {
    "search": "search",
    "cat": "search",
    "index": "indexing",
    "reindex": "indexing",
    "verify": "maintenance",
    "rm": "maintenance",
    "doctor": "doctor",
    "formats": "formats",
    "explain": "formats",
    "runs": "listing",
    "metrics": "listing",
    "config": "listing",
    "sql": "sql",
    "export": "sql",
    "plot": "plot",
    "why": "why",
    "nccl": "nccl",
    "patterns": "patterns",
    "diff": "diff",
    "stages": "stages",
    "show": "show",
}


def _plain_search(arguments: list[str]) -> tuple[Archive, str, list[str]] | None:
    """The index, query and runs of a search with no other flag. Importing click would be a third of its time."""
    words: list[str] = []
    options: dict[str, list[str]] = {"--index": [], "--run": []}
    rest = iter(arguments)
    for argument in rest:
        value = next(rest, "") if argument in options else argument
        if not value or value.startswith("-"):
            return None
        options.get(argument, words).append(value)
    named = words[:1] == ["search"] and not (
        options["--run"] and arguments.index("--run") < arguments.index("search")
    )
    if len(words) == named or (not named and words[0] in COMMANDS) or len(options["--index"]) > 1:
        return None
    return Archive(*options["--index"]), " ".join(words[named:]), options["--run"]


def _run() -> int:
    try:
        if plain := _plain_search(sys.argv[1:]):
            from logsearch.cli.finding import find

            archive, query, runs = plain
            status = 0 if find(archive, [query], {"run": runs}) else 1
        else:
            from logsearch.cli.group import run

            status = run()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return pipe_closed()
    except LogsearchError as error:
        note(f"logsearch: {error}")
    except OSError as error:
        note(f"logsearch: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    return 2


def main() -> None:
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed, so a file of the index would get its descriptor
            setattr(sys, name, open(os.devnull, mode))
    warnings.showwarning = lambda message, *_, **__: note(f"logsearch: {message}")
    native.announce_compile = note
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start idle threads that spin
    sys.setswitchinterval(0.0005)  # a thread that needs the GIL only between two kernels should not wait 5 ms
    gc.set_threshold(100_000)
    status = _run()
    gc.freeze()  # spares the collection at exit
    sys.exit(status)
