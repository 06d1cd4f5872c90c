"""`logsearch formats`."""

import click

from logsearch.api import Archive
from logsearch.cli.options import format_options, index_option
from logsearch.cli.output import print_table


@click.command()
@format_options
@index_option
def formats(archive: Archive, output_format: str | None) -> None:
    """List the known log formats: the index's own, then the built-in ones.

    \b
    Example:
      logsearch formats
    """
    print_table(archive.formats(), output_format)
