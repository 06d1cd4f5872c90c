"""`logsearch formats` and `logsearch explain`."""

import sys
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import format_options, index_option
from logsearch.cli.output import exit_unless, harmless, note, print_rows, print_table, styled, write


@click.command()
@click.option("--check", multiple=True, metavar="FILE", help="Run this format file's samples. Repeatable.")
@format_options
@index_option
def formats(archive: Archive, check: tuple[str, ...], output_format: str | None) -> None:
    """List the known log formats: the index's own, then the built-in ones.

    \b
    Examples:
      logsearch formats
      logsearch formats --check mine.toml
    """
    table = archive.formats(check=check)
    if not check or output_format:
        print_table(table, output_format)
    for row in table.to_pylist() if check else ():
        for fault in row["faults"]:
            note(fault)
        if not row["faults"] and not output_format:
            write(harmless(f"{row['source']}: {row['samples']} of {row['samples']} samples pass") + "\n")
    if check and any(table["faults"].to_pylist()):
        raise click.exceptions.Exit(2)


def _shown(name: str, value: Any) -> str:
    if name == "metrics":
        return ", ".join(
            " ".join([point["name"], f"{point['value']:.15g}", point["unit"] or ""]).strip()
            for point in value
        )
    if isinstance(value, dict):
        return ", ".join(f"{key} {each}" for key, each in value.items())
    return (
        ", ".join(value) if isinstance(value, list) else value.isoformat() if name == "time" else str(value)
    )


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text")
@click.option(
    "--formats", "paths", multiple=True, metavar="FILE", help="Use this format file too. Repeatable."
)
@format_options
@index_option
def explain(archive: Archive, text: str, paths: tuple[str, ...], output_format: str | None) -> None:
    """Show what is read from a line. It needs no index, and with - for TEXT reads lines from stdin.

    \b
    Examples:
      logsearch explain '[rank3]: step 7 | loss 2.5'
      tail -n 5 train.log | logsearch explain -
    """
    from logsearch.reports.explain import COLUMNS

    rows = archive.explain(sys.stdin.buffer.read() if text == "-" else text, formats=paths)
    if output_format:
        print_rows(rows, COLUMNS, output_format)
    for number, row in enumerate(() if output_format else rows):
        write("\n" * (number > 0) + styled(row["text"], bold=True) + "\n")
        for name in COLUMNS[COLUMNS.index("text") + 1 :]:
            if row[name] not in (None, [], {}):
                write(f"  {name:<10}  {harmless(_shown(name, row[name]))}\n")
    exit_unless(rows)
