"""Runs a command, and turns its ending into an exit status."""

import atexit
import contextlib
import os
import sys
import warnings

from logsearch.cli.commands import PAGED, with_command_first
from logsearch.cli.output import note, pipe_closed, tell_losses, told_losses
from logsearch.errors import LogsearchError
from logsearch.kernels.runtime import native


def _plain_search(arguments: list[str]) -> int | None:
    """Runs a search whose arguments need no more than `read_plainly`. Importing click would be a third of its time."""
    from logsearch.cli.finding import Misuse, find
    from logsearch.cli.flags import OF_SEARCH, read_plainly
    from logsearch.queries.location import IndexLocation

    if (values := read_plainly(arguments, OF_SEARCH)) is None:
        return None
    try:
        return 0 if find(IndexLocation(values.pop("archive"), on_loss=tell_losses), **values) else 1
    except Misuse:  # which click explains
        return None


def _plain_index(arguments: list[str]) -> int | None:
    """Runs `index` without click and returns its status, or None if its arguments need more than `read_plainly`."""
    from logsearch.api.writing import Writing
    from logsearch.cli.adding import add
    from logsearch.cli.flags import OF_INDEX, read_plainly
    from logsearch.cli.progress import FactsBar

    if (values := read_plainly(arguments, OF_INDEX)) is None:
        return None
    return add(Writing(values.pop("archive"), FactsBar(), tell_losses), values.pop("words"), **values)


def _command(arguments: list[str]) -> int:
    plainly = {"search": _plain_search, "index": _plain_index}.get("".join(arguments[:1]))
    if (status := plainly(arguments[1:]) if plainly else None) is None:
        from logsearch.cli.group import run

        status = run()
    sys.stdout.flush()
    return 2 if told_losses and status < 2 else status


def _run() -> int:
    try:
        arguments = with_command_first(sys.argv[1:])
        if not (sys.stdout.isatty() and PAGED.intersection(arguments[:1])):
            return _command(arguments)
        from logsearch.cli.pager import paging

        with paging():
            return _command(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return pipe_closed()
    except LogsearchError as error:
        note(f"logsearch: {error}")
    except OSError as error:
        note(f"logsearch: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    return 2


def _exit_at_once(statuses: list[int]) -> None:
    """Spares the interpreter from taking its modules apart, which is a tenth of a quick command's time."""
    if statuses:  # else the command has crashed
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        os._exit(statuses[0])


def run_and_exit() -> None:
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed, so a file of the index would get its descriptor
            setattr(sys, name, open(os.devnull, mode))
    warnings.showwarning = lambda message, *_, **__: note(f"logsearch: {message}")
    native.announce_compile = note
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start idle threads that spin
    statuses: list[int] = []
    atexit.register(_exit_at_once, statuses)  # first, so that it is called last
    statuses.append(_run())
    sys.exit(statuses[0])
