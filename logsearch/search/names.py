"""Finding runs and files by what the user calls them."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence

from logsearch.errors import LogsearchError
from logsearch.store.catalog import File, Run, Snapshot

SUGGESTING_RUNS = 50  # how many are read to offer a name


def closest(wanted: Sequence[str], names: Iterable[str]) -> str:
    """The end of a message that offers names like those wanted, if there are any."""
    import difflib

    known = sorted(set(names), key=lambda name: (len(name), name))
    parts = [name.strip("*?").lower() for name in wanted]
    close = [name for name in known if any(part in name.lower() for part in parts)]
    close = close[:6] or [name for part in parts for name in difflib.get_close_matches(part, known)]
    return f"; the closest: {', '.join(close)}" if close else ""


def runs_matching(snapshot: Snapshot, pattern: str, partly: bool = True) -> list[Run]:
    name = pattern.encode("utf-8", "replace").decode()
    rows = snapshot.runs_named(name)
    if not rows and re.search(r"[*?\[]", name):
        rows = [run for run in snapshot.runs() if fnmatch.fnmatchcase(run.name, name)]
    return snapshot.runs_named(name, partly=True) if partly and not rows else rows


def _named(snapshot: Snapshot, pattern: str, partly: bool) -> list[Run]:
    if not (rows := runs_matching(snapshot, pattern, partly)):
        import difflib

        name = pattern.encode("utf-8", "replace").decode()
        names = [run.name for run in snapshot.runs()]
        closest = [each for each in names if name.lower() in each.lower()][:3]
        closest = closest or difflib.get_close_matches(name, names[:20_000], 3, 0.3) or names[:3]
        offer = f"closest: {', '.join(closest)}" if closest else "the index is empty"
        raise LogsearchError(f"no run matches {pattern!r}; {offer}")
    return rows


def select_runs(snapshot: Snapshot, patterns: list[str], partly: bool = True) -> list[Run]:
    """The run with each name, else those that match it as a glob, else if `partly` those that contain it.

    All for none.
    """
    if not patterns:
        return snapshot.runs()
    return sorted(
        {run for pattern in patterns for run in _named(snapshot, pattern, partly)}, key=lambda run: run.name
    )


def select_file(snapshot: Snapshot, name: str, runs: list[Run] | None) -> list[File]:
    """Every stored version of the file with this path, or with this as a unique tail of its path."""
    scopes: Sequence[Run | None] = runs or [None]
    files = [file for run in scopes for file in snapshot.files(run, edited=True)]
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


def select_versions(snapshot: Snapshot, name: str, runs: list[str], version: int | None) -> list[File]:
    """As `select_file`, within these runs; or just one version, counted from 1 among all that its path has."""
    versions = select_file(snapshot, name, select_runs(snapshot, runs) if runs else None)
    if version is None:
        return versions
    ids = snapshot.version_ids(path := versions[0].path)
    if not 1 <= version <= len(ids):
        raise LogsearchError(f"{path} has no version {version}; its last is {len(ids)}")
    if not (chosen := [file for file in versions if file.id == ids[version - 1]]):
        raise LogsearchError(f"version {version} of {path} belongs to another run")
    return chosen


def split_place(place: str) -> tuple[str, int]:
    """`FILE:LINE` as commands print it, where a terminal may have cut the start off. A bare FILE is its line 1."""
    found = re.fullmatch(r"(?:…|\.\.\.)?(.*?)(?::([0-9]{1,18}):?)?", place, re.DOTALL)
    assert found
    return found[1], int(found[2] or 1)
