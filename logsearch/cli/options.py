"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from logsearch.api import Archive
from logsearch.errors import LogsearchError

Command = TypeVar("Command", bound=Callable[..., Any])


def _stack(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def complete_run(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    try:
        with (ctx.params.get("archive") or Archive())._snapshot() as snapshot:
            return [
                run.name for run in snapshot.runs() if run.name.startswith(start) and run.name.isprintable()
            ]
    except (LogsearchError, OSError):
        return []


index_option = click.option(
    "--index",
    "archive",
    type=click.Path(),
    metavar="DIR",
    callback=lambda _, __, path: Archive(path),
    help="The index. Default: $LOGSEARCH_INDEX, else the nearest .logsearch/.",
)
"""Passes `archive`, an `Archive`."""

run_option = click.option(
    "--run",
    multiple=True,
    metavar="RUN",
    shell_complete=complete_run,
    help="Only this run: a name, a glob or part of a name. Repeatable.",
)

format_options = _stack(
    click.option("--json", "output_format", flag_value="json", help="Print JSON Lines."),
    click.option("--csv", "output_format", flag_value="csv", help="Print CSV."),
)
"""Passes `output_format`: "json", "csv" or None."""

list_option = partial(
    click.option, multiple=True, callback=lambda _, __, lists: ",".join(lists) if lists else None
)

filter_options = _stack(
    list_option("--rank", metavar="LIST", help="Global ranks, such as 0,4-7."),
    list_option("--device", metavar="LIST", help="CUDA devices."),
    list_option("--channel", metavar="LIST", help="NCCL channels."),
    list_option("--peer", metavar="LIST", help="The rank at the other end of a link."),
    list_option("--step", metavar="LIST", help="Training steps, such as 100-200."),
    list_option("--host", metavar="GLOB", help="Hosts."),
    list_option("--transport", metavar="GLOB", help="NCCL transports, such as 'NET/*'."),
    click.option(
        "--level", metavar="LEVEL", help="This level and worse: debug, info, warning, error, critical."
    ),
    click.option("--since", metavar="TIME", help="From this ISO 8601 time, or from this long ago (2h, 3d)."),
    click.option("--until", metavar="TIME", help="Up to this time."),
    click.option(
        "--where", multiple=True, metavar="TEST", help="Records with such a metric: 'grad_norm>100'."
    ),
)
"""Passes the keywords of `search.filters.FilterOptions`."""
