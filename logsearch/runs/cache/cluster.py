"""Spreads runs over the workers of a Dask cluster, which share the index's file system."""

import pickle
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from logsearch.errors import LogsearchError
from logsearch.indexer.schedule.cluster import order_of
from logsearch.indexer.schedule.connection import connected
from logsearch.runs.cache.workers import Results, Task, Work

if TYPE_CHECKING:
    from distributed import Client, Future

_SUBMITTED = 1024


def over_cluster(work: Work, tasks: Sequence[Task], scheduler: "str | Client") -> Results:
    with connected(scheduler) as client:
        from distributed import as_completed

        running: dict[Future[bytes | str], Task] = {}
        waiting, finished = iter(tasks), as_completed(loop=client.loop)
        while True:
            try:
                for task in islice(waiting, _SUBMITTED - len(running)):
                    order = order_of(work, task.order)
                    running[future := client.submit(pickle.loads, order, pure=False)] = task
                    finished.add(future)
                if not running:
                    return
                answer = (future := next(finished)).result()
            except Exception as error:  # Dask has many, for a lost scheduler or a killed worker
                raise LogsearchError(
                    f"the cluster failed to work out facts ({error!r}); run the command again to go on"
                ) from None
            if isinstance(answer, str):
                raise LogsearchError(answer)
            yield running.pop(future), pickle.loads(answer)
