"""Counts the failures of many attempts by cause or by host, so that a bad node stands out."""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from logsearch.errors import LogsearchError
from logsearch.reports.rows import table_of

_TEXTS = pa.list_(pa.string())


def failures(attempts: pa.Table) -> pa.Table:
    return attempts.filter(pc.equal(attempts["outcome"], "failed"))


def failures_by(attempts: pa.Table, key: str) -> pa.Table:
    """The failed attempts counted by "cause" or by "host", the most first, with the place of one of them."""
    if key not in ("cause", "host"):
        raise LogsearchError(f"failures are counted by cause or by host, not by {key!r}")
    groups = defaultdict(list)
    for row in failures(attempts).drop_columns("traceback").to_pylist():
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
    columns = {
        key: pa.string(),
        "failures": pa.int64(),
        other: _TEXTS,
        "runs": _TEXTS,
        "file": pa.string(),
        "line": pa.int64(),
    }
    return table_of(rows, pa.schema(columns))
