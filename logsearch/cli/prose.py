"""Fits reports to the terminal. In a pipe nothing is cut, so that every path and message stays whole."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from logsearch.cli.output import Row, harmless, is_terminal, styled, write

OUTCOME_COLOURS = {"ok": "green", "failed": "red", "unknown": "yellow"}


def width() -> int | None:
    return max(shutil.get_terminal_size().columns, 40) if is_terminal(sys.stdout) else None


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def spans(numbers: Iterable[int], most: int = 12) -> str:
    """Numbers in their order, with each run of them as a range: `0-3,6,9-7`."""
    runs: list[list[int]] = []
    for number in numbers:
        run = runs[-1] if runs else []
        if run and abs(number - run[-1]) == 1 and (len(run) == 1 or number - run[-1] == run[1] - run[0]):
            run.append(number)
        else:
            runs.append([number])
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ",".join(parts[:most] + ["…"] * (len(parts) > most))


def ranks_text(ranks: Sequence[int], most: int = 12) -> str:
    return f"rank{'s' * (len(ranks) != 1)} {spans(ranks, most)}"


def listed(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def place(file: str, line: int, indent: int) -> str:
    """`file:line`, below the working directory where it lies there, and cut from the left to fit."""
    text = harmless(f"{file.removeprefix(os.getcwd().rstrip('/') + '/')}:{line}")
    room = (width() or sys.maxsize) - indent
    return text if len(text) <= room else "…" + text[1 - room :]


def line_in(run: Row, file: str, line: int) -> int | str:
    """The line's number, after the end of its file's path where the run has several files."""
    if run["files"] == 1:
        return line
    return f"{file.partition('/' + run['run'] + '/')[2] or file.rpartition('/')[2]}:{line}"


def say(text: str, lead: str = "", most: int = 3, **style: Any) -> None:
    """Writes text after a lead-in, wrapped under itself on at most `most` lines."""
    text = harmless(text).expandtabs(4)
    lines = [text]
    if (columns := width()) and len(text) > (room := max(columns - len(lead), 20)):
        indent = " " * min(len(text) - len(text.lstrip(" ")), room // 2)
        wrapper = textwrap.TextWrapper(room, subsequent_indent=indent, break_on_hyphens=False)
        lines = wrapper.wrap(text[: room * (most + 1)]) if most > 1 else [text, ""]
        if len(lines) > most:
            lines[most - 1 :] = [lines[most - 1][: room - 1] + "…"]
    for line in lines:
        write(f"{lead}{styled(line, **style) if style else line}\n")
        lead = " " * len(lead)


def heading(name: str, rest: str, **style: Any) -> None:
    """Writes a name in bold and what is said of it, on two lines if one is too short."""
    apart = len(name) + len(rest) + 2 > (width() or sys.maxsize)
    write(styled(name, bold=True) + ("\n" if apart else ""))
    say(rest, "  ", **style)
