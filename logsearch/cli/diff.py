"""The `diff` command."""

import math
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.listing import readable, typed, write_heading
from logsearch.cli.options import complete_run, format_options, index_option, reveal_option
from logsearch.cli.output import Row, exit_unless, note, print_rows, styled, write
from logsearch.cli.prose import line_in
from logsearch.queries.runs import run_rows

_FIELDS = [
    "part",
    "key",
    "a",
    "b",
    "only_in",
    "a_file",
    "a_line",
    "b_file",
    "b_line",
    "a_median",
    "b_median",
    "by",
]
_TITLES = {
    "config": "Settings that differ",
    "metrics": "Metrics",
    "messages": "Messages in only one run",
}
_OVERVIEW = 20  # rows of each part, or each side's messages, when no part is chosen


def _row(row: dict[str, Any]) -> Row:
    only_in = "a" if row["b_type"] is None else "b" if row["a_type"] is None else None
    return {**row, **{side: typed(row[side], row[f"{side}_type"]) for side in "ab"}, "only_in": only_in}


def _places(row: Row) -> set[tuple[str, int]]:
    return {(row[f"{side}_file"], row[f"{side}_line"]) for side in "ab" if row[f"{side}_file"]}


def _change(a: float | None, b: float | None) -> str:
    if not a or b is None or a == b or not math.isfinite(ratio := (b - a) / abs(a)):
        return ""
    return f"{ratio:+.1%}" if abs(ratio) < 10 else f"×{b / a:.3g}"


def _compared(row: Row) -> Row:
    a, b = (row[f"{side}_median" if row["by"] == "median" else side] for side in "ab")
    return {"metric": row["key"], "by": row["by"], "a": a, "b": b, "change": _change(a, b)}


def _print_part(part: str, rows: list[Row], runs: dict[str, Row], most: int | None) -> None:
    shown: list[Row]
    if part == "messages":
        shown = [
            {
                "in": side,
                "count": row[side],
                "line": line_in(runs[side], row[f"{side}_file"], row[f"{side}_line"]),
                "pattern": readable(row["key"]),
            }
            for side in "ab"
            for row in [row for row in rows if row["only_in"] == side][:most]
        ]
    elif part == "metrics":
        shown = list(map(_compared, rows[:most]))
    else:
        shown = [
            {
                "key": row["key"],
                **{side: row[f"{side}_type"] and readable(row[side]) for side in "ab"},
            }
            for row in rows[:most]
        ]
    write_heading(_TITLES[part] + ("" if rows else ": none"))
    if shown:
        print_rows(shown, list(shown[0]), None)
    if len(shown) < len(rows):
        write(f"… and {len(rows) - len(shown):,} more; --{part} shows all\n")


@click.command()
@click.argument("a", shell_complete=complete_run)
@click.argument("b", shell_complete=complete_run)
@click.option("--config", is_flag=True, help="The settings that differ.")
@click.option(
    "--metrics", is_flag=True, help="The last value of each metric, or a rate's or a duration's median."
)
@click.option("--messages", is_flag=True, help="The message patterns that only one run has.")
@reveal_option
@index_option
@format_options
def diff(archive: Archive, a: str, b: str, reveal: bool, output_format: str | None, **parts: bool) -> None:
    """Compare two runs: their settings, metrics and messages.

    \b
    Examples:
      logsearch diff sft-baseline sft-high-lr
      logsearch diff sft-baseline sft-high-lr --config --json
    """
    rows = [_row(row) for row in archive.diff(a, b, reveal=reveal, **parts).to_pylist()]
    if not rows:
        unread = parts["config"] and not any(len(archive.config(run=name)) for name in (a, b))
        note("no settings found in either run" if unread else "no differences found")
    if output_format or not rows:
        return exit_unless(print_rows(rows, _FIELDS, output_format))
    runs: dict[str, Row] = {side: run_rows(archive, name)[0][0] for side, name in (("a", a), ("b", b))}
    for side, run in runs.items():
        write(f"{side}: {styled(run['run'], bold=True)}\n")
    chosen = [part for part in _TITLES if parts[part]]
    if not chosen:  # a setting that differs need not be shown again as a message
        told = {place for row in rows if row["part"] == "config" for place in _places(row)}
        rows = [row for row in rows if row["part"] != "messages" or told.isdisjoint(_places(row))]
    for part in chosen or _TITLES:
        _print_part(part, [row for row in rows if row["part"] == part], runs, None if chosen else _OVERVIEW)
