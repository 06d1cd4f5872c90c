"""What workers say of themselves as they start, as in `rank 2 of 4 on gpu-02, pid 4121`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.run import RunData
from logsearch.runs.statements import Statement, StatementBatch
from logsearch.runs.stretch import Lines

START = 5000  # lines of a file, in which its workers have started
_HEAD = 400  # characters
_PID = re.compile(r"(?i)\bpid[ :=]+(\d+)")


class Placement(NamedTuple):
    said: Statement
    rank: int | None  # None if only the statement's label tells it
    size: int
    host: str | None
    pid: str | None


def _hopeful(batch: StatementBatch, known: Messages) -> StatementBatch:
    """The statements of the templates that may be such a message. Most that name a rank are not."""
    templates, record = batch["template"].tolist(), batch.stretch.statements.record
    examples = dict(zip(templates, batch.rows.tolist(), strict=True))
    may_be = {
        template: known.may_match(record(row).decode("utf-8-sig", "replace")[:_HEAD])
        for template, row in examples.items()
    }
    return batch.only(np.fromiter(map(may_be.__getitem__, templates), bool, len(templates)))


def placements(data: RunData, lines: Lines | None = None) -> Iterator[Placement]:
    """Those near the start of these lines, or of each file."""
    known = messages(data.reader.formats, Role.PLACEMENT)
    whole = {file.id: range(1, file.lines + 1) for file in data.files} if lines is None else lines
    starts = {id: own[:START] for id, own in whole.items()}
    for batch in data.mentions(known.queries, starts, lambda batch: _hopeful(batch, known)):
        for said in batch:
            if told := known.groups_in(text := said.text[:_HEAD]):
                rank, size = (
                    int(told[name][:9]) if told.get(name, "").isdecimal() else None
                    for name in ("rank", "size")
                )
                if size is None or (rank or 0) < size:
                    yield Placement(
                        said, rank, size or 0, told.get("host"), (pid := _PID.search(text)) and pid[1]
                    )
