"""Draws extracted points from each family of logs, to be read and labelled right or wrong.

A name is drawn by the square root of its count, so that junk which is printed once is seen too.
"""

import csv
import random
import re
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import logsearch


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--each", default=4, help="Draws for each family.")
@click.option("--seed", default=1)
def main(folder: Path, table: Path, each: int, seed: int) -> None:
    """Prints the family, file, line, name and value of points in FOLDER. TABLE gives each `file` its `family`."""
    with table.open(encoding="utf-8", newline="") as file:
        families = {str(folder / row["file"]): row["family"] for row in csv.DictReader(file, delimiter="\t")}
    with TemporaryDirectory() as scratch:
        archive = logsearch.Archive(f"{scratch}/index")
        archive.index(folder)
        points = archive.metrics("*").select(["file", "line", "name", "value"]).to_pylist()
    named: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        if point["file"] in families and not point["name"].startswith("bar_"):
            named[families[point["file"]]][re.sub(r"\d+", "0", point["name"])].append(point)
    for family, names in sorted(named.items()):
        dice, series = random.Random(f"{seed} {family}"), list(names.values())
        drawn = dice.choices(series, [len(own) ** 0.5 for own in series], k=each)
        for path, *rest in sorted({tuple(dice.choice(own).values()) for own in drawn}):
            click.echo("\t".join(map(str, (family, Path(path).relative_to(folder), *rest))))


if __name__ == "__main__":
    main()
