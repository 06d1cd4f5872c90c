"""Writes rows and messages, so that text from a log stays text in a terminal or a spreadsheet."""

import functools
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TextIO

from logsearch.lazy_regex import lazy_regex
from logsearch.store.losses import ADVICE, Loss

if TYPE_CHECKING:
    import pyarrow as pa

Row = Mapping[str, Any]

# Controls other than tab, the marks that reorder or break lines, and undecodable bytes of file names.
_UNSAFE = "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_NEEDS_QUOTES = lazy_regex('[",;\t\r\n]')
_FORMULA_STARTS = tuple("=+-@")
_MEASURED_ROWS = 5000
_JSON_ROWS = 64  # that are encoded together
told_losses: set[Loss] = set()


def harmless(text: str) -> str:
    """The text with every character that a terminal would act on spelled out."""
    return text if text.isprintable() else re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], text)


@functools.lru_cache(1)
def is_terminal(stream: TextIO) -> bool:
    """It is asked for each line, and would be a system call."""
    return stream.isatty()


def styled(text: str, **style: Any) -> str:
    """The text made harmless, in a `click.style` if stdout is a terminal that wants colour."""
    text = harmless(text)
    if not is_terminal(sys.stdout) or os.environ.get("NO_COLOR"):
        return text
    import click

    return click.style(text, **style)


def note(message: str) -> None:
    """Writes one line to stderr. The work goes on if nobody reads that."""
    if show := getattr(sys.stdout, "show", None):  # what waits for a pager comes first
        show()
    try:
        print(harmless(message), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def tell_losses(losses: Sequence[Loss]) -> None:
    """An `on_loss`. The command then exits with 2."""
    for loss in losses:
        if loss not in told_losses:
            told_losses.add(loss)
            note(f"logsearch: {loss} are damaged and cannot be read; {ADVICE}")


def write(text: str) -> None:
    """Writes to stdout as UTF-8, whatever the locale."""
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))


def exit_unless(found: object) -> None:
    """Ends with status 1 when nothing was found."""
    if not found:
        from click.exceptions import Exit

        raise Exit(1)


def pipe_closed() -> int:
    """The exit status for that. What is still buffered goes nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return 0


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 1000 or unit == "TB":
            break
        size /= 1000
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def _plain(value: Any) -> Any:
    """The value in the types that JSON has."""
    if isinstance(value, (date, time)):  # first, as the JSON encoder asks mostly for these
        return value.isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value)


def _csv_cell(value: Any, terminal: bool) -> str:
    if value is None:
        return ""
    if type(value) in (int, float) and abs(value) < math.inf:  # JSON spells them alike
        return repr(value)
    plain = value if type(value) is str else _plain(value)
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    if isinstance(value, str) and (
        text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    ):
        text = f"'{text}"  # a spreadsheet would run it as a formula
    text = harmless(text) if terminal else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _table_cell(value: Any) -> str:
    if type(value) is str and value.isprintable():
        return value
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    if type(value) is int:
        return str(value)
    plain = _plain(value.astimezone() if isinstance(value, datetime) and value.tzinfo else value)
    if plain is None:
        return "-"
    return harmless(plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)).expandtabs(1)


def _fitted(widths: list[int], numeric: list[bool]) -> list[int]:
    """Narrows the widest text columns until a row fits the terminal."""
    room = (os.get_terminal_size().columns or 80) - 2 * (len(widths) - 1)
    widths = [width if number else min(width, room) for width, number in zip(widths, numeric, strict=True)]
    texts = [column for column, number in enumerate(numeric) if not number]
    while texts and sum(widths) > room and widths[widest := max(texts, key=widths.__getitem__)] > 12:
        widths[widest] -= 1
    return widths


def _table_lines(rows: Iterable[Row], columns: Sequence[str]) -> Iterable[str]:
    rows = iter(rows)
    head = list(islice(rows, _MEASURED_ROWS))
    if not head:
        return
    terminal = sys.stdout.isatty()
    numeric = [all(isinstance(row[name], int | float | None) for row in head) for name in columns]
    widths = [max(len(name), *(len(_table_cell(row[name])) for row in head)) for name in columns]
    widths = _fitted(widths, numeric) if terminal else [min(width, 80) for width in widths]
    runs = {}
    if terminal and "run" in columns:
        from logsearch.shortening import shortened

        runs = shortened((_table_cell(row["run"]) for row in head), widths[columns.index("run")])

    layout = "  ".join(
        f"{{:{'>' if number else '<'}{width}}}" for width, number in zip(widths, numeric, strict=True)
    )

    def fitted(name: str, cell: str, width: int, number: bool) -> str:
        if number or len(cell) <= width:
            return cell
        cut = "…" + cell[1 - width :] if name in ("run", "file") else cell[: width - 1] + "…"
        return runs.get(cell, cut) if name == "run" else cut

    def line(cells: Iterable[str]) -> str:
        return layout.format(*(map(fitted, columns, cells, widths, numeric) if terminal else cells)).rstrip()

    yield styled(line(columns), bold=True)
    for row in chain(head, rows):
        yield line([_table_cell(row[name]) for name in columns])


def _json_lines(rows: list[Row], encode: Callable[[Any], str]) -> str:
    """Starting the encoder costs as much as a row does, so it makes an array of them, which is cut into lines."""
    try:
        text = encode(rows)[1:-1]
    except (ValueError, TypeError):  # NaN, or a key that is no text
        return _each_json_line(rows, encode) if rows[1:] else encode(_plain(rows[0])) + "\n"
    start = text[: text.find('"', 2) + 1]  # of each row; a value may hold objects that start so too
    if text.count(f"}}, {start}") != len(rows) - 1:
        return text + "\n" if len(rows) == 1 else _each_json_line(rows, encode)
    return text.replace(f"}}, {start}", f"}}\n{start}") + "\n"


def _each_json_line(rows: list[Row], encode: Callable[[Any], str]) -> str:
    return "".join(_json_lines([row], encode) for row in rows)


def _print_json(rows: Iterable[Row], names: list[str], terminal: bool) -> int:
    encoder = json.JSONEncoder(ensure_ascii=terminal, check_circular=False, allow_nan=False, default=_plain)
    rows = (
        row if type(row) is dict and list(row) == names else {name: row[name] for name in names}
        for row in rows
    )
    count = 0
    while True:
        batch: list[Row] = []
        try:
            batch += islice(rows, _JSON_ROWS)
        finally:  # what came before an error is printed
            write(_json_lines(batch, encoder.encode) if batch else "")
        if not batch:
            return count
        count += len(batch)


def print_rows(rows: Iterable[Row], columns: Sequence[str], output_format: str | None) -> int:
    """Streams these columns of the rows as JSON Lines, CSV or an aligned table. Returns the row count."""
    terminal = sys.stdout.isatty()
    lines: Iterable[str]
    if output_format == "json":
        return _print_json(rows, list(columns), terminal)
    if output_format == "csv":
        body = ([row[name] for name in columns] for row in rows)
        lines = (",".join([_csv_cell(cell, terminal) for cell in row]) for row in chain([columns], body))
    else:
        lines = _table_lines(rows, columns)
    count = 0
    for line in lines:
        write(line + "\n")
        count += 1
    return max(count - 1, 0)


def print_table(table: "pa.Table", output_format: str | None) -> int:
    rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
    return print_rows(rows, table.column_names, output_format)
