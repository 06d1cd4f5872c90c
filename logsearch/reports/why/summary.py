"""Counts the failures of many attempts by cause, by host or by message, so that what they share stands out."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from logsearch.errors import LogsearchError
from logsearch.reports.patterns.shapes import shape
from logsearch.runs.rows import Columns, Row

_PLACE = {"file": str, "line": int}
COLUMNS: dict[str, Columns] = {
    "cause": {"cause": str, "failures": int, "hosts": [str], "runs": [str], **_PLACE},
    "host": {"host": str, "failures": int, "causes": [str], "runs": [str], **_PLACE},
    "message": {"cause": str, "pattern": str, "count": int, "runs": int, **_PLACE},
}


def failures(attempts: Iterable[Row]) -> list[Row]:
    return [row for row in attempts if row["outcome"] == "failed"]


def _by_message(failed: list[Row]) -> list[Row]:
    groups = defaultdict(list)
    for row in failed:
        groups[row["cause"], shape(row["message"])].append(row)
    return [
        {"cause": cause, "pattern": pattern, "count": len(same), "runs": len({row["run"] for row in same})}
        | {name: same[0][name] for name in _PLACE}
        for (cause, pattern), same in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0]))
    ]


def failures_by(attempts: Iterable[Row], key: str) -> list[Row]:
    """The failed attempts counted by one of COLUMNS, the most first, with the place of one of them."""
    if key not in COLUMNS:
        raise LogsearchError(f"failures are counted by cause, by host or by message, not by {key!r}")
    if key == "message":
        return _by_message(failures(attempts))
    groups = defaultdict(list)
    for row in failures(attempts):
        for value in row["blamed_hosts"] if key == "host" else [row["cause"]]:
            groups[value].append(row)
    other = "causes" if key == "host" else "hosts"
    rows = []
    for value, failed in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        others = Counter(
            name for row in failed for name in ([row["cause"]] if key == "host" else row["blamed_hosts"])
        )
        rows.append(
            {
                key: value,
                "failures": len(failed),
                other: [name for name, _ in others.most_common()],
                "runs": sorted({row["run"] for row in failed}),
                "file": failed[0]["file"],
                "line": failed[0]["line"],
            }
        )
    return rows
