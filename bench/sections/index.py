"""Indexing. logsearch also extracts fields and metrics; the peers only store lines and index their words.

CLP only compresses. It reads each line wrapped as JSON, which is done beforehand and not timed, and runs as
a process for each core. Its speed and size are by the bytes of the original logs.
"""

import math
from collections.abc import Iterator
from functools import partial

from bench.results import Row
from bench.suite import Suite
from bench.tools import CLP, INDEXERS, TANTIVY_DEFAULTS, skipped

CASE = "indexing"


def prepare(suite: Suite) -> None:
    if CLP.installed:
        suite.data.as_json(suite.data.logs())


def run(suite: Suite) -> Iterator[Row]:
    logs = suite.data.logs()
    peers = [peer for peer in (*INDEXERS, TANTIVY_DEFAULTS, CLP) if suite.wants(peer.name)]
    theirs = (partial(suite.peer_index_once, CASE, logs, peer) for peer in peers if peer.installed)
    yield from suite.time_indexing(CASE, logs, *theirs, patience=math.inf)
    yield from (skipped(CASE, peer.name) for peer in peers if not peer.installed)
