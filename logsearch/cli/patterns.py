"""`logsearch patterns`."""

from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import filter_options, format_options, index_option, reveal_option, run_option
from logsearch.cli.output import exit_unless, note, print_rows
from logsearch.cli.prose import place, plural, ranks_text, say
from logsearch.queries import reports
from logsearch.reports.patterns.report import COLUMNS


@click.command()
@click.argument("query", nargs=-1)
@run_option
@filter_options
@click.option("--max-ranks", type=click.IntRange(1), metavar="N", help="Only what at most N ranks said.")
@click.option(
    "-m", "--max-count", "limit", type=click.IntRange(0), metavar="N", help="Only the N most frequent."
)
@reveal_option
@format_options
@index_option
def patterns(
    archive: Archive, query: tuple[str, ...], reveal: bool, output_format: str | None, **options: Any
) -> None:
    """Group records by the shape of their message, the most frequent first.

    \b
    Examples:
      logsearch patterns --level warning --run sft-high-lr
      logsearch patterns --max-ranks 1 --run pretrain-4217
    """
    rows = reports.patterns(archive, " ".join(query) or None, reveal=reveal, **options)
    if output_format:
        print_rows(rows, list(COLUMNS), output_format)
    elif rows:
        room = len(f"{rows[0]['count']:,}")
        for row in rows:
            say(row["pattern"], f"{row['count']:>{room},}  ")
            who = [plural(len(row["runs"]), "run")] if len(row["runs"]) > 1 else []
            who += [ranks_text(row["ranks"], most=4)] if row["ranks"] else []
            lead = "".join(f"{part}, " for part in who)
            say(lead + place(row["file"], row["line"], room + 2 + len(lead)), " " * (room + 2), dim=True)
    if not rows and options.pop("max_ranks") is None and options["limit"] != 0:
        from logsearch.cli.hints import hints

        with archive.reader() as reader:
            for hint in hints(archive, reader, [" ".join(query)] if query else [], options):
                note(hint)
    exit_unless(rows)
