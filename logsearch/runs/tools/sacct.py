"""Finds the headers in the output of Slurm's `sacct`. A file may hold several dumps, each with other columns."""

import re
from collections.abc import Iterator
from typing import Any

from logsearch.indexer.sources.kinds import SACCT_HEADER
from logsearch.runs.run import RunData
from logsearch.store.catalog import ACCOUNTING

_TWO_LINES = 20_000  # bytes


def _columns(text: str, below: str) -> tuple[list[str], Any] | None:
    """The names and the layout of the columns, if this line is a header. A table's has a line of dashes below it."""
    found = SACCT_HEADER.match(f"{text}\n{below}\n".encode(errors="replace"))
    if not found or found.start("header"):
        return None
    if found["separator"]:
        separator = found["separator"].decode()
        return text.split(separator), separator
    spans = [dashes.span() for dashes in re.finditer("-+", below)]
    return [text[start:end] for start, end in spans], spans


def _headers_in(text: bytes) -> Iterator[tuple[int, list[str], Any]]:
    number, counted = 1, 0
    for mention in re.finditer(b"jobid[^\n]*", text.lower()):
        start = text.rfind(b"\n", 0, mention.start()) + 1
        number, counted = number + text.count(b"\n", counted, start), start
        line, below, *_ = *text[start : start + _TWO_LINES].decode("utf-8-sig", "replace").splitlines(), ""
        if found := _columns(line, below):
            names, layout = found
            yield number, [name.strip('" +').lower() for name in names], layout


def headers_of(data: RunData) -> list[tuple[str, int, float, list[tuple[int, list[str], Any]]]]:
    """Each dump's path, size and time, which tell apart the dumps that were written to one path, and its headers.

    A header is its line and its columns, with its separator or else the start and the end of each column.
    """
    files = data.versions_of_kind(ACCOUNTING)
    return [
        (file.path, file.size, file.mtime, list(_headers_in(data.reader.text_of(file)))) for file in files
    ]
