"""The points of each chain as one table, without the steps that were done again."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from logsearch.reports.attempts import chains
from logsearch.reports.cluster.chains import Chain, attempt_name
from logsearch.runs.metrics.table import PointTable, point_tables
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run
from logsearch.tables.arrow_columns import Column


def _joined(tables: Sequence[PointTable]) -> PointTable:
    """Their points, one table's after another's. Series and files are numbered anew."""
    series = list(dict.fromkeys((name, unit) for table in tables for name, unit in table.series))
    which, paths = [], list[str]()
    fields: dict[str, list[Column]] = {name: [] for name in tables[0].fields}
    for table in tables:
        numbers = np.array([series.index((name, unit)) for name, unit in table.series])
        which.append(numbers[table.which])
        for name, columns in fields.items():
            columns.append(table.column(name) + len(paths) if name == "file" else table.column(name))
        paths += table.paths
    values = np.concatenate([table.values for table in tables])
    joined = {name: np.concatenate(columns) for name, columns in fields.items()}
    return PointTable(series, np.concatenate(which), values, None, joined, paths)


def _standing(chain: Chain, tables: dict[str, PointTable]) -> list[PointTable]:
    """The points of each link that no later one did again, given the tables of the chain's runs."""
    kept, printed_again = [], sys.maxsize
    for link, cut in chain.kept_steps():
        if table := tables.get(link.run):
            stands = table.column("attempt") == link.attempt
            if cut is not None:  # some programs print the step that they resume from once more
                stands &= table.column("step") <= min(cut, printed_again - 1)
            kept.append(table.only(stands))
        if link.first_step is not None:
            printed_again = min(printed_again, link.first_step)
    return [table for table in reversed(kept) if table.size]


def chain_tables(
    reader: IndexReader, runs: Sequence[Run], names: Sequence[str], fields: Sequence[str], filters: Filters
) -> Iterator[tuple[str, PointTable]]:
    """Those of the chains that have any of these runs, by their names. Then those of the attempts that are in none."""
    fields, linked = [*fields, "attempt", "step"], set[tuple[str, int]]()
    for chain in chains(reader, runs):
        linked.update((link.run, link.attempt) for link in chain.links)
        own = [run for name in chain.runs for run in reader.runs_named(name)]
        tables = {run.name: table for run, table in point_tables(reader, own, names, fields, filters)}
        if standing := _standing(chain, tables):
            yield chain.name, _joined(standing)
    for run, table in point_tables(reader, runs, names, fields, filters):
        for attempt in np.unique(attempts := table.column("attempt")).tolist():
            if (run.name, attempt) not in linked:
                yield attempt_name(run.name, attempt), table.only(attempts == attempt)
