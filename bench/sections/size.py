"""The size of the whole index, text included, on one unscaled copy of the logs. Each tool runs once.

Scaled copies differ only in digits, which flatters a tool that stores a repeated line once. CLP makes one
archive here, from lines wrapped as JSON beforehand. zstd compresses each file on its own, and has no index.
"""

from collections.abc import Iterator

from bench.results import Row
from bench.suite import Suite
from bench.tools import CLP_ONE_ARCHIVE, INDEXERS, TANTIVY_DEFAULTS, plain_zstd, skipped

CASE = "one unscaled copy"


def prepare(suite: Suite) -> None:
    suite.data.zstd_sizes(suite.data.original())
    if CLP_ONE_ARCHIVE.installed:
        suite.data.as_json(suite.data.original())


def run(suite: Suite) -> Iterator[Row]:
    logs = suite.data.original()
    for tool, _ in suite.checkouts:
        row = suite.index_once(CASE, logs, tool=tool)
        suite.check_bytes(suite.index_of(logs, tool), row.size or 0, tool)
        yield row
    for peer in *INDEXERS, TANTIVY_DEFAULTS, CLP_ONE_ARCHIVE:
        if suite.wants(peer.name):
            yield suite.peer_index_once(CASE, logs, peer) if peer.installed else skipped(CASE, peer.name)
    yield from plain_zstd(CASE, suite.data, logs)
