"""The points of each chain as one table, without the steps that were done again."""

from collections.abc import Iterator, Sequence

import numpy as np

from logsearch.reports.attempts import chains
from logsearch.runs.metrics.table import PointTable, point_tables
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.store.catalog import Run


def _joined(tables: Sequence[PointTable]) -> PointTable:
    series = list(dict.fromkeys((name, unit) for table in tables for name, unit in table.series))
    fields = {name: [table.column(name) for table in tables] for name in tables[0].fields}
    if "file" in fields:
        before = np.cumsum([0, *(len(table.paths) for table in tables)])
        fields["file"] = [files + offset for files, offset in zip(fields["file"], before, strict=False)]
    return PointTable(
        series,
        np.concatenate(
            [
                np.array([series.index((name, unit)) for name, unit in table.series])[table.which]
                for table in tables
            ]
        ),
        np.concatenate([table.values for table in tables]),
        None,
        {name: np.concatenate(columns) for name, columns in fields.items()},
        [path for table in tables for path in table.paths],
    )


def chain_tables(
    reader: IndexReader, runs: Sequence[Run], names: Sequence[str], fields: Sequence[str], filters: Filters
) -> Iterator[tuple[str, PointTable]]:
    """Those of the chains that have any of these runs, by their names. Then those of the attempts that are in none."""
    fields, linked = [*fields, "attempt", "step"], set()
    for chain in chains(reader, runs):
        own = [
            run for name in dict.fromkeys(link.run for link in chain.links) for run in reader.runs_named(name)
        ]
        tables, kept = (
            {run.name: table for run, table in point_tables(reader, own, names, fields, filters)},
            [],
        )
        for link, cut in chain.kept_steps():
            linked.add((link.run, link.attempt))
            if table := tables.get(link.run):
                stands = table.column("attempt") == link.attempt
                kept.append(table.only(stands if cut is None else stands & (table.column("step") <= cut)))
        if kept := [table for table in reversed(kept) if table.size]:
            yield chain.name, _joined(kept)
    for run, table in point_tables(reader, runs, names, fields, filters):
        for attempt in np.unique(attempts := table.column("attempt")).tolist():
            if (run.name, attempt) not in linked:
                yield run.name + f"#{attempt}" * (attempt > 1), table.only(attempts == attempt)
