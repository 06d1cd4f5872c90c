"""Indexing. logsearch also extracts fields and metrics; the peers only store lines and index their words."""

from collections.abc import Iterator
from functools import partial

from bench.results import Row
from bench.suite import Suite
from bench.timing import disk_size
from bench.tools import INDEXERS, TANTIVY_DEFAULTS, skipped

CASE = "indexing"


def run(suite: Suite) -> Iterator[Row]:
    logs = suite.data.logs()
    peers = [*INDEXERS, TANTIVY_DEFAULTS]
    theirs = (partial(suite.time_peer_indexing, CASE, peer) for peer in peers if peer.installed)
    yield from suite.in_turns(partial(suite.time_indexing, CASE, logs), *theirs)
    suite.check_bytes(suite.index_of(logs), disk_size(logs))
    yield from (skipped(CASE, peer.name) for peer in peers if not peer.installed)
