"""`logsearch hosts` and `logsearch goodput`."""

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
from logsearch.cli.output import exit_unless, note, print_rows
from logsearch.cli.prose import listed
from logsearch.queries import cluster


@click.command()
@run_option
@host_option
@ended_options
@reveal_option
@format_options
@index_option
def hosts(archive: Archive, output_format: str | None, **options: Any) -> None:
    """List the hosts, with the failures blamed on each out of the attempts that ran there.

    Index the nodes' own logs and the output of sacct too, for more evidence.

    \b
    Examples:
      logsearch hosts --since 7d
      logsearch why --host gpu-014 --failed
    """
    rows, columns = cluster.hosts(archive, **options)
    if output_format:
        print_rows(rows, list(columns), output_format)
    elif rows:
        for row in rows:
            row["causes"] = listed(row["causes"], 3) or None
            row["last_failure"] = row["last_failure"] and f"{row['last_failure'].astimezone():%Y-%m-%d %H:%M}"
        print_rows(rows, ["host", "attempts", "failures", "causes", "events", "last_failure"], None)
    if not rows and (given := [f"--{name}" for name in ("host", "since", "until") if options[name]]):
        note(f"no host passes {' and '.join(given)}")
    elif not rows:
        note("no attempt names its hosts; NCCL_DEBUG=INFO prints them, and sacct's NodeList has them")
    exit_unless(rows)


@click.command()
@run_option
@ended_options
@reveal_option
@format_options
@index_option
def goodput(archive: Archive, reveal: bool, output_format: str | None, **options: Any) -> None:
    """List the trainings that were resumed, with the GPU hours that failures cost each.

    \b
    Examples:
      logsearch goodput --since 30d
      logsearch plot loss --chain --run llama-88140
    """
    rows, columns = cluster.goodput(archive, **options)
    if output_format:
        print_rows(rows, list(columns), output_format)
    elif rows:
        for row in rows:
            row |= {name: row[name] and round(row[name], 1) for name in ("gpu_hours", "lost_gpu_hours")}
            row["goodput"] = None if row["goodput"] is None else f"{row['goodput']:.1%}"
        print_rows(rows, [name for name in columns if name not in ("runs", "file", "line")], None)
    if not rows:
        note("no attempt resumes another" + " in that time" * bool(options["since"] or options["until"]))
    exit_unless(rows)
