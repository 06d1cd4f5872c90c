"""Finding runs and files by what the user calls them."""

import fnmatch
import os
import re

from logsearch.errors import LogsearchError
from logsearch.store.catalog import File, Run, Snapshot


def _named(snapshot: Snapshot, pattern: str) -> list[Run]:
    name = pattern.encode("utf-8", "replace").decode()
    rows = snapshot.runs_named(name)
    if not rows and re.search(r"[*?\[]", name):
        rows = [run for run in snapshot.runs() if fnmatch.fnmatchcase(run.name, name)]
    rows = rows or snapshot.runs_named(name, partly=True)
    if not rows:
        import difflib

        names = [run.name for run in snapshot.runs()]
        closest = [each for each in names if name.lower() in each.lower()][:3]
        closest = closest or difflib.get_close_matches(name, names[:20_000], 3, 0.3) or names[:3]
        offer = f"closest: {', '.join(closest)}" if closest else "the index is empty"
        raise LogsearchError(f"no run matches {pattern!r}; {offer}")
    return rows


def select_runs(snapshot: Snapshot, patterns: list[str]) -> list[Run]:
    """The run with each name, else those that match it as a glob, else those that contain it. All for none."""
    if not patterns:
        return snapshot.runs()
    return sorted(
        {run for pattern in patterns for run in _named(snapshot, pattern)}, key=lambda run: run.name
    )


def select_file(snapshot: Snapshot, name: str, runs: list[Run] | None) -> list[File]:
    """Every stored version of the file with this path, or with this as a unique tail of its path."""
    files = snapshot.files() if runs is None else [file for run in runs for file in snapshot.files(run)]
    found = (
        [file for file in files if file.path in (name, os.path.abspath(name))]
        or [file for file in files if file.path.endswith("/" + name)]
        or [file for file in files if file.path.endswith(name)]
    )
    paths = sorted({file.path for file in found})
    if not paths:
        raise LogsearchError(f"no indexed file's path ends in {name!r}")
    if len(paths) > 1:
        raise LogsearchError(
            f"{len(paths)} files end in {name!r}, such as {paths[0]} and {paths[1]}; give more"
        )
    return sorted(found, key=lambda file: file.id)
