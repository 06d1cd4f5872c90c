"""`logsearch spikes`."""

from itertools import chain

import click

from logsearch.api.archive import Archive
from logsearch.cli.listing import explain_no_points, rank_option, step_option, write_heading
from logsearch.cli.options import format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows
from logsearch.cli.prose import place, spans
from logsearch.credentials import shown
from logsearch.queries import metrics

_COLUMNS = ["name", "steps", "value", "usual", "ranks", "file"]


def steps_text(episode: Row) -> str | None:
    first, last = episode["first_step"], episode["last_step"]
    return None if first is None else str(first) if first == last else f"{first}-{last}"


def _cells(episode: Row) -> Row:
    return {
        **episode,
        "steps": steps_text(episode),
        "ranks": spans(episode["ranks"], 3) or None,
        "file": place(episode["file"], episode["line"], 0),
    }


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@index_option
@run_option
@rank_option
@step_option
@reveal_option
@format_options
def spikes(
    archive: Archive,
    names: tuple[str, ...],
    run: tuple[str, ...],
    rank: str | None,
    step: str | None,
    reveal: bool,
    output_format: str | None,
) -> None:
    """Find loss spikes, exploding gradients and NaNs, or the jumps of the metrics named.

    The table has a line for each episode, with its farthest point. --json and --csv give every point.

    \b
    Examples:
      logsearch spikes --run llama
      logsearch spikes tflops 'eval_*'
    """
    from logsearch.reports.spikes.report import COLUMNS

    found, count = metrics.spikes(archive, names, run, rank, step), 0
    first = next(found, None)
    found = chain([first] if first else [], found)
    if output_format:
        count = print_rows(
            shown((row for own in found for row in own.points()), reveal), list(COLUMNS), output_format
        )
    for own in () if output_format else found:
        if episodes := list(own.episodes()):
            write_heading(own.run, first=not count)
            count += print_rows(map(_cells, shown(episodes, reveal)), _COLUMNS, None)
    if not first and names:
        explain_no_points(archive, names, run)
    elif not first:
        note("no loss or gradient norm found; name a metric, of those that `logsearch metrics` lists")
    elif not count:
        note("no spikes")
    exit_unless(count)
