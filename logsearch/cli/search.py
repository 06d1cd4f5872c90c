"""The `search` and `cat` commands."""

import shlex
import sys
from typing import Any

import click

from logsearch.api import Archive
from logsearch.api.searching import make_request
from logsearch.cli.hits import print_grouped, print_plain
from logsearch.cli.options import filter_options, format_options, index_option, run_option
from logsearch.cli.output import exit_unless, harmless, note, print_rows, write
from logsearch.search.forking import usable_jobs
from logsearch.search.hits import Hit
from logsearch.search.reading import with_context
from logsearch.search.request import MAY_BE_MISSING
from logsearch.search.scan import as_hits, matches
from logsearch.store.catalog import Snapshot
from logsearch.store.word_index import ANYTHING

_COUNT = click.IntRange(min=0)
_HINT_BLOCKS = 200  # how much a hint may read


def _hint(snapshot: Snapshot, typed: str, options: dict[str, Any]) -> None:
    """Says so if the terms occur inside longer words."""
    loose = " ".join(f"{'*' * term[0].isalnum()}{term}{'*' * term[-1].isalnum()}" for term in typed.split())
    request = make_request(loose, **options)
    if loose.split() == typed.split() or request.query.need == ANYTHING:
        return
    found = matches(
        snapshot, request.query, request.selected(snapshot), request.filters, most_blocks=_HINT_BLOCKS
    )
    if next(found, None):
        arguments = [loose if argument == typed else argument for argument in sys.argv[1:]]
        command = shlex.join(["logsearch", *(arguments if loose in arguments else [loose])])
        note(f"No whole-word match, but it occurs inside longer words. Try: {command}")


class _SearchCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A pasted line that starts with a dash is a query, since no option's name holds a space."""
        takes_value = {
            name for p in self.params if isinstance(p, click.Option) and not p.is_flag for name in p.opts
        }
        fixed: list[str] = []
        for argument in args:
            pasted = argument[:1] == "-" and len(argument.partition("=")[0].split()) > 1 and "--" not in fixed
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
    request = make_request(queries, **options)._replace(jobs=usable_jobs())
    if not any(queries) and not (request.filters or request.runs or options["exclude"] or count or count_by):
        raise click.UsageError("give a query or a filter; `logsearch '*'` prints every record")
    if sum(map(bool, (count, list_runs, count_by, missing))) > 1:
        raise click.UsageError("-c, -l, --count-by and --missing exclude one another")
    before, after = context if before is None else before, context if after is None else after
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
            fields = [name.strip() for name in count_by.split(",")]
            found = print_rows(request.count_by(snapshot, fields), [*fields, "count"], output_format)
        elif missing:
            exit_unless(print_rows(request.missing(snapshot, missing), ["run", missing], output_format))
            return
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
