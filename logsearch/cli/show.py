"""`logsearch show`."""

import math
from collections.abc import Sequence

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import complete_run, format_options, index_option, reveal_option, run_option
from logsearch.cli.output import Row, exit_unless, harmless, print_rows, size_text, styled, write
from logsearch.cli.prose import (
    OUTCOME_COLOURS,
    heading,
    line_in,
    listed,
    place,
    plural,
    ranks_text,
    say,
    width,
)
from logsearch.cli.why import message_of, suspects_text, verdict_text
from logsearch.queries import reports
from logsearch.reports.definitions import SHOW

_BLOCKS = "▁▂▃▄▅▆▇█"
_NAME = 22
_STALLS = 3
_WIDE = 120  # columns


def sparkline(values: list[float]) -> str:
    """A block for each value, and `!` for one that is not finite."""
    finite = [value for value in values if math.isfinite(value)]
    low, high = min(finite, default=0) / 2, max(finite, default=0) / 2  # halved, so that the span is finite
    span = math.inf if math.isclose(low, high) else high - low  # means of one value differ by rounding
    return "".join(
        _BLOCKS[round(7 * ((value / 2 - low) / span))] if math.isfinite(value) else "!" for value in values
    )


def duration_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def _cut(name: str, room: int) -> str:
    return name if len(name) <= room else name[: room - 1] + "…"


def _label(name: str) -> str:
    return f"  {name:<10}"


def _print_facts(row: Row) -> None:
    if row["outcome"] == "failed":
        say(message_of(row), _label("cause"), most=2)
        say(place(row["file"], row["line"], len(_label(""))), _label(""), fg="magenta")
    if row["suspects"]:
        say(suspects_text(row), _label("suspects"))
    time = [duration_text(row["seconds"])] if row["seconds"] else []
    time += [f"from {row['start'].astimezone():%Y-%m-%d %H:%M}"] if row["start"] else []
    time += [f"to step {row['last_step']}"] if row["last_step"] is not None else []
    time += [plural(row["attempts"], "attempt")] if row["attempts"] > 1 else []
    who = [ranks_text(row["ranks"])] if row["ranks"] else []
    who += [listed(row["hosts"])] if row["hosts"] else []
    size = [plural(row["files"], "file"), plural(row["lines"], "line"), size_text(row["bytes"])]
    for name, text in (("ran", ", ".join(time)), ("where", " on ".join(who)), ("logs", ", ".join(size))):
        if text:
            say(text, _label(name))


def _print_metrics(metrics: list[Row]) -> None:
    names = [harmless(metric["name"]) for metric in metrics]
    room = min(max(map(len, [*names, "metric"])), _NAME)
    titles = f"{'metric':<{room}}  {'first':>9}  {'last':>9}  {'points':>6}"
    write(f"\n  {styled(titles, bold=True)}\n")
    for name, metric in zip(names, metrics, strict=True):
        numbers = f"{_number(metric['first']):>9}  {_number(metric['last']):>9}  {metric['count']:>6}"
        write(f"  {_cut(name, room):<{room}}  {numbers}  {styled(sparkline(metric['curve']), fg='cyan')}\n")


def _where(row: Row, found: Row) -> str:
    return ("line " if row["files"] == 1 else "") + str(line_in(row, found["file"], found["line"]))


def _print_spikes(row: Row) -> None:
    for number, spike in enumerate(row["spikes"]):
        text = f"{spike['name']} {_number(spike['value'])}"
        text += "" if spike["step"] is None else f" at step {spike['step']}"
        if spike["usual"] is not None:
            text += f", usually {_number(spike['usual'])}"
        elif spike["points"] > 1:
            text += f", and {plural(spike['points'] - 1, 'more point')}"
        say(f"{text} ({_where(row, spike)})", _label("" if number else "spikes"))
    if more := row["spike_count"] - len(row["spikes"]):
        say(f"and {more:,} more, which `logsearch spikes` lists", _label(""))


def _print_troubles(row: Row) -> None:
    write("\n" * bool(row["spikes"] or row["stalls"] or row["warnings"]))
    _print_spikes(row)
    for number, stall in enumerate(sorted(row["stalls"], key=lambda stall: -stall["seconds"])[:_STALLS]):
        took = f"{duration_text(stall['seconds'])} to reach step {stall['step']}"
        say(
            f"{took}, usually {duration_text(stall['usual'])} ({_where(row, stall)})",
            _label("" if number else "stalls"),
        )
    if len(row["stalls"]) > _STALLS:
        say(f"and {len(row['stalls']) - _STALLS} more", _label(""))
    for number, warning in enumerate(row["warnings"]):
        say(f"{warning['count']:,}× {warning['pattern']}", _label("" if number else "warnings"), most=2)


def _print_screen(row: Row) -> None:
    # The rank that reported a hang is only a witness.
    witness = {"rank": None, "host": None} if row["suspects"] else {}
    heading(row["run"], verdict_text({**row, **witness, "ranks": []}), fg=OUTCOME_COLOURS.get(row["outcome"]))
    _print_facts(row)
    if row["metrics"]:
        _print_metrics(row["metrics"])
    _print_troubles(row)


def _cells(row: Row) -> Row:
    main: Row = next(iter(row["metrics"]), {})
    return {
        "run": row["run"],
        "outcome": row["cause"] or row["outcome"],
        "ran": duration_text(row["seconds"]) if row["seconds"] else None,
        "step": row["last_step"],
        "metric": main.get("name"),
        "last": float(f"{main['last']:.4g}") if main else None,
        "spikes": row["spike_count"] or None,
        "curve": sparkline(main["curve"]) if main else None,
    }


def _print_lines(rows: Sequence[Row]) -> None:
    """A narrow terminal has no room for the curve. Where all runs have the same main metric, that heads its column."""
    lines = list(map(_cells, rows))
    columns = list(lines[0])
    names = {line["metric"] for line in lines} - {None}
    if len(names) == 1 and (name := _cut(harmless(names.pop()), _NAME)) not in columns:
        lines = [{**line, name: line["last"]} for line in lines]
        columns = [name if column == "last" else column for column in columns if column != "metric"]
    if (width() or _WIDE) < _WIDE:
        lines = [{**line, "metric": line["metric"] and _cut(line["metric"], 10)} for line in lines]
        columns.remove("curve")
    print_rows(lines, columns, None)


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...", shell_complete=complete_run)
@run_option
@click.option("--full", is_flag=True, help="A screen for each run, though there are several.")
@reveal_option
@format_options
@index_option
def show(
    archive: Archive,
    runs: tuple[str, ...],
    run: tuple[str, ...],
    full: bool,
    reveal: bool,
    output_format: str | None,
) -> None:
    """Sum a run up on one screen: outcome, duration, metrics, spikes, stalls and warnings.

    Several runs get a line each.

    \b
    Examples:
      logsearch show sft-high-lr
      logsearch show 'sft-*'
    """
    rows = reports.show(archive, runs + run, reveal)
    if output_format:
        print_rows(rows, list(SHOW.columns), output_format)
    elif len(rows) > 1 and not full:
        _print_lines(rows)
    else:
        for number, row in enumerate(rows):
            write("\n" * bool(number))
            _print_screen(row)
    exit_unless(rows)
