"""The commands as one click group."""

import importlib

import click

from logsearch import __version__
from logsearch.cli.commands import COMMANDS, with_command_first
from logsearch.cli.output import pipe_closed


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"logsearch.cli.{COMMANDS[name]}"), name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_command_first(args))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # of which click would make status 1
            return pipe_closed()


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="logsearch")
def cli() -> None:
    """Index training logs, and search them across runs.

    \b
    Examples:
      logsearch index /scratch/jobs
      logsearch "NCCL Init COMPLETE" --run llama    (short for: logsearch search ...)
      logsearch why --run llama
    """


def run() -> int:
    try:
        status = cli.main(prog_name="logsearch", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        return 130
    return status if isinstance(status, int) else 0
