"""Counts the failures of many attempts by cause, by host or by message, so that what they share stands out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache, partial

from logsearch.errors import LogsearchError
from logsearch.lazy_regex import lazy_regex
from logsearch.reports.attempts import end_times, summed_up
from logsearch.reports.patterns.shapes import shape
from logsearch.runs.cache import cache as kept
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run
from logsearch.tables.rows import Columns, Row, time_at

_PLACE = {"file": str, "line": int}
COLUMNS: dict[str, Columns] = {
    "cause": {"cause": str, "failures": int, "hosts": [str], "runs": [str], **_PLACE},
    "host": {"host": str, "failures": int, "causes": [str], "runs": [str], **_PLACE},
    "message": {"cause": str, "pattern": str, "count": int, "runs": int, **_PLACE}
    | {"first_seen": datetime, "last_seen": datetime},
}
_SIZE = lazy_regex(r"\* ?(?:[kKMGT]i?B|[kKMGT]b|[Bb]ytes?|B)\b")
_OUT_OF_MEMORY = lazy_regex(r"\b(?:CUDA|HIP|NPU|XPU) out of memory\b")


def pattern_of(row: Row) -> str:
    """What the failures that are alike have in common. Sizes count for nothing, and nor do their units."""
    if state := row.get("state"):  # the message is the job's row of `sacct`, with its name and its user
        return f"the job's state is {state}"
    # The rest of this message is a report whose sentences vary with the version and the GPU's other users.
    if row["cause"] == "cuda_oom" and (found := _OUT_OF_MEMORY.search(row["message"])):
        return found[0]
    return _SIZE.sub("*", shape(row["message"]))


def traits_of(row: Row, ended: int = 0) -> Row:
    """What the options of `why` choose an attempt by. Its hosts are one string, which is quicker to keep."""
    return {
        "run": row["run"],
        "job_id": row["job_id"],
        "user": row.get("user"),
        "hosts": " ".join((*row["hosts"], *row["blamed_hosts"])),
        "failure": f"{row['cause']} {pattern_of(row)}" if row["outcome"] == "failed" else None,
    }


def _ending(row: Row, ended: int) -> Row:
    ending = {"run": row["run"], "outcome": row["outcome"], "time": ended}
    if row["outcome"] == "failed":
        ending |= {name: row[name] for name in ("attempt", "cause", "blamed_hosts", *_PLACE)}
        ending["pattern"] = pattern_of(row)
    return ending


def endings_of(reader: IndexReader, runs: Sequence[Run], rows: Iterable[Row]) -> list[Row]:
    """As `endings`, from some rows of `attempts`."""
    ended = end_times(reader, runs)
    return [_ending(row, ended(row)) for row in rows]


def endings(
    reader: IndexReader, runs: list[Run], times: Filters | None = None, signatures: Sequence[str] = ()
) -> list[Row]:
    """The rows of `attempts`, cut down to what choosing and counting them takes, and so quick for many runs."""
    rows = summed_up(reader, runs, "endings", _ending, signatures)
    for since, until in times.ranges["near_time"] if times else ():
        rows = [row for row in rows if since <= row["time"] <= until]
    return rows


def runs_worth_reading(
    reader: IndexReader, runs: list[Run], test: Callable[[Row], bool], signatures: Sequence[str]
) -> list[Run]:
    """At least those with an attempt whose `traits_of` pass. Of many runs the traits are kept, so few need be read."""
    if len(runs) < kept.MANY or signatures:
        return runs
    names = {traits["run"] for traits in summed_up(reader, runs, "traits", traits_of) if test(traits)}
    return [run for run in runs if run.name in names]


def failures(attempts: Iterable[Row]) -> list[Row]:
    return [row for row in attempts if row["outcome"] == "failed"]


def filter_attempts(
    attempts: list[Row],
    outcome: str | None = None,
    cause: str | None = None,
    host: str | None = None,
    message: str | None = None,
) -> list[Row]:
    """Some of `endings`. `outcome` is that of a run's last attempt, and `message` a pattern as people see it."""
    if outcome:
        last = {row["run"]: row["outcome"] for row in attempts}
        attempts = [row for row in attempts if last[row["run"]] == outcome]
    if cause or host or message:
        from logsearch.credentials import masked_value

        shown = cache(partial(masked_value, ""))
        attempts = [
            row
            for row in failures(attempts)
            if (not cause or row["cause"] == cause)
            and (not host or host in row["blamed_hosts"])
            and (not message or shown(row["pattern"]) == message)
        ]
    return attempts


def _by_message(failed: list[Row]) -> list[Row]:
    groups = defaultdict(list)
    for row in failed:
        groups[row["cause"], row["pattern"]].append(row)
    return [
        {
            "cause": cause,
            "pattern": pattern,
            "count": len(same),
            "runs": len({row["run"] for row in same}),
            "file": same[0]["file"],
            "line": same[0]["line"],
            "first_seen": time_at(min(row["time"] for row in same)),
            "last_seen": time_at(max(row["time"] for row in same)),
        }
        for (cause, pattern), same in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0]))
    ]


def failures_by(attempts: Iterable[Row], key: str) -> list[Row]:
    """The failed ones of `endings` counted by one of COLUMNS, the most first, with the place of one of them."""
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
