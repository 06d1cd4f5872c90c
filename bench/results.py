"""Measured figures, and the JSON file in which sections that ran at different times meet."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS, BASELINE = "logsearch", "baseline"


class BenchError(Exception):
    """A command failed or two tools disagreed, so a section's figures cannot be trusted."""


@dataclass(frozen=True)
class Row:
    """One tool doing one job. What does not apply is None."""

    case: str
    tool: str = OURS
    seconds: float | None = None  # wall time
    cpu_seconds: float | None = None
    memory: int | None = None  # peak resident bytes of the process tree
    size: int | None = None  # bytes of log text processed, which gives the speed
    stored: int | None = None  # bytes of index
    hits: int | None = None
    runs: int | None = None  # how many timings `seconds` is the best of
    note: str = ""


@dataclass
class Section:
    machine: dict[str, str]  # hardware and versions when it ran
    finished: str = ""
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)
    error: str | None = None


@dataclass
class Results:
    logs: str  # what the data was made from
    size: int
    seed: int
    sections: dict[str, Section] = field(default_factory=dict)

    def row(self, section: str, case: str, tool: str = OURS) -> Row | None:
        """A figure to judge by. A section that failed has none."""
        found = self.sections.get(section)
        rows = found.rows if found and not found.error else []
        return next((row for row in rows if (row.case, row.tool) == (case, tool)), None)

    def has(self, tool: str) -> bool:
        return any(row.tool == tool for section in self.sections.values() for row in section.rows)

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self), indent=1) + "\n")
        draft.replace(path)

    def merge(self, path: Path) -> None:
        """Takes over the sections saved at `path`, if they were measured on the same data."""
        saved = json.loads(path.read_text()) if path.exists() else {}
        if [saved.get(key) for key in ("logs", "size", "seed")] == [self.logs, self.size, self.seed]:
            for name, section in saved["sections"].items():
                self.sections[name] = Section(**{**section, "rows": [Row(**row) for row in section["rows"]]})
