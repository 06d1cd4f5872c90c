"""The project's speed targets, and how each is worked out from the rows."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.data import GROWTH, ZSTD_LEVELS
from bench.questions import BY_RUN, COUNT, LEVEL, LISTING, MANY, NCCL, RARE, SUBSTRING, WHERE
from bench.results import BASELINE, OURS, Results
from bench.sections import archives, compile, facts, hosts, joining, limits, shapes, size, web
from bench.sections.dask import DASK
from bench.sections.growth import BASE
from bench.sections.index import CASE as INDEXING
from bench.sections.queries import HEAD, METRIC, ONE_RUN
from bench.tools import CLICKHOUSE, RIPGREP, TANTIVY_DEFAULTS

NOISE = 1.15
"""The ratio that still counts as "no slower" or "linear" between two sizes."""
FLAT = 1.25
"""The ratio of a search's peak memory that still counts as flat."""
LARGE = f"at {GROWTH}× the size"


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


def _percent(a: float | None, b: float | None) -> float | None:
    return _ratio(a, b and b / 100)


class _Figures(NamedTuple):
    results: Results

    def of(self, field: str, section: str, case: str, tool: str = OURS) -> float | None:
        return getattr(self.results.row(section, case, tool), field, None)

    def speed_over(self, tool: str, section: str, case: str, field: str = "seconds") -> float | None:
        return _ratio(self.of(field, section, case, tool), self.of(field, section, case))

    def over(self, tool: str, section: str, case: str, field: str = "seconds") -> float | None:
        return _ratio(self.of(field, section, case), self.of(field, section, case, tool))

    def grown(self, field: str, case: str) -> float | None:
        return _ratio(self.of(field, "growth", case), self.of(field, "growth", case + BASE))


def _headline(figures: _Figures) -> Iterator[Target]:
    speed = figures.speed_over(CLICKHOUSE.name, "index", INDEXING)
    yield Target("Indexing: speed over ClickHouse's", speed, "×", True, 2, 3)
    share = _percent(figures.of("stored", "size", size.CASE), figures.of("size", "size", size.CASE))
    yield Target("Index size, original text included, on one unscaled copy", share, "%", False, 7.5, 6)
    for name, section, case, goal, beyond in [
        (f"{COUNT} {LARGE}", "growth", COUNT, 5, 10),
        (f"`{NCCL}` {LARGE}", "growth", NCCL, 4, 8),
        (f"`-F OutOfMemory` {LARGE}", "growth", SUBSTRING, 4, 8),
        (f"{LISTING} {LARGE}", "growth", LISTING, 4, 8),
        (f"{BY_RUN} {LARGE}", "growth", BY_RUN, 2, 5),
        (f"A rare word {LARGE}", "growth", RARE, 6, 30),
        ("`-F info`", "queries", MANY, 0.67, 1),
    ]:
        speed = figures.speed_over(RIPGREP, section, case)
        yield Target(f"{name}: speed over ripgrep's", speed, "×", True, goal, beyond)
    numbers = shapes.indexing_case(shapes.NUMBERS)
    ratios = filter(None, (figures.over(level, "shapes", numbers, "stored") for level in ZSTD_LEVELS))
    name = "Nearly all numbers: size over plain zstd's, at the better of two levels"
    yield Target(name, max(ratios, default=None), "×", False, 1.25)


def _limits(figures: _Figures) -> Iterator[Target]:
    def cpu(section: str, case: str) -> float | None:
        return figures.of("cpu_seconds", section, case)

    share = _percent(cpu("limits", limits.FIRST), cpu("limits", limits.ALL))
    yield Target("Indexing: the first process under its GIL, of all further CPU time", share, "%", False, 3)
    yield Target(
        "Indexing: how busy a worker's GIL is", _percent(cpu("limits", limits.WORKER_GIL), 1), "%", False, 50
    )
    share = _percent(cpu("limits", limits.REPLAY), cpu("limits", limits.ENGINE))
    yield Target("Indexing: the host's stages, of the CPU engine's time", share, "%", False, 33)
    growth = _ratio(*(figures.of("memory", "limits", limits.WORKER + label) for label in ("", BASE)))
    yield Target(f"Indexing {LARGE}: growth of a worker's memory", growth, "×", False, 1.2)
    first = _ratio(*(figures.of("seconds", "compile", case) for case in (compile.FIRST, compile.NEXT)))
    yield Target("The first commands after an install: time over the next", first, "×", False, 3)


