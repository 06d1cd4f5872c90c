"""The last value of each of a run's metrics, from its kept summaries."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from operator import gt

from logsearch.runs.facts.keeping import facts_of
from logsearch.runs.facts.kinds import SERIES
from logsearch.runs.phases import PHASES
from logsearch.search.filters import Filters, Test
from logsearch.store.catalog import Run, Snapshot


def _mentioning(snapshot: Snapshot, names: Sequence[str], runs: list[Run]) -> list[Run]:
    """Leaves out the runs whose text shows that they have no such metric."""
    from logsearch.search.query import Query
    from logsearch.search.scan import Scan

    found: set[Run] = set()
    for name in names:
        filters = Filters()
        filters.tests.append(
            Test(name.partition("/")[2] if name.partition("/")[0] in PHASES else name, gt, 0)
        )
        found.update(
            each.place.file.run for each in Scan(snapshot, Query([]), filters).found(runs, found, False)
        )
    return [run for run in runs if run in found]


def last_values(
    snapshot: Snapshot, runs: list[Run], names: Sequence[str] = ()
) -> Iterator[tuple[Run, dict[str, float]]]:
    """With `names`, a run that has none of them may be left out."""
    worth = partial(_mentioning, snapshot, names) if names else None
    for run, summaries in facts_of(snapshot, runs, SERIES, worth=worth):
        yield run, {each["name"]: each["last"] for each in summaries}


def named(values: dict[str, float], glob: str) -> list[float]:
    """Those that a name or a glob stands for, as `lm loss` does for `lm_loss`. Failing any, those of an evaluation."""
    globs = {glob, "_".join(glob.split())}

    def fits(name: str) -> bool:
        return name in globs or any(fnmatchcase(name, each) for each in globs)

    phased = ((*name.partition("/"), value) for name, value in values.items())
    return [value for name, value in values.items() if fits(name)] or [
        value for phase, _, name, value in phased if name and phase in PHASES and fits(name)
    ]
