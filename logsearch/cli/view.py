"""The `view` and `tail` commands."""

import sys
from collections import defaultdict
from itertools import groupby
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli import flags
from logsearch.cli.listing import rank_option, write_heading
from logsearch.cli.options import format_options, index_option, options_of, reveal_option, run_option
from logsearch.cli.output import exit_unless, harmless, note, print_rows, styled, write
from logsearch.cli.prose import place, plural, ranks_text, say
from logsearch.finding.choices import CONTEXT
from logsearch.queries import log, reports
from logsearch.search.hits import Hit
from logsearch.tables.rows import Row


def _print_records(rows: list[Row]) -> None:
    """Those of one file. In a pipe they are as a search prints them."""
    terminal, room = sys.stdout.isatty(), len(str(rows[-1]["line"]))
    if terminal:
        write(styled(rows[0]["file"], dim=True) + "\n")
    for row in rows:
        mark, chosen = "-" if row.get("context") else ":", row.get("context") is False
        folded = f"  (after {plural(row['redraws'], 'redraw')})" if row.get("redraws") else ""
        if terminal:
            label = styled(f"{row['line']:>{room}}", fg="green", reverse=chosen) + f"{mark} "
            write(f"{label}{styled(row['text'], bold=chosen)}{folded and styled(folded, dim=True)}\n")
        else:
            write(f"{harmless(row['file'])}{mark}{row['line']}{mark}{row['text']}\n")


@click.command()
@click.argument("place_", metavar="FILE:LINE")
@options_of(*flags.CONTEXT)
@rank_option
@click.option("--version", type=int, metavar="N", help="Of an overwritten file, its Nth content.")
@click.option("--attempt", type=int, metavar="N", help="Of an overwritten file, what this attempt wrote.")
@click.option("--unfold", is_flag=True, help="Show each redraw of a progress bar.")
@run_option
@format_options
@index_option
def view(
    archive: Archive, place_: str, context: int | None, output_format: str | None, **options: Any
) -> None:
    """Show the records around a place that another command printed: 10 on each side, unless -C says.

    FILE may be a unique tail of the path. Of a progress bar's redraws, only the last is shown, unless
    --unfold is given.

    \b
    Example:
      logsearch view rank5.log:14 -C 3
    """
    for side in "before", "after":
        options[side] = next(each for each in (options[side], context, CONTEXT) if each is not None)
    opened, (rows, _, _) = log.view(archive, place_, **options, fields=bool(output_format))
    if output_format:
        print_rows(rows, [*Hit._fields, "redraws"], output_format)
    elif rows:
        _print_records(rows)
    if not rows:
        note("no record there")
    if opened.guessed:
        note(f"this is version {opened.version} of {opened.versions}; --version or --attempt opens another")
    if opened.file.edited:
        note("the lines that a later version has too are left out; `logsearch cat --version` gives them all")
    if not (output_format or sys.stdout.isatty()) and (folded := sum(row["redraws"] for row in rows)):
        note(f"{plural(folded, 'redraw')} left out; --unfold shows all")
    exit_unless(rows)


def _print_last_words(rows: list[Row]) -> None:
    """Ranks whose last words share their patterns are shown once, by the lowest. The fewest come last."""
    groups: dict[tuple[str, ...], list[list[Row]]] = defaultdict(list)
    for _, group in groupby(rows, lambda row: row["rank"]):
        own = list(group)
        groups[tuple(row["pattern"] for row in own)].append(own)
    most = max(map(len, groups.values()))
    for alike in sorted(groups.values(), key=len, reverse=True):
        ranks, hosts = [own[0]["rank"] for own in alike], {own[-1]["host"] for own in alike}
        aside = plural(len(ranks), "rank") if len(ranks) > 1 else ""
        aside = ", ".join(filter(None, [aside, hosts.pop() if len(hosts) == 1 else None]))
        colour = "yellow" if 2 * len(ranks) < most else None
        say(ranks_text(ranks) + (f" ({aside})" if aside else ""), "  ", bold=True, fg=colour)
        for file, group in groupby(alike[0], lambda row: row["file"]):
            said = list(group)
            say(place(file, said[0]["line"], 4), "    ", dim=True)
            for row in said:
                say(row["text"], "      ")


@click.command()
@run_option
@click.option("-n", "n", type=click.IntRange(0), metavar="N", help="Default: 10 of a file, or 1 of a rank.")
@click.option("--per-rank", is_flag=True, help="Of each rank. Ranks that end alike are shown once.")
@reveal_option
@format_options
@index_option
def tail(
    archive: Archive,
    run: tuple[str, ...],
    n: int | None,
    per_rank: bool,
    reveal: bool,
    output_format: str | None,
) -> None:
    """Show the last records of each file, or what each rank said last.

    \b
    Examples:
      logsearch tail --run llama -n 5
      logsearch tail --run llama --per-rank
    """
    found, count = reports.tail(archive, run, n, per_rank, bool(output_format), reveal), 0
    if output_format:
        count = print_rows(found, [*Hit._fields[:-1], *["pattern"] * per_rank], output_format)
    for _, own in groupby(found, lambda row: row["run"]):
        rows = list(own)
        if per_rank or sys.stdout.isatty():
            write_heading(rows[0]["run"], first=not count)
        if per_rank:
            _print_last_words(rows)
        else:
            for _, group in groupby(rows, lambda row: row["file"]):
                _print_records(list(group))
        count += len(rows)
    if not count and per_rank and n != 0:
        note("no record tells its rank; without --per-rank, tail shows the end of each file")
    exit_unless(count)
