"""Checks that tools found the same lines.

An answer is the set of (file, line) in `file:line:text` output. Text is not compared, and a line counts
once: logsearch prints each matching record of a line, without its escapes, where the peers print the line.
"""

import filecmp
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from bench.results import BenchError

Answer = dict[str, set[int]]
"""Line numbers by file, named below the folder that was searched."""

_HIT = re.compile(rb"^((?:[^:\n]*:)+?)(\d+):.*", re.MULTILINE)


def read_answer(output: Path, root: Path, suffix: str = "") -> Answer:
    lines: defaultdict[bytes, set[int]] = defaultdict(set)
    with output.open("rb") as file:
        while chunk := file.read(1 << 24):
            for name, line in _HIT.findall(chunk + file.readline()):
                lines[name].add(int(line))
    return {
        os.fsdecode(name[:-1]).removeprefix(f"{root}/").removesuffix(suffix): found
        for name, found in lines.items()
    }


def read_count(output: Path) -> int:
    """ripgrep prints a number for each file that has any."""
    return sum(map(int, output.read_bytes().split()))


def count(answer: Answer) -> int:
    return sum(map(len, answer.values()))


def within(answer: Answer, files: Collection[str]) -> Answer:
    return {name: lines for name, lines in answer.items() if name in files}


def check_count(case: str, ours: int, tool: str, theirs: int) -> None:
    if ours != theirs:
        raise BenchError(f"{case}: logsearch counted {ours:,} records and {tool} {theirs:,}")


def check_same_bytes(case: str, ours: Path, tool: str, theirs: Path) -> None:
    filecmp.clear_cache()
    if filecmp.cmp(ours, theirs, shallow=False):
        return
    with ours.open("rb") as one, theirs.open("rb") as other:
        mine, its = next(
            pair for pair in itertools.zip_longest(one, other, fillvalue=b"") if pair[0] != pair[1]
        )
    raise BenchError(f"{case}: logsearch printed {mine[:300]!r} where {tool} printed {its[:300]!r}")


def check(case: str, ours: Answer, tool: str, theirs: Answer) -> None:
    for name in sorted(ours.keys() | theirs.keys()):
        if odd := ours.get(name, set()) ^ theirs.get(name, set()):
            finder = "logsearch" if min(odd) in ours.get(name, ()) else tool
            raise BenchError(
                f"{case}: logsearch found {count(ours):,} lines and {tool} {count(theirs):,}; "
                f"only {finder} found {name}:{min(odd)}"
            )
