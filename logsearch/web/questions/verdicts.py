"""Rows of `why` as the page takes them."""

from logsearch.queries.evidence import add_places, located
from logsearch.queries.location import IndexLocation
from logsearch.tables.rows import Row
from logsearch.web.questions.plain import first_rows

_MOST_EVIDENCE = 50  # lines of one verdict
_BRIEF = (
    *("run", "attempt", "outcome", "cause", "message", "points_at", "blamed_hosts", "place"),
    *("job_id", "user", "start_time", "end_time", "first_step", "last_step", "gpus"),
)


def _evidence(index: IndexLocation, row: Row) -> Row:
    """The first lines of its evidence, but for that of the cause itself, and their number."""
    lines = [each for each in row["evidence"] if (each["file"], each["line"]) != (row["file"], row["line"])]
    answer = first_rows(lines, _MOST_EVIDENCE)
    return answer | {"rows": located(index, answer["rows"]) if lines else []}


def in_full(index: IndexLocation, rows: list[Row]) -> list[Row]:
    """With links to the cause and to the evidence."""
    add_places(index, rows)
    return [row | {"evidence": _evidence(index, row)} for row in rows]


def in_brief(index: IndexLocation, rows: list[Row], evidence: bool = False) -> list[Row]:
    """What a table of attempts of several runs shows."""
    add_places(index, rows)
    return [
        {name: row[name] for name in _BRIEF} | ({"evidence": _evidence(index, row)} if evidence else {})
        for row in rows
    ]
