"""The `index` command."""

from typing import Any

import click

from logsearch.api import Archive
from logsearch.cli.options import index_option


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--engine", type=click.Choice(["auto", "cpu", "gpu"]), default="auto")
@click.option("--jobs", type=click.IntRange(1))
@click.option("--run")
@index_option
def index(archive: Archive, paths: tuple[str, ...], **options: Any) -> None:
    """Add logs to the index."""
    archive.index(*paths, **options)
