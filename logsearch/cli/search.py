"""The `search` and `cat` commands."""

import re
import sys
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.finding import Misuse, find
from logsearch.cli.flags import SEARCH, TAKE_VALUES
from logsearch.cli.options import filter_options, format_options, index_option, options_of, run_option
from logsearch.cli.output import exit_unless, harmless, write


class _SearchCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A pasted line that starts with a dash is a query, if it holds a space or is a rule of dashes."""
        fixed: list[str] = []
        for argument in args:
            is_flag = argument.partition("=")[0] in TAKE_VALUES
            pasted = re.match(r"---|-\S*\s+\S", argument) and not is_flag and "--" not in fixed
            fixed += ["-e", argument] if pasted and not TAKE_VALUES.intersection(fixed[-1:]) else [argument]
        return super().parse_args(ctx, fixed)


@click.command(cls=_SearchCommand)
@click.argument("words", nargs=-1, metavar="[QUERY]")
@options_of(*SEARCH)
@run_option
@filter_options
@format_options
@index_option
def search(**values: Any) -> None:
    """Find records across runs. The word `search` may be left out.

    A record matches when it holds every term of the query, in any order and any case. A term is exact text
    that never starts or ends inside a word; * stands for any run of non-space characters.

    \b
    Examples:
      logsearch "NCCL Init COMPLETE" --run llama
      logsearch '*OutOfMemory*' -l
      logsearch --level warning --rank 3 -C 2
      logsearch "Init COMPLETE" --run llama --missing rank
    """
    try:
        exit_unless(find(**values))
    except Misuse as error:
        raise click.UsageError(str(error)) from None


@click.command()
@click.argument("file")
@click.option(
    "--version", type=int, metavar="N", help="Of an overwritten file, its Nth content. Default: the last."
)
@run_option
@index_option
def cat(archive: Archive, file: str, run: tuple[str, ...], version: int | None) -> None:
    """Write a stored file's original bytes. FILE is its path, or a unique tail of it.

    On a terminal, control characters are spelled out.

    \b
    Example:
      logsearch cat job-17/train.log > train.log
    """
    terminal = sys.stdout.isatty()
    for block in archive.cat(file, run=run, version=version):
        if terminal:
            write("\n".join(map(harmless, block.decode(errors="replace").split("\n"))))
        else:
            sys.stdout.buffer.write(block)
