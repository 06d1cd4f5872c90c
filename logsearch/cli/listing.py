"""The commands that print runs, metrics and settings as rows."""

import json
import sys
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import (
    ended_options,
    format_options,
    index_option,
    list_option,
    reveal_option,
    run_option,
)
from logsearch.cli.output import Row, exit_unless, note, print_rows, size_text, styled, write
from logsearch.queries import reports
from logsearch.queries.metrics import SUMMARY_COLUMNS, points, summaries
from logsearch.queries.runs import run_rows
from logsearch.queries.suggestions import no_such_metric, no_such_setting
from logsearch.reports.runs.totals import COLUMNS as RUN_COLUMNS

rank_option = list_option("--rank", metavar="LIST", help="Only these global ranks, such as 0,4-7.")
step_option = list_option("--step", metavar="LIST", help="Only these steps, such as 100-200.")
chain_option = click.option(
    "--chain",
    is_flag=True,
    help="One series for each chain of resumed attempts, without the steps that were redone.",
)


def write_heading(text: str, first: bool = False) -> None:
    write("\n" * (not first) + styled(text, fg="magenta", bold=True) + "\n")


def typed(text: str | None, kind: str | None) -> Any:
    """A setting's value in its JSON type."""
    return text if text is None or kind == "string" else json.loads(text)


def readable(value: Any) -> str:
    """A setting as people read it: in full, and with quotes only where a string would pass for less."""
    plain = isinstance(value, str) and value and value == value.strip()
    return value if plain else json.dumps(value, ensure_ascii=False)


def print_by_run(rows: Iterable[Row], columns: list[str]) -> int:
    """A terminal has no room for the run's name in each row, so there each run gets a heading instead."""
    if not sys.stdout.isatty():
        return print_rows(rows, columns, None)
    count = 0
    for run, group in groupby(rows, lambda row: row["run"]):
        own = list(group)
        write_heading(run, first=not count)
        relaunched = any(row.get("attempt", 1) > 1 for row in own)
        count += print_rows(own, [name for name in columns[1:] if name != "attempt" or relaunched], None)
    return count


def explain_no_points(archive: Archive, names: tuple[str, ...], run: tuple[str, ...]) -> None:
    note(next(no_such_metric(archive, names, run), "no points found") if names else "no metrics found")


@click.command()
@index_option
@run_option
@click.option(
    "--where",
    multiple=True,
    metavar="TEST",
    help="Runs that pass a test on any name of --columns: 'loss<0.5', 'outcome=failed'. Repeatable.",
)
@click.option(
    "--columns",
    multiple=True,
    metavar="NAME,...",
    help="Show these settings, last metric values, median(NAME), min(NAME), max(NAME), or outcome, cause and "
    "duration. Names take globs.",
)
@click.option("--varying", is_flag=True, help="Show the settings that differ among the runs.")
@click.option("--sort", metavar="NAME", help="Order by this column, with unknown values last.")
@click.option("--reverse", is_flag=True, help="Reverse the order.")
@ended_options
@reveal_option
@format_options
def runs(archive: Archive, output_format: str | None, **options: Any) -> None:
    """List the runs, or compare their settings and results.

    \b
    Examples:
      logsearch runs
      logsearch runs --where 'learning_rate>=1e-4' --where 'loss<0.5'
      logsearch runs --run 'sft-*' --varying --columns outcome --sort eval_loss
    """
    rows, chosen = run_rows(archive, **options)
    if options["varying"] and rows and not chosen:
        note("no setting differs among these runs")
    if output_format:
        return exit_unless(print_rows(rows, list(dict.fromkeys([*RUN_COLUMNS, *chosen])), output_format))
    for row in rows:
        for name in chosen:
            if name not in RUN_COLUMNS and not isinstance(row[name], int | float | None):
                row[name] = readable(row[name])
        row.setdefault("size", size_text(row["bytes"]).rjust(8))
        row["modified"] = f"{row['modified'].astimezone():%Y-%m-%d %H:%M}"
    kinds = ["kind"] * any(row["kind"] != "job" for row in rows)
    shown = dict.fromkeys(["run", *(chosen or ["files", "lines", "size", "modified", *kinds])])
    exit_unless(print_rows(rows, list(shown), None))


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@index_option
@run_option
@rank_option
@step_option
@chain_option
@format_options
def metrics(
    archive: Archive,
    names: tuple[str, ...],
    run: tuple[str, ...],
    rank: str | None,
    step: str | None,
    chain: bool,
    output_format: str | None,
) -> None:
    """Summarise each metric, or print the points of those named. Names take globs.

    \b
    Examples:
      logsearch metrics --run llama
      logsearch metrics loss 'eval_*' --run llama --csv
    """
    if not names:
        rows, columns = summaries(archive, run, rank, step, chain), list(SUMMARY_COLUMNS)
        count = print_rows(rows, columns, output_format) if output_format else print_by_run(rows, columns)
    else:
        from logsearch.runs.metrics.table import COLUMNS

        tables = points(
            archive, names, run, rank, step, None if output_format else ("step", "rank", "line"), chain
        )
        columns = list(COLUMNS) if output_format else ["run", "name", "step", "value", "unit", "rank", "line"]
        count = print_rows(
            (row for name, table in tables for row in table.rows(name)), columns, output_format
        )
    if not count:
        explain_no_points(archive, names, run)
    exit_unless(count)


@click.command()
@click.argument("keys", nargs=-1, metavar="[KEY]...")
@index_option
@run_option
@reveal_option
@format_options
def config(
    archive: Archive, keys: tuple[str, ...], run: tuple[str, ...], reveal: bool, output_format: str | None
) -> None:
    """Print the settings that runs logged, under dotted keys. Keys take globs.

    \b
    Examples:
      logsearch config --run llama
      logsearch config learning_rate '*batch_size'
    """
    rows: Iterable[Row] = reports.settings(archive, keys, run, reveal)
    if output_format:
        count = print_rows(rows, ["run", "attempt", "key", "value", "file", "line"], output_format)
    else:
        rows = ({**row, "value": readable(row["value"])} for row in rows)
        columns = ["run", "attempt", "key", "value", "line"]
        count = print_rows(rows, columns, None) if keys else print_by_run(rows, columns)
    if not count:
        note(next(no_such_setting(archive, keys, run), "no settings found"))
    exit_unless(count)
