"""The questions about the whole cluster: its hosts, and what failures cost."""

from logsearch.credentials import shown
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.queries.reports import Time
from logsearch.search.filters import Filters
from logsearch.tables.rows import Columns, Row


def hosts(
    index: IndexLocation,
    run: Names = None,
    host: Names = None,
    since: Time = None,
    until: Time = None,
    reveal: bool = False,
) -> tuple[list[Row], Columns]:
    from logsearch.reports.attempts import summed_up
    from logsearch.reports.cluster.hosts import COLUMNS, hosts_of, hosts_summary
    from logsearch.reports.cluster.nodes import faults_by_host

    filters = Filters(host=as_list(host) or None, since=since, until=until)
    with index.reader() as reader:
        summaries = summed_up(reader, chosen_runs(reader, run), "hosts", hosts_summary)
        return list(shown(hosts_of(summaries, faults_by_host(reader), filters, not run), reveal)), COLUMNS


def goodput(
    index: IndexLocation, run: Names = None, since: Time = None, until: Time = None
) -> tuple[list[Row], Columns]:
    """For the chains that have any of these runs, and an attempt that ended in that time. The costliest come first."""
    from logsearch.reports.attempts import chains_summed_up
    from logsearch.reports.cluster.goodput import COLUMNS, goodput_summary

    times = Filters(since=since, until=until)
    with index.reader() as reader:
        summaries = chains_summed_up(reader, chosen_runs(reader, run), "goodput", goodput_summary)
    rows = [
        row for row, ends in summaries if not times or any(times.admits("near_time", end) for end in ends)
    ]
    return sorted(rows, key=lambda row: (-(row["lost_gpu_hours"] or 0), row["chain"])), COLUMNS
