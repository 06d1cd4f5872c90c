"""Finds the headers in the output of Slurm's `sacct`. A file may hold several dumps, each with other columns."""

import re
from collections.abc import Iterator
from typing import Any

from logsearch.indexer.sources.kinds import SACCT_HEADER
from logsearch.runs.run import RunData
from logsearch.store.catalog import ACCOUNTING, File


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


def _headers_in(data: RunData, file: File) -> Iterator[tuple[int, list[str], Any]]:
    for batch in data.mentions(["JobID", "JobIDRaw"], {file.id: range(1, file.lines + 1)}):
        for said in batch:
            below = "".join(each.text for each in data.lines(file).read(said.line + 1, said.line + 1))
            if found := _columns(said.text.lstrip("\ufeff"), below):
                names, layout = found
                yield said.line, [name.strip('" +').lower() for name in names], layout


def headers_of(data: RunData) -> list[tuple[str, int, float, list[tuple[int, list[str], Any]]]]:
    """Each dump's path, size and time, which tell apart the dumps that were written to one path, and its headers.

    A header is its line and its columns, with its separator or else the start and the end of each column.
    """
    files = data.files_of_kind(ACCOUNTING)
    return [(file.path, file.size, file.mtime, list(_headers_in(data, file))) for file in files]
