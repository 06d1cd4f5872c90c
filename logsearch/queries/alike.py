"""Answers whether a failure has been seen before."""

from collections import defaultdict

from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation, Names
from logsearch.queries.runs import endings
from logsearch.reports.failures import failures, failures_by
from logsearch.tables.rows import Row, time_at


class AlikeFailures:
    """The failures of some runs, grouped by cause and pattern as `why --like` and `why --by message` group them."""

    def __init__(self, index: IndexLocation, run: Names = None) -> None:
        failed = sorted(
            failures(endings(index, run)), key=lambda row: (row["time"], row["run"], row["attempt"])
        )
        groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
        self._places: dict[tuple[str, int], tuple[list[Row], int]] = {}
        for row in failed:
            group = groups[row["cause"], row["pattern"]]
            self._places[row["run"], row["attempt"]] = group, len(group)
            group.append(row)

    def of(self, run: str, attempt: int, most: int) -> Row:
        """The attempt's row of `why --by message`, with the number of failures that were `earlier`.

        Its `rows` are the last `most` of the `total` other attempts, the last first.
        """
        if (run, attempt) not in self._places:
            raise LogsearchError(f"attempt {attempt} of {run} has no failure to compare with")
        group, place = self._places[run, attempt]
        [summary] = failures_by(group, "message")
        others = [row for row in group[: -most - 2 : -1] if row is not group[place]][:most]
        rows = [
            {name: row[name] for name in ("run", "attempt", "blamed_hosts")} | {"time": time_at(row["time"])}
            for row in others
        ]
        return summary | {"earlier": place, "rows": rows, "total": len(group) - 1}
