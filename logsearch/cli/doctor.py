"""`logsearch doctor`."""

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import format_options, index_option
from logsearch.cli.output import print_table, styled, write


@click.command()
@format_options
@index_option
def doctor(archive: Archive, output_format: str | None) -> None:
    """Say which engine would run and why, and what is installed.

    \b
    Example:
      logsearch doctor
    """
    checks = archive.doctor()
    if output_format:
        print_table(checks, output_format)
        return
    for row in checks.to_pylist():
        write(f"{styled(row['check'].ljust(9), bold=True)} {styled(row['result'])}\n")
