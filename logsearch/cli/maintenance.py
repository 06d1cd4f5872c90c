"""The `verify`, `repair` and `rm` commands."""

import sys

import click

from logsearch.api.archive import Archive
from logsearch.cli.adding import counted
from logsearch.cli.options import complete_run, format_options, index_option
from logsearch.cli.output import harmless, note, print_rows, write
from logsearch.errors import LogsearchError
from logsearch.queries.runs import runs_to_remove
from logsearch.store.verifying import Damage

_SHOWN_RUNS = 20


@click.command()
@format_options
@index_option
def verify(archive: Archive, output_format: str | None) -> None:
    """Check every checksum in the index.

    Prints a row for each damaged file of the index and each log that it affects, and then exits with 2.

    \b
    Example:
      logsearch verify --index /archive/logs.index
    """
    found = archive.verify()
    print_rows((damage._asdict() for damage in found), Damage._fields, output_format)
    if not found:
        return note("The index is whole: every checksum holds")
    note(f"logsearch: the index has {counted(len({damage.path for damage in found}), 'damaged file')}")
    if any(damage.mendable for damage in found):
        note("`logsearch repair` mends what is marked mendable")
    raise click.exceptions.Exit(2)


@click.command()
@format_options
@index_option
def repair(archive: Archive, output_format: str | None) -> None:
    """Mend what `verify` finds, and name what is beyond mending.

    It rebuilds the catalog from its copy among the segments, words and tables from the stored text, and damaged
    text from its source. It exits with 2 if any lines stay lost.

    \b
    Example:
      logsearch repair --index /archive/logs.index
    """
    from logsearch.indexer.repairing import Repair

    rows = archive.repair(announce=note)
    print_rows((row._asdict() for row in rows), Repair._fields, output_format)
    if all(row.mended for row in rows):
        return note("The index is whole again" if rows else "The index is whole: there is nothing to mend")
    for row in rows:
        if row.file and not row.mended:
            note(f"logsearch: {row.file}: lines {row.first_line}-{row.last_line} are lost")
    note("Put their sources back and run `logsearch repair` again, or `logsearch rm` those runs")
    raise click.exceptions.Exit(2)


@click.command()
@click.option(
    "--run",
    multiple=True,
    metavar="RUN",
    shell_complete=complete_run,
    help="The runs to remove: a name, a glob or part of a name. Repeatable.",
)
@click.option(
    "--older-than", metavar="AGE", help="Only the runs whose newest file is older than this, such as 90d."
)
@click.option("--dry-run", is_flag=True, help="Only print the runs that would be removed.")
@click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Don't ask first. Without a terminal it is needed, unless each RUN is a full name.",
)
@index_option
def rm(archive: Archive, run: tuple[str, ...], older_than: str | None, dry_run: bool, yes: bool) -> None:
    """Remove runs from the index for good, and free their space.

    Sources are not touched. They are not indexed again unless they change, are named to `index`, or it has --force.

    \b
    Examples:
      logsearch rm --run 'debug-*' --dry-run
      logsearch rm --older-than 90d -y
    """
    with archive.reader() as reader:
        names = [each.name for each in runs_to_remove(reader, list(run), older_than, partly=True)]
    if names and not dry_run:
        if not yes and not (run and set(names) <= set(run)):
            listing = ", ".join(names[:_SHOWN_RUNS]) + ", ..." * (len(names) > _SHOWN_RUNS)
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                raise LogsearchError(f"nothing was removed; give full names, or -y to remove {listing}")
            note(listing)
            click.confirm(f"Remove {counted(len(names), 'run')} for good?", abort=True, err=True)
        names = archive.rm(names, older_than=older_than, announce=note)
    write("".join(f"{harmless(name)}\n" for name in names))
    note(f"{'Would remove' if dry_run else 'Removed'} {counted(len(names), 'run')}")
