"""Finds the headers in the output of Slurm's `sacct`. A file may hold several dumps, each with other columns."""

import re
from typing import Any

from logsearch.indexer.sources.kinds import SACCT_HEADER
from logsearch.runs.run import RunData
from logsearch.store.catalog import ACCOUNTING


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


def headers_of(data: RunData) -> list[tuple[str, int, list[str], Any]]:
    """Each one's path, line and columns, with its separator or else the start and the end of each column."""
    headers = []
    own = {file.id: range(1, file.lines + 1) for file in data.files_of_kind(ACCOUNTING)}
    for batch in data.mentions(["JobID", "JobIDRaw"], own):
        for said in batch:
            below = "".join(each.text for each in data.lines(said.file).read(said.line + 1, said.line + 1))
            if found := _columns(said.text.lstrip("\ufeff"), below):
                names, layout = found
                headers.append(
                    (said.file.path, said.line, [name.strip('" +').lower() for name in names], layout)
                )
    return headers
