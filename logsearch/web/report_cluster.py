"""The answers that a report holds for the views of hosts and of chains."""

from typing import Any

from logsearch.api.archive import Archive
from logsearch.queries.charts import Chart
from logsearch.queries.cluster_overview import ClusterOverview
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.cluster import chain_row, host_details, host_rows, visits_page
from logsearch.web.questions.plain import MOST_ITEMS, Ready, plain
from logsearch.web.report_details import answer_of, scales_of

MOST_HOSTS = 50  # with a page of their own
MOST_CHAINS = 20


def _chain(archive: Archive, name: str) -> dict[str, Any]:
    own = {question: answer_of(archive, question, chain=name) for question in ("chain", "chain_metrics")}
    [main] = own["chain_metrics"]["rows"]
    curves = {metric: scales_of(archive, Chart(metric, (name,), chain=True)) for metric in main["metrics"]}
    return own | {
        "curves": {metric: {scales["linear"]["axis"]: scales} for metric, scales in curves.items()},
        "series": {"rows": [{"name": metric} for metric in own["chain_metrics"]["names"]]},
    }


def cluster_of(archive: Archive, run: list[str], since: str | None, until: str | None) -> dict[str, Any]:
    """The two tables, and the `pages` of the first rows of each."""
    overview = ClusterOverview(archive, run, since, until)
    hosts, chains = overview.hosts, overview.chains
    host_pages = [
        [
            name,
            plain(
                {"host": host_details(overview, name), "visits": visits_page(overview, Asked.of(host=name))}
            ),
        ]
        for name in (row["host"] for row in hosts[:MOST_HOSTS])
    ]
    chain_rows = [chain_row(row) | {"names": Ready(row["runs"])} for row in chains[:MOST_ITEMS]]
    return {
        "hosts": {
            "rows": plain(host_rows(archive, hosts[:MOST_ITEMS])),
            "total": len(hosts),
            "pages": host_pages,
        },
        "chains": {
            "rows": plain(chain_rows),
            "total": len(chains),
            "pages": [[row["chain"], _chain(archive, row["chain"])] for row in chains[:MOST_CHAINS]],
        },
    }
