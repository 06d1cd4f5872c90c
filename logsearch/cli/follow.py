"""`logsearch follow`."""

import glob
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.flags import SEARCH
from logsearch.cli.hits import labelled
from logsearch.cli.options import (
    filter_options,
    format_options,
    index_option,
    options_of,
    reveal_option,
    run_option,
    share_option,
)
from logsearch.cli.output import Row, note, print_rows, write
from logsearch.cli.prose import OUTCOME_COLOURS, heading, listed, place, ranks_text, say
from logsearch.cli.show import duration_text
from logsearch.cli.why import message_of, suspects_text, verdict_text
from logsearch.queries.search import make_request
from logsearch.search.query import Query
from logsearch.tuning import return_freed_buffers

_MATCHING = ("others", "exclude", "fixed", "regex", "operators", "match_case", "invert")
_CSV = [
    "event",
    "run",
    "file",
    "line",
    "text",
    "attempt",
    "cause",
    "rank",
    "host",
    "suspects",
    "step",
    "seconds",
]


def _own_output() -> Iterator[str]:
    """Globs for the files that stdout and stderr go to, which would feed themselves if they were followed."""
    for descriptor in 1, 2:
        if os.path.isfile(link := f"/proc/self/fd/{descriptor}"):
            yield glob.escape(os.readlink(link))


def _print_alert(alert: Row) -> None:
    name = f"{time.strftime('%T')} {alert['run']}" + f" attempt {alert['attempt']}" * (alert["attempt"] > 1)
    if alert["event"] == "stall":
        since = "before its first step" if alert["step"] is None else f"at step {alert['step']}"
        heading(name, f"stalled for {duration_text(alert['seconds'])} {since}", fg=OUTCOME_COLOURS["unknown"])
        if alert["suspects"]:
            hosts = f" ({listed(alert['suspect_hosts'])})" if alert["suspect_hosts"] else ""
            say(f"behind the others: {ranks_text(alert['suspects'])}{hosts}", "  ", bold=True)
    elif alert["event"] == "failed":
        heading(name, verdict_text({**alert, "outcome": "failed"}), fg=OUTCOME_COLOURS["failed"])
        if alert["suspects"]:
            say(suspects_text(alert), "  ", bold=True)
    else:
        heading(name, "finished", fg=OUTCOME_COLOURS["ok"])
    if alert["file"]:
        say(place(alert["file"], alert["line"], 2), "  ", fg="magenta")
        say(message_of({"message": alert["message"] or alert["text"] or ""}), "    ")


def _flushed(events: Iterable[Row]) -> Iterator[Row]:
    """Whoever prints one has done so by the time that it asks for the next."""
    sys.stdout.flush()
    for event in events:
        yield event
        sys.stdout.flush()


def _print(events: Iterable[Row], query: Query, output_format: str | None) -> None:
    if output_format == "csv":
        print_rows(({**dict.fromkeys(_CSV), **event} for event in events), _CSV, output_format)
        return
    terminal = sys.stdout.isatty()
    for event in events:
        if output_format:
            print_rows([event], list(event), output_format)
        elif event["event"] != "hit":
            _print_alert(event)
        elif terminal:
            write(labelled(event["run"], event["file"], event["line"], event["text"].encode(), query))
        else:
            write(f"{event['file']}:{event['line']}:".replace("\n", "\\n") + event["text"] + "\n")


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))
@options_of(*(flag for flag in SEARCH if flag.name in _MATCHING))
@click.option("-q", "--quiet", is_flag=True, help="Print only alerts, and no records.")
@click.option(
    "--stall", metavar="DURATION", help="Report a run whose step stands still this long, such as 10m."
)
@click.option(
    "--on-fail",
    metavar="COMMAND",
    help="Run this shell command for each failure or stall, with JSON on its stdin.",
)
@click.option("--interval", default="1", metavar="SECONDS", help="From one look to the next. Default: 1.")
@click.option(
    "--run-pattern", metavar="REGEX", help="Name runs by what this finds in each path, as `index` does."
)
@click.option(
    "--exclude",
    "exclude_files",
    multiple=True,
    metavar="GLOB",
    help="Leave out these files and folders. Repeatable.",
)
@share_option
@reveal_option
@run_option
@filter_options
@format_options
@index_option
def follow(
    archive: Archive,
    paths: tuple[str, ...],
    others: tuple[str, ...],
    exclude_files: tuple[str, ...],
    output_format: str | None,
    **options: Any,
) -> None:
    """Print new records of running jobs, and say when a run fails, stalls or finishes.

    It indexes as it goes, and keeps up with new files and rotation, until Ctrl-C.

    \b
    Examples:
      logsearch follow /scratch/jobs/4242 -e loss --rank 0
      logsearch follow /scratch/jobs --quiet --stall 10m --on-fail ./page-me.sh
    """
    return_freed_buffers()
    events = archive.follow(
        *paths, query=others, exclude_files=[*exclude_files, *_own_output()], announce=note, **options
    )
    note("Following; Ctrl-C stops")
    query = make_request(others, **{name: options[name] for name in _MATCHING if name in options}).query
    _print(_flushed(events), query, output_format)
