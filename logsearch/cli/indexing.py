"""The `index` and `reindex` commands."""

from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli import flags
from logsearch.cli.adding import add, rebuild
from logsearch.cli.options import index_option, options_of, run_option, share_option

_extractors_option = click.option(
    "--extractors", type=click.Path(), metavar="FILE", help="Your own regexes, in TOML. The index keeps them."
)
_formats_option = click.option(
    "--formats",
    type=click.Path(),
    multiple=True,
    metavar="FILE",
    help="A log format of your own, in TOML. The index keeps it. Repeatable.",
)


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@options_of(*flags.SOURCES)
@share_option
@options_of(*flags.STORING)
@click.option("--watch", is_flag=True, help="Keep following the paths, until Ctrl-C.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 86400, min_open=True),
    default=5.0,
    metavar="SECONDS",
    help="The pause between looks, with --watch. Default: 5.",
)
@_extractors_option
@_formats_option
@options_of(*flags.BUILDING)
@index_option
def index(archive: Archive, paths: tuple[str, ...], watch: bool, interval: float, **options: Any) -> None:
    """Add what is new in files, folders and archives, or - for stdin.

    Reads gzip, zstd, bzip2, xz, tar and zip, and skips checkpoints and other binary files. Run it again at
    any time: a log that has grown, or was rotated, moved or compressed, keeps each line once. With no path, it
    looks again at every path that the index was given, each with its options.

    \b
    Examples:
      logsearch index /scratch/jobs --exclude '*.json'
      logsearch index sweeps.tar.gz --run-pattern '(sweep-\\d+)/'
      logsearch index
      dmesg | logsearch index - --run node17-kernel
    """
    if interval != interval:
        raise click.UsageError("--interval takes a number of seconds")
    if watch and "-" in paths:
        raise click.UsageError("--watch cannot follow stdin")
    raise click.exceptions.Exit(add(archive, paths, interval if watch else None, **options))


@click.command()
@run_option
@click.option("--stale", is_flag=True, help="Only what other extractors built, such as an older version's.")
@_extractors_option
@_formats_option
@options_of(*flags.BUILDING)
@index_option
def reindex(archive: Archive, **options: Any) -> None:
    """Rebuild words, fields and metrics from the stored text.

    It needs no source, mends damaged derived data, and goes on where it stopped if it is interrupted.
    Searches keep working meanwhile.

    \b
    Examples:
      logsearch reindex --stale
      logsearch reindex --run llama --engine gpu
    """
    raise click.exceptions.Exit(rebuild(archive, **options))
