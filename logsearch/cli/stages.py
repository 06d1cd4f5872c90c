"""The `stages` command."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import click

from logsearch.api.archive import Archive
from logsearch.cli.listing import write_heading
from logsearch.cli.options import format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows, write
from logsearch.cli.prose import line_in
from logsearch.queries.reports import report_rows
from logsearch.queries.runs import run_rows
from logsearch.reports.definitions import STAGES

_MOST_UNFOLDED = 3  # stages of one name


def _total_seconds(rows: list[Row]) -> float:
    """The time of the stages that ended, less those that lie within another."""
    total, within = 0.0, None
    for row in rows:
        nested = within is not None and within["file"] == row["file"] and row["line"] < within["end_line"]
        if row["seconds"] is not None and not nested:
            total, within = total + row["seconds"], row
    return total


def _folded(run: Row, rows: list[Row]) -> Iterator[Row]:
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
            "attempt": row["attempt"],
            "stage": f"{row['name']} × {len(group)}" if folded else row["name"],
            "seconds": (f"{sum(times):.2f}" if times else "-").rjust(9),
            "status": "never ended" if row["status"] == "unfinished" else row["status"],
            "line": line_in(run, row["file"], row["line"]),
        }


@click.command()
@index_option
@run_option
@reveal_option
@format_options
def stages(archive: Archive, run: tuple[str, ...], reveal: bool, output_format: str | None) -> None:
    """List pipeline stages and MLPerf intervals, with their durations.

    The table adds up stages that repeat; --json and --csv give each one.

    \b
    Example:
      logsearch stages --run deploy
    """
    found = list(report_rows(archive, STAGES, run, reveal))
    if not found:
        note("no stages found")
    if output_format:
        return exit_unless(print_rows(found, list(STAGES.columns), output_format))
    runs = {row["run"]: row for row in run_rows(archive, run)[0]}
    for place, (name, group) in enumerate(groupby(found, lambda row: row["run"])):
        rows: list[Row] = list(group)
        attempts = [list(own) for _, own in groupby(rows, lambda row: row["attempt"])]
        done = sum(row["status"] == "completed" for row in rows)
        write_heading(name, first=not place)
        write(f"{done} of {len(rows)} completed, {sum(map(_total_seconds, attempts)):.2f} s in all\n")
        columns = ["attempt"] * (rows[-1]["attempt"] > 1) + ["stage", "seconds", "status", "line"]
        print_rows((row for own in attempts for row in _folded(runs[name], own)), columns, None)
    exit_unless(found)
