"""The web page in a headless Chromium on the same machine, with facts kept.

A view is timed in a new browser profile and on a new server, from opening its link until the frame that shows it.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.browsing import SETTLED, Server, chromium, find_chromium, serving
from bench.questions import NCCL
from bench.results import OURS, BenchError, Row
from bench.sections.catalog import RUN_BYTES, RUNS
from bench.suite import Suite, indexing, logsearch
from bench.timing import best_of
from logsearch import Archive

FIRST_SCREENS = TABLE, VERDICT, HITS, LOG = [
    f"{view}: first screen" for view in ("Runs", "A run", "Search", "A log")
]
POINTS, SPIKE = 1_000_000, 99.0
PEOPLE = 10
_ROUNDS = 3
_PATIENCE = 600  # seconds

_STALLS = """window.stall = 0;
new PerformanceObserver((list) => (stall = Math.max(stall, ...list.getEntries().map((task) => task.duration))))
  .observe({ entryTypes: ["longtask"] });"""
_CHART = "document.querySelector('.plot .scatterlayer path')"


def _long_run(suite: Suite) -> Path:
    """A noisy curve, with a spike of one point a third of the way along."""
    count = suite.data.scaled(POINTS)

    def make(folder: Path) -> None:
        losses = 2 + np.random.default_rng(suite.data.seed).random(count) / 4
        losses[count // 3] = SPIKE
        lines = (f"step {step} | loss {loss:.4f}\n" for step, loss in enumerate(losses.tolist()))
        (folder / "long.log").write_text("".join(lines))

    return suite.data.kept(f"curve-{count}", make)


def _with_facts(suite: Suite, logs: Path, *question: str) -> Path:
    """A copy, since other sections time working the facts out. It has all, or those that a question needs.

    They stay for the next run of the benchmark, where logsearch itself knows if they still hold.
    """
    index, draft = suite.data.folder / "indexes" / f"web-{logs.name}", suite.empty("web")
    shutil.copytree(suite.index_of(logs), draft, ignore=shutil.ignore_patterns("facts"), dirs_exist_ok=True)
    if (index / "facts").exists():
        (index / "facts").rename(draft / "facts")
    shutil.rmtree(index, ignore_errors=True)
    draft.rename(index)
    suite.run(OURS, [logsearch(index, *question) if question else indexing(index, logs, "--facts")])
    return index


def _indexes(suite: Suite) -> tuple[Path, Path, Path]:
    """Of the main logs, of the long run, and of very many runs."""
    many = suite.data.jobs(suite.data.scaled(RUNS), RUN_BYTES)
    return (
        _with_facts(suite, suite.data.logs()),
        _with_facts(suite, _long_run(suite)),
        _with_facts(suite, many, "why", "--by", "cause"),
    )


def prepare(suite: Suite) -> None:
    _indexes(suite)


@contextmanager
def _tab(browser: Any, index: Path) -> Iterator[tuple[Any, Server]]:
    with serving(index, "--timeout", _PATIENCE) as server, browser.new_context() as profile:
        profile.set_default_timeout(_PATIENCE * 1000)
        page = profile.new_page()
        page.add_init_script(_STALLS)
        yield page, server


def _until(page: Any, condition: str) -> float:
    """Seconds since the link was opened."""
    shown = page.wait_for_function(
        f"() => (document.querySelector('[role=alert]') || {condition}) && performance.now()"
    )
    if errors := page.locator("[role=alert]").all_inner_texts():
        raise BenchError(f"the page shows an error: {errors[0]}")
    return float(shown.json_value()) / 1000


def _settled(page: Any, condition: str = "true") -> float:
    return _until(page, f"({condition} && ({SETTLED})())")


def _best(suite: Suite, visit: Callable[[], list[Row]]) -> Iterator[Row]:
    """Each of a visit's rows at its best."""
    rounds = [visit() for _ in range(min(suite.timer.repeats, _ROUNDS))]
    return (replace(best_of(same), memory=None) for same in zip(*rounds, strict=True))


