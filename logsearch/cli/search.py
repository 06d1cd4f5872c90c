"""The `search` and `cat` commands."""

import re
import sys
from typing import Any

import click

from logsearch.api import Archive
from logsearch.api.searching import make_request
from logsearch.cli.finding import find
from logsearch.cli.options import filter_options, format_options, index_option, run_option
from logsearch.cli.output import exit_unless, harmless, write
from logsearch.runs.request import MAY_BE_MISSING

_COUNT = click.IntRange(min=0)


class _SearchCommand(click.Command):
    def value_flags(self) -> set[str]:
        return {name for p in self.params if isinstance(p, click.Option) and not p.is_flag for name in p.opts}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A pasted line that starts with a dash is a query, if it holds a space or is a rule of dashes."""
        takes_value = self.value_flags()
        fixed: list[str] = []
        for argument in args:
            is_flag = argument.partition("=")[0] in takes_value
            pasted = re.match(r"---|-\S*\s+\S", argument) and not is_flag and "--" not in fixed
            fixed += ["-e", argument] if pasted and not takes_value.intersection(fixed[-1:]) else [argument]
        return super().parse_args(ctx, fixed)


@click.command(cls=_SearchCommand)
@click.argument("words", nargs=-1, metavar="[QUERY]")
@click.option("-F", "--fixed-strings", "fixed", is_flag=True, help="The query is one literal substring.")
@click.option("-E", "--regex", is_flag=True, help="The query is a regular expression.")
@click.option("-e", "others", multiple=True, metavar="QUERY", help="Any of these queries. Repeatable.")
@click.option("--not", "exclude", multiple=True, metavar="QUERY", help="Drop records that match this.")
@click.option("-s", "--case-sensitive", "match_case", is_flag=True, help="Match case.")
@click.option("-i", "-n", "unused", is_flag=True, expose_value=False, help="Accepted, as in grep; no effect.")
@click.option("-c", "--count", is_flag=True, help="Print the number of matching records.")
@click.option("-l", "--list-runs", is_flag=True, help="Print the runs that match.")
@click.option("--count-by", metavar="FIELD[,FIELD]", help="Count the matches by these fields.")
@click.option("--missing", type=click.Choice(MAY_BE_MISSING), help="List those that printed no match.")
@click.option("-m", "--max-count", "limit", type=_COUNT, metavar="N", help="Stop after N hits in all.")
@click.option("-A", "--after-context", "after", type=_COUNT, metavar="N", help="Also print N records after.")
@click.option(
    "-B", "--before-context", "before", type=_COUNT, metavar="N", help="Also print N records before."
)
@click.option("-C", "--context", type=_COUNT, default=0, metavar="N", help="Both -A and -B.")
@run_option
@filter_options
@format_options
@index_option
def search(
    archive: Archive,
    words: tuple[str, ...],
    others: tuple[str, ...],
    count: bool,
    list_runs: bool,
    count_by: str | None,
    missing: str | None,
    after: int | None,
    before: int | None,
    context: int,
    output_format: str | None,
    **options: Any,
) -> None:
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
    queries = [*([" ".join(words)] if words else []), *others]
    request = make_request(queries, **options)
    if not any(queries) and not (request.filters or request.runs or options["exclude"] or count or count_by):
        raise click.UsageError("give a query or a filter; `logsearch '*'` prints every record")
    if sum(map(bool, (count, list_runs, count_by, missing))) > 1:
        raise click.UsageError("-c, -l, --count-by and --missing exclude one another")
    before, after = context if before is None else before, context if after is None else after
    forms: dict[str, Any] = {"count": count, "list_runs": list_runs, "count_by": count_by, "missing": missing}
    found = find(archive, queries, options, before=before, after=after, output_format=output_format, **forms)
    exit_unless(found)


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
