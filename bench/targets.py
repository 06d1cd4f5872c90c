"""The project's speed targets, and how each is worked out from the rows."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.data import GROWTH
from bench.questions import MANY, NCCL, RARE
from bench.results import OURS, Results
from bench.sections import archives, compile, why
from bench.sections.dask import DASK
from bench.sections.growth import BASE
from bench.sections.index import CASE as INDEXING
from bench.sections.queries import HEAD, METRIC, ONE_RUN
from bench.tools import CLICKHOUSE, RIPGREP, TANTIVY, TANTIVY_DEFAULTS

NOISE = 1.15
"""The ratio that still counts as "no slower" or "linear"."""
FLAT = 1.25
"""The ratio of peak memory that still counts as flat."""


class Target(NamedTuple):
    name: str
    measured: float | None
    unit: str
    at_least: bool  # else at most
    goal: float
    beyond: float | None = None

    def reaches(self, bound: float | None) -> bool:
        if self.measured is None or bound is None:
            return False
        return self.measured >= bound if self.at_least else self.measured <= bound

    @property
    def verdict(self) -> str:
        if self.measured is None:
            return "not measured"
        return (
            "met, and beyond" if self.reaches(self.beyond) else "met" if self.reaches(self.goal) else "missed"
        )


def _ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a is not None and b else None


def targets(results: Results) -> Iterator[Target]:
    def figure(field: str, section: str, case: str, tool: str = OURS) -> float | None:
        return getattr(results.row(section, case, tool), field, None)

    def times(section: str, case: str, tool: str, other: str) -> float | None:
        return _ratio(figure("seconds", section, case, tool), figure("seconds", section, case, other))

    def grown(field: str, case: str) -> float | None:
        return _ratio(figure(field, "growth", case), figure(field, "growth", case + BASE))

    def gigabytes(section: str) -> float | None:
        return _ratio(figure("memory", section, INDEXING), 1e9)

    large = f"at {GROWTH}× the size"
    speed = times("index", INDEXING, CLICKHOUSE.name, OURS)
    yield Target("Indexing: speed over ClickHouse's", speed, "×", True, 1.25, 3)
    speed = times("index", INDEXING, TANTIVY_DEFAULTS.name, OURS)
    yield Target("Indexing: speed over tantivy's with a document per line", speed, "×", True, 5)
    yield Target(
        "The same, with positions turned off", times("index", INDEXING, TANTIVY.name, OURS), "×", True, 5
    )
    yield Target("Indexing: peak memory", gigabytes("index"), " GB", False, 2)
    share = _ratio(figure("stored", "index", INDEXING), figure("size", "index", INDEXING))
    yield Target("Index size, original text included", share and 100 * share, "%", False, 20, 10)
    yield Target("A rare word: speed over ripgrep's", times("queries", RARE, RIPGREP, OURS), "×", True, 1)
    speed = times("growth", RARE, RIPGREP, OURS)
    yield Target(f"A rare word {large}: speed over ripgrep's", speed, "×", True, 10, 30)
    yield Target(f"`{NCCL}`: time over ripgrep's", times("queries", NCCL, OURS, RIPGREP), "×", False, 2, 1)
    yield Target(f"{ONE_RUN} {large}: time", grown("seconds", ONE_RUN), "×", False, NOISE)
    yield Target(f"One metric of one run {large}: time", grown("seconds", METRIC), "×", False, NOISE)
    linear = _ratio(grown("seconds", INDEXING), grown("size", INDEXING))
    yield Target(f"Indexing {large}: time per byte", linear, "×", False, NOISE)
    yield Target(f"Indexing {large}: growth of peak memory", grown("memory", INDEXING), "×", False, FLAT)
    yield Target(f"Indexing {large}: peak memory", gigabytes("growth"), " GB", False, 2)
    yield Target(f"Millions of hits {large}: growth of peak memory", grown("memory", MANY), "×", False, FLAT)
    yield Target(
        f"Millions of hits {large}, into `head`", figure("seconds", "growth", HEAD), " s", False, 0.5
    )
    speed = _ratio(
        figure("seconds", "archives", archives.FIRST), figure("seconds", "archives", archives.REINDEX)
    )
    yield Target("`reindex`: speed over the first indexing's", speed, "×", True, 1)
    yield Target("`why` over one copy", figure("seconds", "why", why.CASE), " s", False, 10)
    yield Target("Dask: time over a local run's", times("dask", INDEXING, DASK, OURS), "×", False, 1.25)
    yield Target(
        "First indexing, with the compile", figure("seconds", "compile", compile.COLD), " s", False, 30
    )
