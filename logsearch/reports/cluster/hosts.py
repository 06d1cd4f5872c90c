"""The rows of `logsearch hosts`: which nodes keep failing, out of how many attempts ran there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from logsearch.reports.cluster.nodes import Fault
from logsearch.search.filters import Filters
from logsearch.tables.rows import Columns, Row, time_at

COLUMNS: Columns = {"host": str, "attempts": int, "failures": int, "causes": [str], "events": int}
COLUMNS |= {"last_failure": datetime, "runs": [str], "file": str, "line": int, "text": str}


class _Failure(NamedTuple):
    ended: int  # in microseconds
    run: str
    cause: str
    evidence: list[Row]


def hosts_summary(row: Row, ended: int) -> list[object]:
    """What `hosts_of` needs of a kept row of WHY: its end, its hosts in one string, and its blame if it has any."""
    blamed = row["blamed_hosts"]
    evidence = row["evidence"] if len(blamed) > 1 else row["evidence"][:1]
    hosts = " ".join(dict.fromkeys((*row["hosts"], *blamed)))
    return [ended, hosts, [blamed, row["run"], row["cause"], evidence] if blamed else None]


def _place(failures: Sequence[_Failure], events: Sequence[Fault]) -> Row:
    """The evidence of its last failure, from its own log if several hosts were blamed. Or else its last fault."""
    evidence = failures[-1].evidence if failures else []
    own = {(fault.file, fault.line) for fault in events}
    places = [each for each in evidence if (each["file"], each["line"]) in own] or evidence
    return places[0] if places else events[-1].evidence if events else {}


def _row(host: str, attempts: int, failures: list[_Failure], events: list[Fault]) -> Row:
    failures.sort(key=lambda failure: (failure.ended, failure.run))
    known = {
        "host": host,
        "attempts": attempts,
        "failures": len(failures),
        "causes": [cause for cause, _ in Counter(failure.cause for failure in failures).most_common()],
        "events": len(events),
        "last_failure": time_at(failures[-1].ended) if failures else None,
        "runs": sorted({failure.run for failure in failures}),
    }
    return dict.fromkeys(COLUMNS) | known | _place(failures, events)


def hosts_of(
    summaries: Iterable[list[Any]], faults: dict[str, list[Fault]], filters: Filters, of_all_runs: bool
) -> list[Row]:
    """The most failures first. With `of_all_runs`, a host that had faults is listed even if nothing ran there."""
    [(since, until)] = filters.ranges.get("near_time") or [(0, 1 << 62)]
    allocations, failures = list[str](), defaultdict[str, list[_Failure]](list)
    for ended, hosts, blame in summaries:
        if since <= ended <= until:
            allocations.append(hosts)
            for host in blame[0] if blame else ():
                failures[host].append(_Failure(ended, *blame[1:]))
    attempts = Counter[str]()
    for hosts, count in Counter(allocations).items():
        for host in hosts.split():
            attempts[host] += count
    rows = []
    for host in {*attempts, *(faults if of_all_runs else ())}:
        events = [
            each for each in faults.get(host, ()) if each.is_hardware and since <= each.order() <= until
        ]
        if filters.admits("host", host) and (attempts[host] or events):
            rows.append(_row(host, attempts[host], failures[host], events))
    return sorted(rows, key=lambda row: (-row["failures"], -row["events"], row["host"]))
