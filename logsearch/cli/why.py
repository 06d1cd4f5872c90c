"""`logsearch why`."""

from collections import Counter
from typing import TYPE_CHECKING, Literal

import click

from logsearch.api import Archive
from logsearch.cli.options import format_options, index_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows, print_table, write
from logsearch.cli.prose import OUTCOME_COLOURS, heading, listed, place, plural, ranks_text, say

if TYPE_CHECKING:
    import pyarrow as pa

_TRACEBACK_LINES = 60
_SUMMARY_ROWS = 12


def verdict_text(row: Row) -> str:
    """Such as `failed: cuda_oom on rank 3 (node2)`."""
    if row["outcome"] != "failed":
        return str(row["outcome"])
    text = f"failed: {row['cause']}"
    if len(row["ranks"]) > 1:
        return f"{text} on {ranks_text(row['ranks'])}"
    if row["rank"] is not None:
        return f"{text} on rank {row['rank']}" + (f" ({row['host']})" if row["host"] else "")
    return f"{text} on {row['host']}" if row["host"] else text


def suspects_text(row: Row) -> str:
    hosts = f" ({listed(row['suspect_hosts'])})" if row["suspect_hosts"] else ""
    return f"the others were waiting for {ranks_text(row['suspects'])}{hosts}"


def message_of(row: Row) -> str:
    text: str = row["message"].strip()
    return text if len(text) <= 2000 else f"{text[:1000]} … {text[-1000:]}"


def _print_attempt(row: Row, several: bool, detailed: bool) -> None:
    name = f"{row['run']} attempt {row['attempt']}" if several else row["run"]
    heading(name, verdict_text(row), fg=OUTCOME_COLOURS[row["outcome"]])
    if row["suspects"]:
        say(suspects_text(row), "  ", bold=True)
    if row["outcome"] == "unknown" or (row["outcome"] == "ok" and not detailed):
        return
    say(place(row["file"], row["line"], 2), "  ", fg="magenta")
    lines = row["traceback"] if detailed else []
    if len(lines) > _TRACEBACK_LINES:
        lines = [lines[0], f"  … {len(lines) - _TRACEBACK_LINES} more lines", *lines[1 - _TRACEBACK_LINES :]]
    for line in lines or [message_of(row)]:
        say(line, "    ", most=6 if detailed else 3)


def _print_summary(table: "pa.Table") -> None:
    from logsearch.reports.why.summary import failures_by

    outcomes = Counter(table["outcome"].to_pylist())
    counts = ", ".join(f"{outcomes[name]:,} {name}" for name in ("failed", "ok", "unknown") if outcomes[name])
    write(f"\n{plural(len(table), 'attempt')}: {counts}\n")
    for key, other in (("cause", "hosts"), ("host", "causes")) if outcomes["failed"] > 1 else ():
        rows = failures_by(table, key).to_pylist()[: _SUMMARY_ROWS if key == "host" else None]
        write("\n" * bool(rows))
        print_rows(
            ({**row, other: listed(row[other], 3) or None} for row in rows), [key, "failures", other], None
        )


@click.command()
@run_option
@click.option("--failed", is_flag=True, help="Only the attempts that failed.")
@click.option("--by", type=click.Choice(["cause", "host"]), help="Count the failures by cause or by host.")
@click.option("--traceback", is_flag=True, help="Print tracebacks, as is done for a single run.")
@click.option("--signatures", multiple=True, metavar="FILE", help="A TOML file of your own failure messages.")
@format_options
@index_option
def why(
    archive: Archive,
    run: tuple[str, ...],
    failed: bool,
    by: Literal["cause", "host"] | None,
    traceback: bool,
    signatures: tuple[str, ...],
    output_format: str | None,
) -> None:
    """Say how each attempt ended, and what failed first.

    \b
    Examples:
      logsearch why --run pretrain-4217
      logsearch why --by host
    """
    table = archive.why(run=run, failed=failed, by=by, signatures=signatures)
    if output_format:
        print_table(table, output_format)
    elif by:
        lists = [name for name in table.column_names if name in ("causes", "hosts", "runs")]
        rows = (
            {**row, **{name: listed(row[name], 3) or None for name in lists}} for row in table.to_pylist()
        )
        print_rows(rows, [by, "failures", *lists], None)
    else:
        attempts = table.to_pylist()
        several = {row["run"] for row in attempts if row["attempt"] > 1}
        single = len({row["run"] for row in attempts}) == 1
        for row in attempts:
            _print_attempt(row, row["run"] in several, traceback or single)
        if len(attempts) > 1:
            _print_summary(table)
    if not len(table) and (failed or by):
        note("no failure names a host" if by == "host" else "no attempt failed")
    exit_unless(len(table))
