"""Scores `logsearch metrics` on a folder of logs against a table of labels.

The table has the tab-separated columns `file` (below the folder), `line`, `value` and `step`. An empty step means
that the log gives none, and an empty value that the line holds no measurement.
"""

import csv
import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click


class Label(NamedTuple):
    file: str
    line: int
    value: str  # as `repr` gives it, so that NaN equals NaN
    step: int | None


Found = dict[tuple[str, int], list[tuple[str, int | None]]]
"""The value and step of each point, by file and line."""


def _value(number: str | float | None) -> str:
    return repr(float("nan" if number is None else number) + 0.0)


def read_labels(table: Path) -> list[Label]:
    with table.open(encoding="utf-8", newline="") as file:
        return [
            Label(
                row["file"],
                int(row["line"]),
                row["value"] and _value(row["value"]),
                int(row["step"]) if row["step"] else None,
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def extracted(program: list[str], folder: Path, labels: list[Label]) -> Found:
    """The points on the labelled lines, less those of progress bars."""
    found: Found = defaultdict(list)
    wanted = {label[:2] for label in labels}
    with tempfile.TemporaryDirectory() as scratch:
        index = ["--index", f"{scratch}/index"]
        subprocess.run([*program, "index", str(folder), *index], check=True, capture_output=True)
        listed = subprocess.run(
            [*program, "metrics", "*", "--json", *index], check=False, stdout=subprocess.PIPE
        )
    if listed.returncode > 1:
        raise click.ClickException(f"`metrics` exited with status {listed.returncode}")
    for point in map(json.loads, listed.stdout.splitlines()):
        place = point["file"].removeprefix(f"{folder}/"), point["line"]
        if place in wanted and not point["name"].startswith("bar_"):
            found[place].append((_value(point["value"]), point["step"]))
    return found


def judged(labels: Iterable[Label], found: Found) -> Iterator[tuple[Label, str]]:
    """A label with a step is judged twice. The step of a value that was missed is absent."""
    for label in labels:
        points = found.get(label[:2], [])
        steps = {step for value, step in points if value == label.value}
        if not label.value:
            yield label, "line junk" if points else "line clean"
            continue
        yield label, "value found" if steps else "value missed"
        if label.step is not None:
            yield (
                label,
                "step right" if label.step in steps else "step wrong" if steps - {None} else "step absent",
            )


def summary(verdicts: Iterable[str]) -> Iterator[str]:
    counts = Counter(verdicts)
    for verdict in "value found", "step right", "step wrong", "line junk":
        total = sum(count for each, count in counts.items() if each.split()[0] == verdict.split()[0])
        yield f"{verdict}\t{counts[verdict]}/{total}\t{counts[verdict] / max(total, 1):.1%}"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--program", default=shlex.join([sys.executable, "-m", "logsearch"]), help="The command to score."
)
@click.option("--misses", is_flag=True, help="Also list each label that is not met.")
def main(folder: Path, table: Path, program: str, misses: bool) -> None:
    """Scores the metrics and steps found in FOLDER against the labels in TABLE."""
    labels = read_labels(table)
    results = list(judged(labels, extracted(shlex.split(program), folder, labels)))
    for label, verdict in results if misses else ():
        if verdict not in ("value found", "step right", "line clean"):
            click.echo(f"{label.file}:{label.line}\t{verdict}\t{label.value}\t{label.step}")
    click.echo("\n".join(summary(verdict for _, verdict in results)))


if __name__ == "__main__":
    main()
