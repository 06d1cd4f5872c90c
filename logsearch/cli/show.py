"""`logsearch show`."""

import math

import click

from logsearch.api import Archive
from logsearch.cli.options import complete_run, format_options, index_option
from logsearch.cli.output import Row, exit_unless, harmless, print_rows, size_text, styled, write
from logsearch.cli.prose import OUTCOME_COLOURS, heading, line_in, listed, place, plural, ranks_text, say
from logsearch.cli.why import message_of, suspects_text, verdict_text
from logsearch.reports.kept import SHOW

_BLOCKS = "▁▂▃▄▅▆▇█"
_NAME = 22
_STALLS = 3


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


def _label(name: str) -> str:
    return f"  {name:<10}"


def _print_facts(row: Row) -> None:
    if row["outcome"] == "failed":
        say(message_of(row), _label("cause"), most=2)
        say(place(row["file"], row["line"], len(_label(""))), _label(""), fg="magenta")
    if row["suspects"]:
        say(suspects_text(row), _label("suspects"))
    time = [duration_text(row["seconds"])] if row["seconds"] else []
    time += [f"from {row['start']:%Y-%m-%d %H:%M}"] if row["start"] else []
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
        name = name if len(name) <= room else name[: room - 1] + "…"
        numbers = f"{_number(metric['first']):>9}  {_number(metric['last']):>9}  {metric['count']:>6}"
        write(f"  {name:<{room}}  {numbers}  {styled(sparkline(metric['curve']), fg='cyan')}\n")


def _print_troubles(row: Row) -> None:
    write("\n" * bool(row["stalls"] or row["warnings"]))
    for number, stall in enumerate(sorted(row["stalls"], key=lambda stall: -stall["seconds"])[:_STALLS]):
        took = f"{duration_text(stall['seconds'])} to reach step {stall['step']}"
        where = "line " * (row["files"] == 1) + str(line_in(row, stall["file"], stall["line"]))
        say(
            f"{took}, usually {duration_text(stall['usual'])} ({where})",
            _label("" if number else "stalls"),
        )
    if len(row["stalls"]) > _STALLS:
        say(f"and {len(row['stalls']) - _STALLS} more", _label(""))
    for number, warning in enumerate(row["warnings"]):
        say(f"{warning['count']:,}× {warning['pattern']}", _label("" if number else "warnings"), most=2)


@click.command()
@click.argument("run", shell_complete=complete_run)
@format_options
@index_option
def show(archive: Archive, run: str, output_format: str | None) -> None:
    """Sum a run up on one screen: outcome, duration, metrics, stalls and warnings.

    \b
    Example:
      logsearch show sft-high-lr
    """
    rows = list(archive._rows(SHOW, [run]))
    if output_format:
        print_rows(rows, list(SHOW.columns), output_format)
    else:
        for number, row in enumerate(rows):
            write("\n" * bool(number))
            # The rank that reported a hang is only a witness.
            witness = {"rank": None, "host": None} if row["suspects"] else {}
            heading(
                row["run"],
                verdict_text({**row, **witness, "ranks": []}),
                fg=OUTCOME_COLOURS.get(row["outcome"]),
            )
            _print_facts(row)
            if row["metrics"]:
                _print_metrics(row["metrics"])
            _print_troubles(row)
    exit_unless(rows)
