"""A statement as the readers of settings see it: less the frames that are drawn around a dump."""

import re
from typing import NamedTuple

from logsearch.runs.statements import Statement


class Record(NamedTuple):
    line: int
    writer: str  # the prefixes that tell ranks apart
    logged: bool  # whether a logger's prefix was there
    body: str


def _as_yaml(body: str) -> str:
    """A line of the tree that Rich draws of a Hydra config: a branch for each section, with YAML below it."""
    if found := re.fullmatch(r"[├└]── (\w+)", body):
        return f"{found[1]}:"
    found = re.match(r"[│ ]   (?:└── |    )", body)
    return " " * 8 + body[found.end() :] if found and not body.endswith("│") else body


def record_of(statement: Statement) -> Record:
    body = statement.body.rstrip()
    if body.startswith("| ") and body.endswith(" |"):  # a file viewer's Markdown table
        body = body[2:].removesuffix(" |").removesuffix(" |")
    elif "│" in body[:5] or "── " in body[:9]:
        body = _as_yaml(body)
    return Record(statement.line, statement.speaker, statement.logged, body)
