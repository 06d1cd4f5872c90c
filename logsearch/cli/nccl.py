"""`logsearch nccl`."""

from collections import defaultdict
from itertools import groupby

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, note, print_rows, write
from logsearch.cli.prose import heading, listed, place, plural, ranks_text, say, spans
from logsearch.queries.reports import report_rows
from logsearch.reports.definitions import NCCL

_RINGS = 4


def _label(name: str) -> str:
    return f"    {name:<11}"


def _print_rings(row: Row, everything: bool) -> None:
    channels = defaultdict(list)
    for channel, ring in enumerate(row["rings"]):
        channels[tuple(ring)].append(channel)
    for number, (ring, sharing) in enumerate(channels.items()):
        if number == _RINGS and not everything:
            say(f"and {len(channels) - _RINGS} more; --all prints them", _label(""))
            break
        order = spans(ring, len(ring)).replace(",", " ") + (" …" if len(ring) < row["nranks"] else "")
        which = f"channel{'s' * (len(sharing) > 1)} {spans(sharing)}"
        say(f"{which}: {order}", _label("" if number else "rings"), most=10_000 if everything else 2)


def _print_communicator(row: Row, alike: int, everything: bool) -> None:
    title = f"{row['comm']}: {len(row['complete'])} of {plural(row['nranks'], 'rank')} completed init"
    say(
        title + (f" (and {alike} more like it)" if alike else ""),
        "  ",
        fg="red" if row["missing"] else "green",
    )
    began = sorted(set(row["missing"]).difference(row["absent"], row["unlogged"]))
    states = {"never began": row["absent"], "began, and never completed": began, "no log": row["unlogged"]}
    for state, ranks in states.items():
        if ranks:
            known = [row["global_ranks"][rank] for rank in ranks]
            also = "" if known == ranks or None in known else f" (global {ranks_text(known)})"
            colon = ":" * (state == "no log")
            say(
                f"{ranks_text(ranks)}{also}{colon} {state}",
                _label("missing"),
                fg="yellow" if colon else "red",
            )
    if row["parent"]:
        say(row["parent"], _label("split from"))
    known = [rank for rank in row["global_ranks"] if rank is not None]
    if any(rank not in (None, own) for own, rank in enumerate(row["global_ranks"])):
        say(f"global {ranks_text(known)}", _label("members"))
    say(listed(row["hosts"], len(row["hosts"]) if everything else 4), _label("hosts"), most=10_000)
    if row["channels"]:
        say(str(row["channels"]), _label("channels"))
    if row["transports"]:
        say(", ".join(f"{count:,} {name}" for name, count in row["transports"].items()), _label("links"))
    if row["sockets"]:
        say("traffic goes over TCP sockets, not InfiniBand or RoCE", _label("warning"), fg="yellow")
    _print_rings(row, everything)
    say(place(row["file"], row["line"], len(_label(""))), _label("init"), fg="magenta")


def _likeness(row: Row) -> object:
    """Healthy communicators of one size and fabric are printed once."""
    return (
        row["comm"]
        if row["missing"]
        else (row["nranks"], len(row["hosts"]), row["channels"], frozenset(row["transports"]))
    )


@click.command()
@run_option
@click.option("--all", "everything", is_flag=True, help="Print every ring, and communicators that are alike.")
@reveal_option
@format_options
@index_option
def nccl(
    archive: Archive, run: tuple[str, ...], everything: bool, reveal: bool, output_format: str | None
) -> None:
    """Show each NCCL communicator: its ranks, hosts, transports and rings.

    \b
    Example:
      logsearch nccl --run pretrain-4242
    """
    rows = list(report_rows(archive, NCCL, run, reveal))
    if output_format:
        print_rows(rows, list(NCCL.columns), output_format)
    else:
        several = {row["run"] for row in rows if row["attempt"] > 1}
        for number, ((name, attempt), group) in enumerate(
            groupby(rows, lambda row: (row["run"], row["attempt"]))
        ):
            comms = list(group)
            versions = sorted({comm["version"] for comm in comms} - {None})
            write("\n" * bool(number))
            about = plural(len(comms), "communicator") + (f", NCCL {', '.join(versions)}" if versions else "")
            heading(f"{name} attempt {attempt}" if name in several else name, about)
            kinds = defaultdict(list)
            for comm in comms:
                kinds[comm["comm"] if everything or len(comms) <= 4 else _likeness(comm)].append(comm)
            for first, *alike in kinds.values():
                _print_communicator(first, len(alike), everything)
    if not rows:
        note("no NCCL communicators found; NCCL prints them when NCCL_DEBUG=INFO is set")
    exit_unless(rows)
