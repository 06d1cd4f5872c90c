"""The last value of each of a run's metrics, from its kept summaries."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from logsearch.runs.facts.keeping import facts_of
from logsearch.runs.facts.kinds import SERIES
from logsearch.store.catalog import Run, Snapshot


def last_values(snapshot: Snapshot, runs: list[Run]) -> Iterator[tuple[Run, dict[str, float]]]:
    for run, summaries in facts_of(snapshot, runs, SERIES):
        yield run, {each["name"]: each["last"] for each in summaries}


def named(values: dict[str, float], glob: str) -> list[float]:
    """Those that a name or a glob stands for. `lm loss` stands for `lm_loss`."""
    globs = {glob, "_".join(glob.split())}
    return [
        value
        for name, value in values.items()
        if name in globs or any(fnmatchcase(name, each) for each in globs)
    ]
