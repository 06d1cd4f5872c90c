"""`logsearch why`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from logsearch.api import Archive
from logsearch.cli.options import format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows, write
from logsearch.cli.prose import OUTCOME_COLOURS, heading, listed, place, plural, ranks_text, say
from logsearch.queries import reports
from logsearch.reports.failures import failures_by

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


def _print_summary(attempts: list[dict[str, Any]]) -> None:
    outcomes = Counter(row["outcome"] for row in attempts)
    counts = ", ".join(f"{outcomes[name]:,} {name}" for name in ("failed", "ok", "unknown") if outcomes[name])
    write(f"\n{plural(len(attempts), 'attempt')}: {counts}\n")
    for key, other in (("cause", "hosts"), ("host", "causes")) if outcomes["failed"] > 1 else ():
        rows = failures_by(attempts, key)[: _SUMMARY_ROWS if key == "host" else None]
        write("\n" * bool(rows))
        print_rows(
            ({**row, other: listed(row[other], 3) or None} for row in rows), [key, "failures", other], None
        )


def _print_messages(rows: Sequence[Row]) -> None:
    room = max((len(f"{row['count']:,}") for row in rows), default=0)
    for row in rows:
        say(f"{row['cause']}: {row['pattern']}", f"{row['count']:>{room},}  ")
        lead = f"{plural(row['runs'], 'run')}, "
        say(lead + place(row["file"], row["line"], room + 2 + len(lead)), " " * (room + 2), dim=True)


@click.command()
@run_option
@click.option("--failed", is_flag=True, help="Only the attempts that failed.")
@click.option(
    "--by",
    type=click.Choice(["cause", "host", "message"]),
    help="Count the failures by cause, host or message.",
)
@click.option(
    "--since", metavar="TIME", help="Only attempts that ended from this time on: 2025-06-01, or 7d."
)
@click.option("--until", metavar="TIME", help="Only attempts that ended up to this time.")
@click.option("--traceback", is_flag=True, help="Print tracebacks, as is done for a single run.")
@click.option("--signatures", multiple=True, metavar="FILE", help="A TOML file of your own failure messages.")
@reveal_option
@format_options
@index_option
def why(
    archive: Archive,
    run: tuple[str, ...],
    failed: bool,
    by: str | None,
    since: str | None,
    until: str | None,
    traceback: bool,
    signatures: tuple[str, ...],
    reveal: bool,
    output_format: str | None,
) -> None:
    """Say how each attempt ended, and what failed first.

    \b
    Examples:
      logsearch why --run pretrain-4217
      logsearch why --by host
      logsearch why --since 7d --by message
    """
    rows, columns = reports.why(archive, run, failed, by, since, until, signatures, reveal)
    if output_format:
        print_rows(rows, list(columns), output_format)
    elif by == "message":
        _print_messages(rows)
    elif by:
        lists = [name for name in columns if name in ("causes", "hosts", "runs")]
        shown = ({**row, **{name: listed(row[name], 3) or None for name in lists}} for row in rows)
        print_rows(shown, [by, "failures", *lists], None)
    else:
        several = {row["run"] for row in rows if row["attempt"] > 1}
        single = len({row["run"] for row in rows}) == 1
        for row in rows:
            _print_attempt(row, row["run"] in several, traceback or single)
        if len(rows) > 1:
            _print_summary(rows)
    if not rows and (failed or by or since or until):
        nothing = (
            "no failure names a host"
            if by == "host"
            else f"no attempt {'failed' if failed or by else 'ended'}"
        )
        note(nothing + " in that time" * bool(since or until))
    exit_unless(rows)
