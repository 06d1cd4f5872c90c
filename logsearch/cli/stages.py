"""The `stages` command."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import click

from logsearch.api import Archive
from logsearch.cli.options import format_options, index_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows, print_table, styled, write

_MOST_UNFOLDED = 3  # stages of one name


def _total_seconds(rows: list[Row]) -> float:
    """The time of the stages that ended, less those that lie within another."""
    total, within = 0.0, None
    for row in rows:
        nested = within is not None and within["file"] == row["file"] and row["line"] < within["end_line"]
        if row["seconds"] is not None and not nested:
            total, within = total + row["seconds"], row
    return total


def _folded(rows: list[Row]) -> Iterator[Row]:
    """A row per stage, but one for all the completed epochs, evaluations and the like."""
    alike = defaultdict(list)
    for row in rows:
        alike[row["name"], row["status"]].append(row)
    for row in rows:
        group = alike[row["name"], row["status"]]
        folded = len(group) > _MOST_UNFOLDED
        if folded and row is not group[0]:
            continue
        times = [each["seconds"] for each in (group if folded else [row]) if each["seconds"] is not None]
        yield {
            "stage": f"{row['name']} × {len(group)}" if folded else row["name"],
            "seconds": round(sum(times), 3) if times else None,
            "status": "never ended" if row["status"] == "unfinished" else row["status"],
            "line": row["line"],
        }


@click.command()
@index_option
@run_option
@format_options
def stages(archive: Archive, run: tuple[str, ...], output_format: str | None) -> None:
    """List pipeline stages and MLPerf intervals, with their durations.

    The table adds up stages that repeat; --json and --csv give each one.

    \b
    Example:
      logsearch stages --run deploy
    """
    table = archive.stages(run=run)
    if not table.num_rows:
        note("no stages found")
    if output_format:
        return exit_unless(print_table(table, output_format))
    attempts = groupby(table.to_pylist(), lambda row: (row["run"], row["attempt"]))
    for place, ((name, attempt), group) in enumerate(attempts):
        rows: list[Row] = list(group)
        done = sum(row["status"] == "completed" for row in rows)
        write(
            "\n" * bool(place)
            + styled(name + f", attempt {attempt}" * (attempt > 1), fg="magenta", bold=True)
        )
        write(f"\n{done} of {len(rows)} completed, {_total_seconds(rows):.2f} s in all\n")
        print_rows(_folded(rows), ["stage", "seconds", "status", "line"], None)
    exit_unless(table.num_rows)
