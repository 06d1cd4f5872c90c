"""The rows of `logsearch hosts`: which nodes keep failing, out of how many attempts ran there."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from logsearch.reports.cluster.nodes import Fault
from logsearch.search.filters import Filters
from logsearch.tables.rows import Columns, Row, time_at

COLUMNS: Columns = {"host": str, "attempts": int, "failures": int, "causes": [str], "events": int}
COLUMNS |= {"last_failure": datetime, "runs": [str], "file": str, "line": int, "text": str}


def stay_of(row: Row, ended: int) -> list[object]:
    """What `hosts_of` needs of a kept row of WHY."""
    blame = (
        [row["run"], row["cause"], row["blamed_hosts"], row["evidence"][:1]] if row["blamed_hosts"] else []
    )
    return [ended, " ".join({*row["hosts"], *row["blamed_hosts"]}), *blame]


def hosts_of(
    stays: Iterable[list[Any]], faults: dict[str, list[Fault]], filters: Filters, of_all_runs: bool
) -> list[Row]:
    """The most failures first. A row's place is the evidence of its last failure, or else its last fault."""
    [(since, until)] = filters.ranges.get("near_time") or [(0, 1 << 62)]
    stays = [stay for stay in stays if since <= stay[0] <= until]
    attempts = Counter(" ".join([stay[1] for stay in stays]).split())
    failures = defaultdict(list)
    for ended, _, run, cause, blamed, evidence in sorted(stay for stay in stays if stay[2:]):
        for host in blamed:
            failures[host].append((ended, run, cause, evidence))
    rows = []
    for host in {*attempts, *(faults if of_all_runs else ())}:
        events = [
            each for each in faults.get(host, ()) if each.is_hardware and since <= (each.time or 0) <= until
        ]
        if filters.admits("host", host) and (attempts[host] or events):
            own = failures.get(host, [])
            places = [*(each.evidence for each in events[-1:]), *(own[-1][3] if own else ())]
            rows.append(
                dict.fromkeys(COLUMNS)
                | {"host": host, "attempts": attempts[host], "failures": len(own), "events": len(events)}
                | {"causes": [cause for cause, _ in Counter(each[2] for each in own).most_common()]}
                | {
                    "last_failure": time_at(own[-1][0]) if own else None,
                    "runs": sorted({each[1] for each in own}),
                }
                | (places[-1] if places else {})
            )
    return sorted(rows, key=lambda row: (-row["failures"], -row["events"], row["host"]))
