"""`logsearch why`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import (
    ended_options,
    format_options,
    host_option,
    index_option,
    reveal_option,
    run_option,
)
from logsearch.cli.output import Row, exit_unless, note, print_rows, write
from logsearch.cli.prose import OUTCOME_COLOURS, heading, listed, place, plural, ranks_text, say
from logsearch.queries import reports
from logsearch.reports.failures import failures_by

_TRACEBACK_LINES = 60
_SUMMARY_ROWS = 12
_EVIDENCE_LINES = 6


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
    who = f"{ranks_text(row['suspects'])}{hosts}"
    if row["cause"] == "collective_mismatch":
        return f"{who} called another collective than the rest"
    return f"the others {'lost' if row['cause'] in ('network_error', 'nccl_error') else 'were waiting for'} {who}"


def message_of(row: Row) -> str:
    text: str = row["message"].strip()
    return text if len(text) <= 2000 else f"{text[:1000]} … {text[-1000:]}"


def blame_text(row: Row) -> str:
    """Such as `this points at the node gpu-14`."""
    hosts = listed(row["blamed_hosts"])
    return (
        "this points "
        + {
            "node": f"at the node{'s' * (len(row['blamed_hosts']) > 1)} {hosts}"
            if hosts
            else "at a node, but the logs do not say which",
            "network": f"at the network, on {hosts}" if hosts else "at the network, and at no one host",
            "program": "at the program, and at no host",
            "outside": "outside the job: it was told to stop",
        }[row["points_at"]]
    )


def _print_blame(row: Row, detailed: bool) -> None:
    """In a long list, only where it is more than the cause's name says."""
    if row["points_at"] and (detailed or row["blamed_hosts"]):
        say(blame_text(row), "  ", bold=bool(row["blamed_hosts"]))
    others = [each for each in row["evidence"] if (each["file"], each["line"]) != (row["file"], row["line"])]
    for each in others[: _EVIDENCE_LINES if detailed else bool(row["blamed_hosts"])]:
        say(place(each["file"], each["line"], 2), "  ", fg="magenta")
        say(each["text"].strip(), "    ")
    if detailed and others[_EVIDENCE_LINES:]:
        say(f"… {len(others) - _EVIDENCE_LINES:,} more lines of evidence, which --json gives", "  ", dim=True)


def _print_attempt(row: Row, several: bool, detailed: bool) -> None:
    name = f"{row['run']} attempt {row['attempt']}" if several else row["run"]
    heading(name, verdict_text(row), fg=OUTCOME_COLOURS[row["outcome"]])
    if row["suspects"]:
        say(suspects_text(row), "  ", bold=True)
    if row["outcome"] == "unknown" or (row["outcome"] == "ok" and not detailed):
        return _print_blame(row, detailed)
    say(place(row["file"], row["line"], 2), "  ", fg="magenta")
    lines = row["traceback"] if detailed else []
    if len(lines) > _TRACEBACK_LINES:
        lines = [lines[0], f"  … {len(lines) - _TRACEBACK_LINES} more lines", *lines[1 - _TRACEBACK_LINES :]]
    for line in lines or [message_of(row)]:
        say(line, "    ", most=6 if detailed else 3)
    _print_blame(row, detailed)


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
        first, last = (f"{row[name].astimezone():%Y-%m-%d}" for name in ("first_seen", "last_seen"))
        lead = f"{plural(row['runs'], 'run')}, {first if first == last else f'{first} to {last}'}, "
        say(lead + place(row["file"], row["line"], room + 2 + len(lead)), " " * (room + 2), dim=True)


@click.command()
@run_option
@click.option("--failed", is_flag=True, help="Only the attempts that failed.")
@click.option(
    "--by",
    type=click.Choice(["cause", "host", "message"]),
    help="Count the failures by cause, host or message.",
)
@ended_options
@click.option("--job", multiple=True, metavar="ID", help="Only the attempts of this job of the scheduler.")
@click.option(
    "--user", multiple=True, metavar="NAME", help="Only this user's, by the indexed output of sacct."
)
@host_option
@click.option("--like", metavar="RUN", help="Only the attempts that failed as this run last did.")
@click.option("--traceback", is_flag=True, help="Print tracebacks, as is done for a single run.")
@click.option("--signatures", multiple=True, metavar="FILE", help="A TOML file of your own failure messages.")
@reveal_option
@format_options
@index_option
def why(archive: Archive, traceback: bool, output_format: str | None, **options: Any) -> None:
    """Say how each attempt ended, and what failed first.

    \b
    Examples:
      logsearch why --run pretrain-4217
      logsearch why --by host
      logsearch why --since 7d --by message
      logsearch why --like pretrain-4217
    """
    rows, columns = reports.why(archive, chained=bool(output_format), **options)
    failed, by, timed = options["failed"], options["by"], options["since"] or options["until"]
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
    if not rows and (failed or by or timed):
        nothing = (
            "no failure names a host"
            if by == "host"
            else f"no attempt {'failed' if failed or by else 'ended'}"
        )
        note(nothing + " in that time" * bool(timed))
    elif not rows:
        picked = [f"--{name}" for name in ("job", "user", "host") if options[name]]
        note(
            f"no attempt passes {' and '.join(picked)}"
            if picked
            else "only jobs have verdicts, and `logsearch runs` shows none"
        )
    exit_unless(rows)
