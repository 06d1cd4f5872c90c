"""The questions of the views of hosts and of chains."""

from typing import Any

from logsearch.api.archive import Archive
from logsearch.queries import reports
from logsearch.queries.chains import chain_named
from logsearch.queries.cluster_overview import ClusterOverview, verdicts
from logsearch.queries.evidence import located
from logsearch.queries.metrics import summaries
from logsearch.queries.overview import host_test, main_metrics, name_test
from logsearch.queries.runs import commit_of
from logsearch.search.host_lists import machine
from logsearch.store.recent import Recent
from logsearch.tables.rows import Row
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.paging import page_of
from logsearch.web.questions.plain import MOST_ITEMS, Ready, first_rows
from logsearch.web.questions.verdicts import in_brief

_MOST_FAILURES = 100  # of a host, with their evidence
_MOST_EVENTS = 200
_MOST_ATTEMPTS = 500  # of a chain

_seen_lately: Recent[ClusterOverview] = Recent(2)  # so that turning a page counts nothing again


def _overview(archive: Archive, asked: Asked) -> ClusterOverview:
    fresh = ClusterOverview(archive, since=asked.text("since"))
    if asked.follows_the_clock:
        return fresh
    key = archive.path, commit_of(archive), asked.text("since")
    return _seen_lately.get(key) or _seen_lately.put(key, fresh)


def host_rows(archive: Archive, rows: list[Row]) -> list[Row]:
    """Rows of `hosts` without their `runs`, and with their line as `evidence`."""
    lines = iter(
        located(archive, [{key: row[key] for key in ("file", "line", "text")} for row in rows if row["file"]])
    )
    kept = ("host", "attempts", "failures", "causes", "events", "last_failure")
    return [
        {key: row[key] for key in kept} | {"evidence": next(lines) if row["file"] else None} for row in rows
    ]


def hosts(archive: Archive, asked: Asked) -> dict[str, Any]:
    rows = _overview(archive, asked).hosts
    if text := (asked.text("host") or "").strip():
        passes = host_test(text)
        rows = [row for row in rows if passes(row["host"])]
    page = page_of(rows, asked)
    return page | {"rows": host_rows(archive, page["rows"])}


def host_details(overview: ClusterOverview, name: str) -> dict[str, Any]:
    """A host's row, the failures that are `blamed` on it, and the `faults` in its own log. The last come first."""
    index, row = overview.index, overview.host(name)
    blamed = first_rows(overview.failures_of(name), _MOST_FAILURES)
    faults = first_rows(overview.events_of(name), _MOST_EVENTS)
    return {key: row[key] for key in ("host", "attempts", "failures", "events", "last_failure")} | {
        "blamed": blamed | {"rows": in_brief(index, verdicts(index, blamed["rows"]), evidence=True)},
        "faults": faults | {"rows": located(index, faults["rows"])},
    }


def host(archive: Archive, asked: Asked) -> dict[str, Any]:
    return host_details(_overview(archive, asked), machine(asked.needed("host")))


def visits_page(overview: ClusterOverview, asked: Asked) -> dict[str, Any]:
    """A page of the attempts that ran on a host, the last first."""
    page = page_of(overview.attempts_on(machine(asked.needed("host"))), asked)
    return page | {"rows": in_brief(overview.index, verdicts(overview.index, page["rows"]))}


def visits(archive: Archive, asked: Asked) -> dict[str, Any]:
    return visits_page(_overview(archive, asked), asked)


def chain_row(row: Row) -> Row:
    """A row of `goodput` with the number of its runs."""
    return {key: value for key, value in row.items() if key not in ("file", "line")} | {
        "runs": len(row["runs"])
    }


def chains(archive: Archive, asked: Asked) -> dict[str, Any]:
    """`run` keeps those with a run whose name fits it."""
    rows = _overview(archive, asked).chains
    if text := (asked.text("run") or "").strip():
        passes = name_test([text])
        rows = [row for row in rows if any(map(passes, row["runs"]))]
    page = page_of(rows, asked)
    return page | {"rows": list(map(chain_row, page["rows"]))}


def chain(archive: Archive, asked: Asked) -> dict[str, Any]:
    """A chain's row, and its last `links`, each with the step that it `resumed` from."""
    found = chain_named(archive, asked.needed("chain"))
    resumed = {(link.run, link.attempt): link.resumed for link in found.links[-_MOST_ATTEMPTS:]}
    rows = in_brief(archive, verdicts(archive, resumed))
    for row in rows:
        row["resumed"] = resumed[row["run"], row["attempt"]]
    return chain_row(found.goodput) | {"links": {"rows": rows, "total": len(found.links)}}


def chain_metrics(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The main `metrics` of a chain, as `summary` gives those of a run, and the `names` of all."""
    run = chain_named(archive, asked.needed("chain")).longest_run
    [shown] = reports.show(archive, run, reveal=False)
    names = list(dict.fromkeys(row["name"] for row in summaries(archive, run)))
    return {"rows": [{"metrics": Ready(main_metrics(archive, shown))}], "names": Ready(names[:MOST_ITEMS])}
