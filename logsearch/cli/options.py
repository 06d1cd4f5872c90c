"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from logsearch.api.archive import Archive
from logsearch.cli import flags
from logsearch.cli.output import tell_losses
from logsearch.cli.progress import FactsBar
from logsearch.errors import LogsearchError

Command = TypeVar("Command", bound=Callable[..., Any])


list_option = partial(
    click.option, multiple=True, callback=lambda _, __, lists: ",".join(lists) if lists else None
)


def options_of(*declared: flags.Flag, **settings: Any) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for flag in reversed(declared):
            of_kind: dict[str, Any] = {
                "switch": {"is_flag": True} if flag.value is True else {"flag_value": flag.value},
                "text": {"type": click.Choice(flag.choices)} if flag.choices else {},
                "count": {"type": click.IntRange(min=flag.least)},
                "texts": {"multiple": True},
                "list": list_option.keywords,
            }
            own = {"metavar": flag.metavar, "help": flag.help, **of_kind[flag.kind], **settings}
            command = click.option(*flag.spellings.split(), flag.name, **own)(command)
        return command

    return apply


def complete_run(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    try:
        with (ctx.params.get("archive") or Archive()).reader() as reader:
            return [
                run.name for run in reader.runs() if run.name.startswith(start) and run.name.isprintable()
            ]
    except (LogsearchError, OSError):
        return []


index_option = options_of(
    flags.INDEX, type=click.Path(), callback=lambda _, __, path: Archive(path, FactsBar(), tell_losses)
)
"""Passes `archive`, an `Archive`."""

run_option = options_of(flags.RUN, shell_complete=complete_run)

format_options = options_of(*flags.FORMATS)
"""Passes `output_format`: "json", "csv" or None."""

filter_options = options_of(*flags.FILTERS)
"""Passes the keywords of `search.filters.FilterOptions`."""

share_option = click.option(
    "--share/--no-share", default=None, help="Also store logs that fewer people can read than the index."
)

reveal_option = click.option("--reveal", is_flag=True, help="Show credentials, which are masked otherwise.")


host_option = click.option(
    "--host",
    multiple=True,
    metavar="HOST",
    help="Only these hosts: a name, a glob, or a list such as 'gpu-[01-04]'.",
)


def ended_options(command: Any) -> Any:
    since = click.option(
        "--since", metavar="TIME", help="Only what ended from this time on: 2025-06-01, or 7d."
    )
    return since(click.option("--until", metavar="TIME", help="Only what ended up to this time.")(command))
