"""Draws the lines whose metrics are to be labelled, without asking logsearch anything.

Each folder gives the same number of lines, so that one talkative repository does not decide a score. A line can
be drawn if it holds a fraction. Its shape (the line less its numbers) is drawn by the square root of the shape's
count, which leaves room for results that are printed once.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FRACTION = re.compile(r"(?<![\w./-])-?\d+\.\d+(?![\d.]|-\w)")
_CLOCK = re.compile(r"\d:\d\d:\d\d[.,]\d+|[\d.]+ ?(?:\w+/s|s/\w+)(?=[\],])")  # and a bar's rate
_NOISE = re.compile(r"[\d\s.+#=>\u2580-\u259f-]+")


class Drawn(NamedTuple):
    file: str
    line: int
    text: str


def _shapes(folder: Path, root: Path) -> list[list[Drawn]]:
    shapes: dict[str, list[Drawn]] = defaultdict(list)
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        for number, line in enumerate(path.read_bytes().split(b"\n"), 1):
            for record in _COLOUR.sub("", line.decode(errors="replace")).split("\r"):
                if _FRACTION.search(_CLOCK.sub("", record)):
                    shapes[_NOISE.sub("", record)].append(Drawn(str(path.relative_to(root)), number, record))
    return list(shapes.values())


def sample(root: Path, each: int, seed: int) -> Iterator[Drawn]:
    for folder in sorted(filter(Path.is_dir, root.iterdir())):
        shapes, dice = _shapes(folder, root), random.Random(f"{seed} {folder.name}")
        drawn = dice.choices(shapes, [len(shape) ** 0.5 for shape in shapes], k=each) if shapes else []
        yield from sorted({dice.choice(shape) for shape in drawn})


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--each", default=8, help="Draws for each folder within FOLDER.")
@click.option("--seed", default=1)
def main(folder: Path, each: int, seed: int) -> None:
    """Prints the file, line and text of a sample of FOLDER's lines."""
    for drawn in sample(folder, each, seed):
        click.echo("\t".join(map(str, drawn)))


if __name__ == "__main__":
    main()
