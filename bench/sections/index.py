"""Indexing. logsearch also extracts fields and metrics; the peers only store lines and index their words."""

from collections.abc import Iterator

from bench.results import Row
from bench.suite import Suite
from bench.timing import disk_size
from bench.tools import INDEXERS, skipped

CASE = "indexing"


def run(suite: Suite) -> Iterator[Row]:
    logs = suite.data.logs()
    yield suite.time_indexing(CASE, logs)
    suite.check_bytes(suite.index_of(logs), disk_size(logs))
    for peer in INDEXERS:
        yield suite.time_peer_indexing(CASE, peer) if peer.installed else skipped(CASE, peer.name)
