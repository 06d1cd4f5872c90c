"""The questions of an overview of runs: which have some name, what they failed of, and which metrics tell most."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from glob import escape

from logsearch.queries.location import IndexLocation
from logsearch.queries.metrics import summaries
from logsearch.queries.runs import run_names
from logsearch.reports.failures import failures, failures_by
from logsearch.search.filters import Filters
from logsearch.store.catalog import JOB
from logsearch.tables.rows import Row

_MAIN_METRICS = 6


def name_test(texts: Iterable[str]) -> Callable[[str], bool]:
    """Tells whether a name contains any of these texts or matches it as a glob, in any case.

    Unlike `--run`, a whole name also finds the longer ones, so that a list only narrows while one types.
    """
    parts = [text.strip().lower() for text in texts]
    globs = [part for part in parts if escape(part) != part]
    return lambda name: (
        any(part in name.lower() for part in parts) or any(fnmatchcase(name.lower(), each) for each in globs)
    )


def host_test(text: str) -> Callable[[str], bool]:
    """As `name_test`, and also passes what `--host` does, such as the hosts of a list."""
    by_name, filters = name_test([text]), Filters(host=[text])
    return lambda host: by_name(host) or filters.admits("host", host)


def names_like(index: IndexLocation, texts: Iterable[str]) -> list[str]:
    """The runs whose names pass `name_test`."""
    return list(filter(name_test(texts), run_names(index, None)))


def kind_of_run(index: IndexLocation, name: str) -> str:
    with index.reader() as reader:
        return reader.kinds_of_runs.get(name, JOB)


def existing_runs(index: IndexLocation, names: Iterable[str]) -> list[str]:
    """Those of some full names that the index has."""
    with index.reader() as reader:
        return [name for name in names if reader.runs_named(name.encode("utf-8", "replace").decode())]


def failure_groups(endings: list[Row]) -> dict[str, list[Row]]:
    """The rows of `why --by` for "cause", "host" and "message". A message's has its place's `run` and `attempt`."""
    failed = failures(endings)
    groups = {key: failures_by(failed, key) for key in ("cause", "host", "message")}
    examples = {(row["cause"], row["pattern"], row["file"], row["line"]): row for row in reversed(failed)}
    for row in groups["message"]:
        example = examples[row["cause"], row["pattern"], row["file"], row["line"]]
        row.update(run=example["run"], attempt=example["attempt"])
    return groups


def main_metrics(index: IndexLocation, shown: Row) -> list[str]:
    """For a row of `show`, the metrics that it outlines. Failing any, those of its run with the most points."""
    rows = shown["metrics"] or sorted(summaries(index, shown["run"]), key=lambda row: -row["count"])
    return list(dict.fromkeys(row["name"] for row in rows))[:_MAIN_METRICS]
