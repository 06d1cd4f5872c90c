"""`logsearch ranks`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import click

from logsearch.api.archive import Archive
from logsearch.cli.listing import print_by_run
from logsearch.cli.options import format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows
from logsearch.cli.prose import plural, spans
from logsearch.queries import metrics, reports
from logsearch.reports.definitions import RANKS, STRAGGLERS

_SHOWN = ["run", "attempt", "rank", "host", "step", "collective", "time", "suspect", "line", "last words"]
_SHOWN_OF_SLOW = ["run", "attempt", "name", "rank", "host", "median", "unit", "ratio", "points", "line"]
_MOST_UNFOLDED = 8  # ranks of an attempt


def _for_people(row: Row) -> Row:
    return {
        **row,
        "step": row["last_step"],
        "collective": row["last_collective"],
        "time": row["last_time"] and f"{row['last_time'].astimezone():%m-%d %H:%M:%S}",
        "suspect": "yes" if row["suspect"] else "",
        "last words": row.get("words") or row["text"],
    }


def _as_one(alike: list[Row]) -> Row:
    """The lowest rank's row, with the numbers of all, their hosts and their latest time."""
    hosts = {row["host"] for row in alike} - {None}
    count = f" ({len(alike):,})" if len(alike) > 1 else ""
    return {
        **alike[0],
        "rank": spans((row["rank"] for row in alike), most=6) + count,
        "host": plural(len(hosts), "host") if len(hosts) > 1 else next(iter(hosts), None),
        "last_time": max(filter(None, (row["last_time"] for row in alike)), default=None),
    }


def _folded(rows: Iterable[Row]) -> Iterator[Row]:
    """Ranks that got as far as each other, and whose last words share their pattern, are shown once."""
    from logsearch.reports.patterns.shapes import shape

    for _, group in groupby(rows, itemgetter("run", "attempt")):
        if len(own := list(group)) <= _MOST_UNFOLDED:
            yield from own
            continue
        groups: dict[tuple[object, ...], list[Row]] = defaultdict(list)
        for row in own:
            words = shape(row.get("words") or row["text"] or "")
            groups[row["last_step"], row["last_collective"], row["suspect"], words].append(row)
        yield from map(_as_one, groups.values())


def _print_slow(
    archive: Archive, name: str, run: tuple[str, ...], reveal: bool, output_format: str | None
) -> int:
    rows = metrics.stragglers(archive, name, run, reveal)
    if not rows:
        note("found no slow rank")
    if output_format:
        return print_rows(rows, list(STRAGGLERS.columns), output_format)
    return print_by_run((row | {"ratio": round(row["ratio"], 2)} for row in rows), _SHOWN_OF_SLOW)


@click.command()
@run_option
@click.option("--slow", metavar="METRIC", help="Only the ranks whose median of this duration stands out.")
@click.option("--all", "every", is_flag=True, help="A line for each rank, though many are alike.")
@reveal_option
@format_options
@index_option
def ranks(
    archive: Archive,
    run: tuple[str, ...],
    slow: str | None,
    every: bool,
    reveal: bool,
    output_format: str | None,
) -> None:
    """Show how far each rank of each attempt got and its last words, or which ranks are slow.

    \b
    Examples:
      logsearch ranks --run pretrain-4217
      logsearch ranks --slow step_time
    """
    if slow is not None:
        return exit_unless(_print_slow(archive, slow, run, reveal, output_format))
    rows = reports.report_rows(archive, RANKS, run, reveal)
    count = (
        print_rows(rows, list(RANKS.columns), output_format)
        if output_format
        else print_by_run(map(_for_people, rows if every else _folded(rows)), _SHOWN)
    )
    if not count:
        note("no record names a rank")
    exit_unless(count)
