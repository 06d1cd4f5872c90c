"""Draws counts over time as bars."""

from collections.abc import Sequence
from typing import Any

from logsearch.cli.output import Row, harmless, styled, write
from logsearch.cli.prose import width
from logsearch.finding.choices import PERIODS

_EIGHTHS = " ▏▎▍▌▋▊▉"
_WIDEST_LABEL = 30


def _label(name: str, value: Any) -> str:
    if name in PERIODS:
        return format(value.astimezone(), "%Y-%m-%d" if name == "day" else "%Y-%m-%d %H:%M")
    text = "-" if value is None else harmless(str(value))
    return text if len(text) <= _WIDEST_LABEL else "…" + text[1 - _WIDEST_LABEL :]


def _skips(above: Row, row: Row, fields: Sequence[str]) -> bool:
    """Whether periods with no match lie between two rows."""
    *others, last = fields
    if last not in PERIODS or any(above[name] != row[name] for name in others):
        return False
    return bool((row[last] - above[last]).total_seconds() > 1.5 * PERIODS[last])  # a day may have 25 hours


def print_histogram(rows: Sequence[Row], fields: Sequence[str]) -> None:
    if not rows:
        return
    table = [
        [*fields, "count"],
        *([*(_label(n, row[n]) for n in fields), f"{row['count']:,}"] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    head, *lines = (
        "  ".join([*map(str.ljust, cells[:-1], widths), cells[-1].rjust(widths[-1])]) for cells in table
    )
    room = max((width() or 80) - len(head) - 2, 5)
    most = max(row["count"] for row in rows)
    write(styled(head, bold=True) + "\n")
    for number, (row, line) in enumerate(zip(rows, lines, strict=True)):
        if number and _skips(rows[number - 1], row, fields):
            write(styled("⋮", dim=True) + "\n")
        whole, part = divmod(max(8 * room * row["count"] // most, 1), 8)
        write(f"{line} {styled(('█' * whole + _EIGHTHS[part]).rstrip(), fg='cyan')}\n")
