"""Works out facts before anybody asks, here or on a cluster."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from logsearch.runs.facts import cluster, spreading
from logsearch.runs.facts.keeping import completed, lacking
from logsearch.runs.facts.kinds import Fact
from logsearch.store.catalog import Run, Snapshot

if TYPE_CHECKING:
    from distributed import Client


def work_out(
    snapshot: Snapshot,
    runs: list[Run],
    facts: Sequence[Fact],
    jobs: int | None,
    scheduler: "str | Client | None",
) -> None:
    if not (missing := lacking(snapshot, runs, facts)):
        return
    if scheduler is None:
        results = completed(
            snapshot, missing, facts, partial(spreading.over_cores, jobs=jobs), spreading.BATCH
        )
    else:
        results = completed(
            snapshot, missing, facts, partial(cluster.over_cluster, scheduler=scheduler), cluster.BATCH
        )
    deque(results, maxlen=0)
