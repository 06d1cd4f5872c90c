"""Works out facts in another process. It reads the index as it is by then, and the keys tell if that differs."""

import os
import pickle
import signal
import sys
from collections.abc import Sequence

from logsearch.runs.facts.batches import Kept
from logsearch.runs.facts.keeping import Keeper
from logsearch.runs.facts.kinds import Fact
from logsearch.store.catalog import Snapshot


def _worked_out(
    keeper: Keeper, snapshot: Snapshot, facts: Sequence[Fact], names: list[str]
) -> dict[str, Kept]:
    return {run.name: keeper.complete(run, facts) for name in names for run in snapshot.runs_named(name)}


def on_dask(root: str, facts: Sequence[Fact], names: list[str]) -> dict[str, Kept]:
    with Snapshot(root) as snapshot:
        return _worked_out(Keeper(snapshot, writing=False), snapshot, facts, names)


def serve() -> None:
    """Takes the index and the facts from stdin, and then answers each list of run names. All are pickled."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    orders, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    root, facts = pickle.load(orders)
    with Snapshot(root) as snapshot:
        keeper, reply = Keeper(snapshot, writing=False), dict[str, Kept]()
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            reply = _worked_out(keeper, snapshot, facts, pickle.load(orders))
