"""The questions about one chain, by the name that `goodput` gives it."""

from typing import NamedTuple

from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation
from logsearch.reports.attempts import chains
from logsearch.reports.cluster.chains import Link
from logsearch.reports.cluster.goodput import goodput_of
from logsearch.tables.rows import Row


class NamedChain(NamedTuple):
    goodput: Row
    links: list[Link]

    @property
    def longest_run(self) -> str:
        """That of the attempt that made the most steps. Its metrics stand for the chain's."""
        return max(self.links, key=lambda link: link.reached - link.resumed).run


def chain_named(index: IndexLocation, name: str) -> NamedChain:
    """A chain is named after its first run, with `#N` if it starts at a later attempt of that."""
    with index.reader() as reader:
        first = reader.runs_named(name) or reader.runs_named(name.rpartition("#")[0])
        # The relatives of one run are quick to find, but not all are found.
        for of_all_runs in (False, True) if first else ():
            for chain in chains(reader, reader.runs() if of_all_runs else first):
                if chain.name == name:
                    return NamedChain(goodput_of(chain), chain.links)
    raise LogsearchError(f"no chain is named {name!r}")
