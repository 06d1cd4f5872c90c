"""Scores `why` on a folder of logs, against a table of labels: `python -m bench.verdicts FOLDER LABELS`.

The table is tab-separated, with the columns `file` (a path within the folder), `outcome` (`ok`, `unknown`, or
`failed` and any text) and `first_cause_line`. Each file is indexed as a run of its own. A failed file is judged by
the attempt that holds its labelled line. Any other is called failed if any attempt is, and else as its last is.
"""

import csv
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click

from bench.options import FOLDER
from bench.timing import CHECKOUT, environment

Row = dict[str, Any]
NEAR = 3  # lines

FOUND = "First cause within three lines"
FALSE_ALARMS = "Healthy runs called failed"
FALSE_COMFORT = "Failed runs called ok"
FINISHED = "Finished runs called ok"
OPEN_FAILED = "Runs with no known end called failed"
OPEN_OK = "Runs with no known end called ok"
MEASURES = (FOUND, FALSE_ALARMS, FALSE_COMFORT, FINISHED, OPEN_FAILED, OPEN_OK)


class Label(NamedTuple):
    file: str
    outcome: str
    line: int | None


class Judged(NamedTuple):
    label: Label
    row: Row
    measures: dict[str, bool]  # those that apply to its label

    @property
    def right(self) -> bool:
        return all(holds == (name in (FOUND, FINISHED)) for name, holds in self.measures.items())


def read_labels(path: Path) -> list[Label]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Label(row["file"], row["outcome"].partition(":")[0], int(row["first_cause_line"] or 0) or None)
        for row in rows
    ]


def _judged(label: Label, attempts: list[Row]) -> Judged:
    if label.outcome == "failed":
        row = [row for row in attempts if row["first_line"] <= (label.line or sys.maxsize)][-1]
        measures = {FALSE_COMFORT: row["outcome"] == "ok"}
        if label.line:
            measures[FOUND] = row["outcome"] == "failed" and abs(row["line"] - label.line) <= NEAR
        return Judged(label, row, measures)
    row = next((row for row in attempts if row["outcome"] == "failed"), attempts[-1])
    failed, ok = (FALSE_ALARMS, FINISHED) if label.outcome == "ok" else (OPEN_FAILED, OPEN_OK)
    return Judged(label, row, {failed: row["outcome"] == "failed", ok: row["outcome"] == "ok"})


def judge(labels: list[Label], rows: Iterable[Row]) -> list[Judged]:
    """`rows` are those of `why`, with each run named as its label's file. A file that is no job has none."""
    attempts = defaultdict(list)
    for row in rows:
        attempts[row["run"]].append(row)
    return [_judged(label, attempts[label.file]) for label in labels if label.file in attempts]


def scores(judged: list[Judged]) -> dict[str, tuple[int, int]]:
    """For each measure, the files of which it holds, and those to which it applies."""
    results = {name: [each.measures[name] for each in judged if name in each.measures] for name in MEASURES}
    return {name: (sum(holds), len(holds)) for name, holds in results.items()}


def _why(checkout: Path, folder: Path, index: Path) -> list[Row]:
    def call(*arguments: str) -> str:
        command = [sys.executable, "-m", "logsearch", *arguments, "--index", str(index)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=checkout, env=environment(checkout)
        )
        if done.returncode:
            raise click.ClickException(f"`{arguments[0]}` failed: {done.stderr.strip()[-2000:]}")
        return done.stdout

    call("index", str(folder), "--engine", "cpu", "--run-pattern", run_pattern(folder))
    return [json.loads(line) for line in call("why", "--json").split("\n") if line]


def run_pattern(folder: Path) -> str:
    """Names each run by its file's path within the folder."""
    return f"^{re.escape(str(folder))}/(.+)"


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.argument("table", metavar="LABELS", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--checkout", type=FOLDER, default=CHECKOUT, help="Score this checkout of logsearch instead.")
@click.option("--index", type=click.Path(path_type=Path), help="Keep the index here, for the next call.")
@click.option("--misses", is_flag=True, help="List the files whose answer differs from the label.")
def main(folder: Path, table: Path, checkout: Path, index: Path | None, misses: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="logsearch-verdicts-") as scratch:
        rows = _why(checkout.resolve(), folder.resolve(), (index or Path(scratch, "index")).resolve())
    judged = judge(labels := read_labels(table), rows)
    for label, row, _ in (each for each in judged if misses and not each.right):
        wanted, got = f"{label.outcome} {label.line or ''}", f"{row['outcome']} {row['line'] or ''}"
        click.echo(f"{label.file}\t{wanted.strip()}\t{got.strip()}\t{(row['text'] or '')[:160]}")
    for file in sorted({label.file for label in labels} - {each.label.file for each in judged}):
        click.echo(f"Not judged, as it is no job's log: {file}")
    for name, (count, total) in scores(judged).items():
        if total:
            click.echo(f"{name:<38}{count / total:>7.1%}  {count} of {total}")


if __name__ == "__main__":
    main()
