"""The results as a Markdown page."""

import importlib
from collections.abc import Callable, Iterator, Sequence

from bench.data import FULL_SIZE
from bench.results import OURS, Results, Row, Section
from bench.sections import SECTIONS
from bench.targets import Target, targets
from bench.tools import SQLITE


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}" if value >= 0.001 else "0"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(1000 * seconds)} ms"


def amount(size: float) -> str:
    return f"{number(size / 1e9)} GB" if size >= 999.5e6 else f"{number(size / 1e6)} MB"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(line[column].replace("|", r"\|") for column in used) + " |" for line in lines
    )


def _shown(value: float | None, form: Callable[[float], str]) -> str:
    return "" if value is None else form(value)


def cells(row: Row, ours: Row | None = None) -> dict[str, str]:
    comparable = ours and ours is not row and ours.size == row.size and row.tool != SQLITE.name
    return {
        "Case": row.case,
        "Tool": row.tool,
        "Logs": _shown(row.size, amount),
        "Time": _shown(row.seconds, duration),
        "Over ours": f"{number(row.seconds / ours.seconds)}×"
        if comparable and ours and row.seconds and ours.seconds
        else "",
        "Speed": f"{amount(row.size / row.seconds)}/s" if row.size and row.seconds else "",
        "CPU time": _shown(row.cpu_seconds, duration),
        "Peak memory": _shown(row.memory, amount),
        "Index size": f"{number(100 * row.stored / row.size)}%" if row.stored and row.size else "",
        "Hits": _shown(row.hits, "{:,}".format),
        "Best of": _shown(row.runs, str),
        "Note": row.note,
    }


def _section(name: str, section: Section) -> Iterator[str]:
    yield f"## {name}"
    yield (importlib.import_module(f"bench.sections.{name}").__doc__ or "").strip()
    if section.error:
        yield f"**Failed.** The figures of this section do not count.\n\n```\n{section.error}\n```"
    ours = {row.case: row for row in section.rows if row.tool == OURS}
    if rows := [cells(row, ours.get(row.case)) for row in section.rows]:
        yield _table(list(rows[0]), [list(row.values()) for row in rows])


def _target(target: Target) -> list[str]:
    def bound(value: float) -> str:
        return f"{'≥' if target.at_least else '≤'} {number(value)}{target.unit}"

    measured = "" if target.measured is None else number(target.measured) + target.unit
    return [target.name, bound(target.goal), _shown(target.beyond, bound), measured, target.verdict]


def targets_table(results: Results) -> str:
    return _table(
        ["Measure", "Target", "Beyond", "Measured", "Verdict"], list(map(_target, targets(results)))
    )


def machines(results: Results) -> Iterator[str]:
    """Each set of hardware and versions, with the sections that it applies to if there are several."""
    names: dict[str, list[str]] = {}
    for name, section in results.sections.items():
        names.setdefault(", ".join(map(" ".join, section.machine.items())), []).append(name)
    for machine, sections in names.items():
        yield f"{machine} (for {', '.join(sections)})." if len(names) > 1 else f"{machine}."


def markdown(results: Results) -> str:
    parts = [
        "# Benchmark results",
        f"{amount(results.size)} of {results.logs}, seed {results.seed}. Each figure is a whole process, "
        "with its files in the page cache. Peak memory is resident memory, mapped files included.",
        *machines(results),
        "## Targets",
    ]
    if results.size != FULL_SIZE:
        parts.append(f"The targets are set for {amount(FULL_SIZE)}, so these verdicts are only a hint.")
    parts.append(targets_table(results))
    for name in SECTIONS:
        if name in results.sections:
            parts += _section(name, results.sections[name])
    return "\n\n".join(parts) + "\n"