def _views(suite: Suite, browser: Any, index: Path) -> Iterator[Row]:
    runs = {row["run"]: row for row in suite.rows_of(index, "runs")}
    plotted = {row["run"] for row in suite.rows_of(index, "metrics")}
    run = max(plotted, key=lambda name: (runs[name]["bytes"], name))
    file = suite.rows_of(index, "tail", "-n", 1, "--run", run)[0]
    middle = {"run": run, "file": file["file"], "line": file["line"] // 2 + 1}
    views = [
        (TABLE, "runs", {}, ".outcome", "with the failures of all runs"),
        (VERDICT, "run", {"run": run}, ".verdict h2", "with its curves and all else"),
        (HITS, "search", {"q": NCCL}, ".record mark", "with all its counts"),
        (LOG, "log", middle, ".record", None),
    ]
    notes = {TABLE: f"{len(runs):,} runs", VERDICT: "the largest that has metrics", HITS: f"`{NCCL}`"}

    def visit(case: str, view: str, values: dict[str, Any], first: str, rest: str | None) -> list[Row]:
        with _tab(browser, index) as (page, server):
            page.goto(server.at(view, **values), wait_until="commit")
            rows = [
                Row(
                    case, seconds=_until(page, f"document.querySelector('{first}')"), note=notes.get(case, "")
                )
            ]
            return [*rows, Row(case.replace("first screen", rest), seconds=_settled(page))] if rest else rows

    for view in views:
        yield from _best(suite, partial(visit, *view))


def _step(page: Any, case: str, action: Callable[[], object], condition: str) -> Row:
    """What a click or a key leads to, and the longest that the page could not respond meanwhile."""
    began = page.evaluate("(stall = 0, performance.now())") / 1000
    action()
    seconds = _settled(page, condition) - began
    stall = page.evaluate("new Promise((done) => setTimeout(() => done(stall), 50))")
    return Row(case, seconds=seconds, note=f"longest stall {stall:.0f} ms" if stall else "no stall of 50 ms")


def _curve(browser: Any, index: Path, label: str) -> list[Row]:
    with _tab(browser, index) as (page, server):
        page.goto(server.at("run", run="long", metric="loss"), wait_until="commit")
        first = Row(f"{label}: drawn", seconds=_settled(page, _CHART))
        ends = page.evaluate("document.querySelector('.plot').data[0].x")
        if page.evaluate("Math.max(...document.querySelector('.plot').data[0].y)") != SPIKE:
            raise BenchError("the curve has lost its spike")
        zoom = partial(page.goto, f"{page.url}&axis=step&from={ends[-1] // 4}&to={ends[-1] // 2}")
        smooth = partial(page.get_by_label("Smoothing").select_option, "0.9")
        return [
            replace(first, note=f"from {len(ends):,} points, the spike among them"),
            _step(
                page,
                f"{label}: a zoom",
                zoom,
                "document.querySelector('.plot').layout.xaxis.autorange === false",
            ),
            _step(page, f"{label}: smoothing", smooth, "document.querySelector('.plot').data.length === 2"),
        ]


def _table(browser: Any, index: Path, label: str) -> list[Row]:
    with _tab(browser, index) as (page, server):
        page.goto(server.url, wait_until="commit")
        rows = [Row(f"{label}: first screen", seconds=_until(page, "document.querySelector('.outcome')"))]
        rows.append(Row(f"{label}: with the failures of all runs", seconds=_settled(page)))
        for case, name in ("sorting by size", "bytes"), ("sorting by outcome", "outcome"):
            sorted_by = f"document.querySelector('[title=\"Sort by {name}\"] .arrow')"
            rows.append(
                _step(page, f"{label}: {case}", page.get_by_title(f"Sort by {name}").click, sorted_by)
            )
        turn = partial(page.goto, f"{page.url}&page=2")
        rows.append(_step(page, f"{label}: the next page", turn, "location.hash.endsWith('page=2')"))
        failed = partial(page.get_by_label("Outcome").select_option, "failed")
        return [
            *rows,
            _step(page, f"{label}: only those that failed", failed, "location.hash.includes('failed')"),
        ]


def _after_a_commit(suite: Suite, browser: Any, index: Path, label: str) -> list[Row]:
    arrival = suite.empty("arrival") / f"slurm-{time.time_ns()}.out"
    arrival.write_text("has just started\n")
    suite.run(OURS, [indexing(index, arrival)])
    with _tab(browser, index) as (page, server):
        page.goto(server.url, wait_until="commit")
        return [Row(f"{label}: with the failures, after a commit", seconds=_settled(page))]


def _people(index: Path) -> Row:
    """Each asks what the four views ask, about a run of their own. `Archive` gives the right answers."""
    archive = Archive(index)
    names = archive.runs()["run"].to_pylist()
    runs = names[:: -(len(names) // -PEOPLE)]

    def expected(run: str) -> list[object]:
        hits = list(archive.search(run=run, limit=100, fields=False))
        outcomes = archive.why(run=run)["outcome"].to_pylist()
        return [
            outcomes[-1:],
            outcomes,
            [hit.line for hit in hits],
            archive.count("*", run=run),
            hits[0].file,
        ]

    def asked(server: Server, run: str) -> list[object]:
        hits = server.ask("hits", run=run)["rows"]
        return [
            *(
                [row["outcome"] for row in server.ask(question, run=run)["rows"] if row["run"] == run]
                for question in ("runs", "attempts")
            ),
            [hit["line"] for hit in hits],
            server.ask("counts", q="*", run=run, by="run")["total"],
            server.ask("log", run=run, file=hits[0]["file"])["file"],
        ]

    right = list(map(expected, runs))
    with serving(index, "--timeout", _PATIENCE) as server, ThreadPoolExecutor(PEOPLE) as people:
        began = time.perf_counter()
        found = list(people.map(partial(asked, server), runs))
        seconds = time.perf_counter() - began
    if found != right:
        raise BenchError("people who asked at the same time got wrong answers")
    return Row("", seconds=seconds, note="five requests each, without a browser; all answers right")


def run(suite: Suite) -> Iterator[Row]:
    if not find_chromium():
        yield Row(TABLE, note='skipped: needs Chromium, and `pip install ".[web,browser]"`')
        return
    index, long, many = _indexes(suite)
    points, runs = f"{suite.data.scaled(POINTS):,} points", f"{suite.data.scaled(RUNS):,} runs"
    with chromium() as browser:
        yield from _views(suite, browser, index)
        yield from _best(suite, lambda: [replace(_people(index), case=f"{PEOPLE} people at once")])
        yield from _best(suite, partial(_curve, browser, long, points))
        yield from _best(suite, partial(_table, browser, many, runs))
        yield from _best(suite, partial(_after_a_commit, suite, browser, many, runs))
