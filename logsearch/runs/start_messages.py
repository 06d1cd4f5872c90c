"""Reads the messages in which workers tell their rank, or the number of their job's ranks.

It needs only a stretch's statements and no run, so joining can use it before runs are known.
"""

import re
from collections.abc import Iterator

import numpy as np

from logsearch.formats.messages import Messages
from logsearch.runs.statement_columns import StatementColumns
from logsearch.tables.arrow_columns import Column

START = 5000  # lines of a file, in which its workers have started
_HEAD = 400  # characters
_PID = re.compile(r"(?i)\bpid[ :=]+(\d+)")
_SOME = 4  # statements


def may_be_placements(statements: StatementColumns, rows: Column, known: Messages) -> Column:
    """A mask of those of these rows whose template may be such a message. Most that name a rank are not."""
    templates = statements.readings["template"][rows].tolist()
    may_be = {
        template: known.may_match(statements.record(row).decode("utf-8-sig", "replace")[:_HEAD])
        for template, row in dict(zip(templates, rows.tolist(), strict=True)).items()
    }
    return np.fromiter(map(may_be.__getitem__, templates), bool, len(templates))


def placement_in(text: str, known: Messages) -> tuple[int | None, int, str | None, str | None] | None:
    """What a statement with this text says, if it is such a message: its rank, size, host and pid."""
    if not (told := known.groups_in(text := text[:_HEAD])):
        return None
    rank, size = (
        int(told[name][:9]) if told.get(name, "").isdecimal() else None for name in ("rank", "size")
    )
    if size is not None and (rank or 0) >= size:
        return None
    return rank, size or 0, told.get("host"), (pid := _PID.search(text)) and pid[1]


def sizes_in(
    statements: StatementColumns, rows: Column, keys: Column, known: Messages
) -> Iterator[tuple[int, int]]:
    """The numbers of ranks that these rows give, each after its row's place among them.

    Every rank may state one. So of the rows that have one value in `keys`, a few stand for the rest.
    """
    order = np.argsort(keys, kind="stable")
    few = np.sort(order[np.arange(len(order)) - keys[order].searchsorted(keys[order]) < _SOME])
    for place, row in zip(few.tolist(), rows[few].tolist(), strict=True):
        if (stated := next(known.groups("size", statements.parts(row)[0]), "")).isdecimal():
            yield place, int(stated[:9])