def _against_baseline(figures: _Figures) -> Iterator[Target]:
    for name, section, case, field, goal in [
        ("Indexing, by CPU time", "index", INDEXING, "cpu_seconds", 1.15),
        *((f"Indexing {case}", "joining", case, "seconds", 1) for case in joining.CASES),
        (f"Indexing {archives.LAUNCHES}", "archives", archives.LAUNCHES, "seconds", 1),
        (f"Indexing {archives.SHORT_JOBS}", "archives", archives.SHORT_JOBS, "seconds", 1),
        (f"Indexing {archives.ONE_MORE}", "archives", archives.ONE_MORE, "seconds", 1),
        (f"{LEVEL}, by CPU time", "queries", LEVEL, "cpu_seconds", 1),
        (f"{WHERE}, by CPU time", "queries", WHERE, "cpu_seconds", 1),
        ("A rare word", "queries", RARE, "seconds", 1),
        (f"A rare word {LARGE}", "growth", RARE, "seconds", 1),
    ]:
        speed = figures.speed_over(BASELINE, section, case, field)
        yield Target(f"{name}: speed over the baseline's", speed, "×", True, goal)
    for shape, goal in (shapes.NUMBERS, 1), (shapes.TINY, 1), (shapes.HEX, 1), (shapes.PROSE, 1):
        speed = figures.speed_over(BASELINE, "shapes", shapes.indexing_case(shape))
        yield Target(f"{shape.capitalize()}: indexing speed over the baseline's", speed, "×", True, goal)
    for shape in shapes.HEX, shapes.PROSE:
        ratio = figures.over(BASELINE, "shapes", shapes.indexing_case(shape), "stored")
        yield Target(f"{shape.capitalize()}: size over the baseline's", ratio, "×", False, 1.05)


def _standing(figures: _Figures) -> Iterator[Target]:
    """What must stay true while the headline figures improve."""
    speed = figures.speed_over(TANTIVY_DEFAULTS.name, "index", INDEXING)
    yield Target("Indexing: speed over tantivy's with a document per line", speed, "×", True, 5)
    for name, section in ("Indexing", "index"), (f"Indexing {LARGE}", "growth"):
        gigabytes = _ratio(figures.of("memory", section, INDEXING), 1e9)
        yield Target(f"{name}: peak memory", gigabytes, " GB", False, 2)
    linear = _ratio(figures.grown("seconds", INDEXING), figures.grown("size", INDEXING))
    yield Target(f"Indexing {LARGE}: time per byte", linear, "×", False, NOISE)
    for name, case in (ONE_RUN, ONE_RUN), ("One metric of one run", METRIC):
        yield Target(f"{name} {LARGE}: time", figures.grown("seconds", case), "×", False, NOISE)
    many = f"Millions of hits {LARGE}"
    yield Target(f"{many}: growth of peak memory", figures.grown("memory", MANY), "×", False, FLAT)
    yield Target(f"{many}, into `head`", figures.of("seconds", "growth", HEAD), " s", False, 0.5)
    speed = _ratio(*(figures.of("seconds", "archives", case) for case in (archives.FIRST, archives.REINDEX)))
    yield Target("`reindex`: speed over the first indexing's", speed, "×", True, 1)
    yield Target(
        "`why` over one copy",
        figures.of("seconds", "facts", facts.case(facts.COPY, "why", facts.FIRST)),
        " s",
        False,
        10,
    )
    yield Target(
        "Dask: time over a local run's", figures.speed_over(DASK, "dask", INDEXING), "×", False, 1.25
    )


def _of_facts(figures: _Figures) -> Iterator[Target]:
    goals: dict[tuple[str, str], tuple[float, ...]] = {
        **{(facts.COPY, report): (1, 1) for report in facts.REPORTS},
        (facts.ALL, facts.WHERE): (3, 20),
        (facts.ALL, facts.METRIC): (3, 10),
        (facts.ALL, facts.RANK): (2, 5),
        (facts.ALL, facts.HITS): (1, 1),
        (facts.ALL, "why"): (2.5, 1),
        (facts.STEPS, "plot"): (2.5, 10),
        (facts.STEPS, "show"): (2.5, 1),  # which the baseline keeps too
        (f"{facts.MORE} with a file each", "why"): (5,),
        (facts.ERRORS, "why"): (5,),
    }
    for (subject, command), own in goals.items() if figures.results.has(BASELINE) else ():
        for when, goal in zip((facts.FIRST, facts.AGAIN), own, strict=False):
            speed = figures.speed_over(BASELINE, "facts", case := facts.case(subject, command, when))
            yield Target(f"{case}: speed over the baseline's", speed, "×", True, goal)
    for case in (facts.case(facts.STEPS, command) for command in facts.OF_A_RUN):
        yield Target(
            f"{case}: peak memory", _ratio(figures.of("memory", "facts", case), 1e6), " MB", False, 600
        )
    for layout in facts.LAYOUTS:
        more, fewer = (facts.case(f"{name} {layout}", "why") for name in (facts.MORE, facts.FEWER))
        growth = _ratio(*(figures.of("cpu_seconds", "facts", case) for case in (more, fewer)))
        yield Target(f"{more}: growth of CPU time", growth, "×", False, 12)


def _hosts(figures: _Figures) -> Iterator[Target]:
    for case in hosts.HOSTS, hosts.GOODPUT:
        ratio = _ratio(*(figures.of("seconds", "hosts", each) for each in (case, hosts.BY_CAUSE)))
        yield Target(f"{case} over a cluster's year: time over {hosts.BY_CAUSE}", ratio, "×", False, 1.5)


def _web(figures: _Figures) -> Iterator[Target]:
    for case in web.FIRST_SCREENS:
        yield Target(
            f"Web page, {case[0].lower()}{case[1:]}", figures.of("seconds", "web", case), " s", False, 1
        )


def targets(results: Results) -> Iterator[Target]:
    figures = _Figures(results)
    yield from _headline(figures)
    yield from _limits(figures)
    if results.has(BASELINE):
        yield from _against_baseline(figures)
    yield from _standing(figures)
    yield from _web(figures)
    yield from _of_facts(figures)
    yield from _hosts(figures)
