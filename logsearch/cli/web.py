"""The `serve` and `report` commands."""

import socket
import sys

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import index_option, list_option, run_option
from logsearch.cli.output import exit_unless, note, size_text, write
from logsearch.cli.prose import plural
from logsearch.web.extra import package_folder


def _announce(url: str, port: int, loopback: bool) -> None:
    write(url + "\n")
    sys.stdout.flush()
    if loopback:
        note(f"From another machine, first run: ssh -L {port}:localhost:{port} {socket.gethostname()}")
    else:
        note(
            "Other machines can connect, and nothing is encrypted. An ssh tunnel to the default host is safer."
        )
    note("Whoever has this URL can read the index. Ctrl-C stops the server.")


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="0 picks a free one. Default: 8765 if it is free.",
)
@click.option(
    "--host", default="127.0.0.1", metavar="HOST", help="The address to listen on. Default: 127.0.0.1."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=60,
    metavar="SECONDS",
    help="The longest that one request may take. Default: 60.",
)
@index_option
def serve(archive: Archive, host: str, port: int | None, timeout: float) -> None:
    """Serve a web page of runs, curves, searches and logs. The first line printed is the URL to open.

    \b
    Example:
      logsearch serve --port 8765
    """
    for package in "starlette", "uvicorn", "plotly":
        package_folder(package)
    from logsearch.web import server

    server.serve(archive, host, port, timeout, _announce)


@click.command()
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    metavar="FILE.html",
    help="The file to write.",
)
@run_option
@click.option(
    "--since",
    metavar="TIME",
    help="Only runs with an attempt that ended since this time, or this long ago (7d).",
)
@click.option("--until", metavar="TIME", help="Likewise, up to this time.")
@click.option("--failed", is_flag=True, help="Only runs with an attempt that failed.")
@list_option("--columns", metavar="NAME,...", help="Settings and metrics to add to the table of runs.")
@index_option
def report(
    archive: Archive,
    output: str,
    run: tuple[str, ...],
    since: str | None,
    until: str | None,
    failed: bool,
    columns: str | None,
) -> None:
    """Write one HTML file about the chosen runs, which opens with no server and no network.

    \b
    Examples:
      logsearch report --since 7d -o week.html
      logsearch report --run 'sft-*' --columns learning_rate,eval_loss -o sweep.html
    """
    from logsearch.store.privacy import create_like
    from logsearch.web.report import report

    made = report(archive, list(run), since, until, failed, columns.split(",") if columns else [])
    if made is None:
        note("no run is chosen, so nothing was written")
    else:
        with create_like(archive.path, output) as file:
            size = file.write(made.html.encode("utf-8", "replace"))
        brief = f", {made.detailed:,} of them in detail" if made.detailed < made.runs else ""
        note(f"wrote {output}: {plural(made.runs, 'run')}{brief}, {size_text(size)}")
    exit_unless(made)
