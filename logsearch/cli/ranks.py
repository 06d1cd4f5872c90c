"""`logsearch ranks`."""

import click

from logsearch.api import Archive
from logsearch.cli.listing import print_by_run
from logsearch.cli.options import format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows
from logsearch.queries import reports
from logsearch.reports.definitions import RANKS

_SHOWN = ["run", "attempt", "rank", "host", "step", "collective", "time", "suspect", "line", "last words"]


def _for_people(row: Row) -> Row:
    return {
        **row,
        "step": row["last_step"],
        "collective": row["last_collective"],
        "time": row["last_time"] and f"{row['last_time'].astimezone():%m-%d %H:%M:%S}",
        "suspect": "yes" if row["suspect"] else "",
        "last words": row.get("words") or row["text"],
    }


@click.command()
@run_option
@reveal_option
@format_options
@index_option
def ranks(archive: Archive, run: tuple[str, ...], reveal: bool, output_format: str | None) -> None:
    """Show how far each rank of each attempt got, and its last words.

    \b
    Example:
      logsearch ranks --run pretrain-4217
    """
    rows = reports.report_rows(archive, RANKS, run, reveal)
    count = (
        print_rows(rows, list(RANKS.columns), output_format)
        if output_format
        else print_by_run(map(_for_people, rows), _SHOWN)
    )
    if not count:
        note("no record names a rank")
    exit_unless(count)
