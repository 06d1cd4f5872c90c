"""The `plot` command."""

import os
import shutil
import sys
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.listing import chain_option, explain_no_points, rank_option, step_option
from logsearch.cli.options import index_option, run_option
from logsearch.cli.output import exit_unless, note, write
from logsearch.queries.suggestions import no_such_metric


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@index_option
@run_option
@rank_option
@step_option
@chain_option
@click.option("--x", metavar="NAME", help="The axis: step (the default), time, or another metric.")
@click.option(
    "--smooth",
    type=float,
    default=0,
    metavar="N",
    help="A weight below 1, as in TensorBoard, or a number of points to average.",
)
@click.option("--log", is_flag=True, help="Use a logarithmic scale.")
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write a .png, .svg or .pdf file.")
def plot(archive: Archive, names: tuple[str, ...], **options: Any) -> None:
    """Plot metrics by step, time or another metric, with the runs overlaid. Names take globs.

    \b
    Examples:
      logsearch plot loss --run 'sft-*' --smooth 0.9
      logsearch plot loss --x consumed_samples
      logsearch plot loss grad_norm --log -o curves.png
    """
    columns, lines = shutil.get_terminal_size()
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    result = archive.plot(
        names, width=min(columns, 160), height=min(max(lines - 8, 8), 20), color=color, **options
    )
    if result is None:
        axis = (
            ()
            if options["x"] in (None, "", "step", "time")
            else no_such_metric(archive, [options["x"]], options["run"])
        )
        if mistyped := next(iter(axis), None):
            note(mistyped)
        else:
            explain_no_points(archive, names, options["run"])
    elif options["output"] is None:
        write(result)
    else:
        note(f"wrote {result}")
    exit_unless(result)
