"""The last value of each of a run's metrics, from its kept summaries."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from logsearch.runs.cache.facts import SERIES
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.store.catalog import Run


def _mentioning(reader: IndexReader, names: Sequence[str], runs: list[Run]) -> list[Run]:
    """Leaves out the runs whose text shows that they have no such metric."""
    found: set[str] = set()
    for name in names:
        for run, _, _ in Scan(reader, Query([]), Filters.for_metric(name), "counts").counts(runs, found):
            found.add(run)
    return [run for run in runs if run.name in found]


def last_values(
    reader: IndexReader, runs: list[Run], names: Sequence[str] = ()
) -> Iterator[tuple[Run, dict[str, float]]]:
    """With `names`, a run that has none of them may be left out."""
    for run, summaries in reader.facts(runs, SERIES, partial(_mentioning, reader, names) if names else None):
        yield run, {each["name"]: each["last"] for each in summaries}


def named(values: dict[str, float], glob: str) -> list[float]:
    """Those that a name or a glob stands for, as `lm loss` does for `lm_loss`. Failing any, those of an evaluation."""
    from logsearch.vocabulary import PHASES

    globs = {glob, "_".join(glob.split())}

    def fits(name: str) -> bool:
        return name in globs or any(fnmatchcase(name, each) for each in globs)

    phased = ((*name.partition("/"), value) for name, value in values.items())
    return [value for name, value in values.items() if fits(name)] or [
        value for phase, _, name, value in phased if name and phase in PHASES and fits(name)
    ]
