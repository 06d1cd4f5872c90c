"""Finds the headers in the output of Slurm's `sacct`. A file may hold several dumps, each with other columns."""

import re
from typing import Any

from logsearch.indexer.sources.kinds import SACCT_HEADER
from logsearch.runs.run import RunData
from logsearch.store.catalog import ACCOUNTING


def headers_of(data: RunData) -> list[tuple[str, int, list[str], Any]]:
    """Each one's path, line and columns, with its separator or else the start and the end of each column."""
    headers: list[tuple[str, int, list[str], Any]] = []
    own = {file.id: range(1, file.lines + 1) for file in data.files_of_kind(ACCOUNTING)}
    for said in (said for batch in data.mentions(["JobID", "JobIDRaw"], own) for said in batch):
        below = "".join(each.text for each in data.lines(said.file).read(said.line + 1, said.line + 1))
        text = said.text.lstrip("\ufeff")
        if (found := SACCT_HEADER.match(f"{text}\n{below}\n".encode())) and not found.start("header"):
            layout: Any = (found["separator"] or b"").decode() or [
                each.span() for each in re.finditer("-+", below)
            ]
            names = text.split(layout) if found["separator"] else [text[start:end] for start, end in layout]
            headers.append((said.file.path, said.line, [name.strip('" +').lower() for name in names], layout))
    return headers
