"""What workers say of themselves as they start, as in `rank 2 of 4 on gpu-02, pid 4121`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.run import RunData
from logsearch.runs.statement_columns import StatementColumns
from logsearch.runs.statements import Statement, StatementBatch
from logsearch.runs.stretch import Lines
from logsearch.tables.arrow_columns import Column

START = 5000  # lines of a file, in which its workers have started
_HEAD = 400  # characters
_PID = re.compile(r"(?i)\bpid[ :=]+(\d+)")


class Placement(NamedTuple):
    said: Statement
    rank: int | None  # None if only the statement's label tells it
    size: int
    host: str | None
    pid: str | None


def may_be_placements(statements: StatementColumns, rows: Column, known: Messages) -> Column:
    """A mask of those of these rows whose template may be such a message. Most that name a rank are not."""
    templates = statements.readings["template"][rows].tolist()
    may_be = {
        template: known.may_match(statements.record(row).decode("utf-8-sig", "replace")[:_HEAD])
        for template, row in dict(zip(templates, rows.tolist(), strict=True)).items()
    }
    return np.fromiter(map(may_be.__getitem__, templates), bool, len(templates))


def placement_in(text: str, known: Messages) -> tuple[int | None, int, str | None, str | None] | None:
    """What a statement with this text says, as in a `Placement`; or None if it is no such message."""
    if not (told := known.groups_in(text := text[:_HEAD])):
        return None
    rank, size = (
        int(told[name][:9]) if told.get(name, "").isdecimal() else None for name in ("rank", "size")
    )
    if size is not None and (rank or 0) >= size:
        return None
    return rank, size or 0, told.get("host"), (pid := _PID.search(text)) and pid[1]


def placements(data: RunData, lines: Lines | None = None) -> Iterator[Placement]:
    """Those near the start of these lines, or of each file."""
    known = messages(data.reader.formats, Role.PLACEMENT)

    def hopeful(batch: StatementBatch) -> StatementBatch:
        return batch.only(may_be_placements(batch.stretch.statements, batch.rows, known))

    whole = {file.id: range(1, file.lines + 1) for file in data.files} if lines is None else lines
    for batch in data.mentions(known.queries, {id: own[:START] for id, own in whole.items()}, hopeful):
        yield from (Placement(said, *told) for said in batch if (told := placement_in(said.text, known)))
