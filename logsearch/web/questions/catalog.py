"""What the page needs of the catalog, for which no command asks."""

import re

from logsearch.api import Archive
from logsearch.search.names import select_runs, select_versions
from logsearch.store.catalog import File, read_pointer

# What a byte of a file's name that is not UTF-8 becomes in a table, in a URL, and in Python.
_NOT_UTF8 = re.compile(r"\\x[0-9a-f]{2}|\\udc[0-9a-f]{2}|[\ufffd\udc80-\udcff]")


def commit_of(archive: Archive) -> str:
    """A text that changes with each commit."""
    return read_pointer(archive.path)[0]


def run_names(archive: Archive, patterns: list[str]) -> list[str]:
    with archive._snapshot() as snapshot:
        return [run.name for run in select_runs(snapshot, patterns)]


def files_of(archive: Archive, run: str) -> list[File]:
    with archive._snapshot() as snapshot:
        return [file for each in select_runs(snapshot, [run]) for file in snapshot.files(each)]


def versions_of(archive: Archive, file: str, runs: list[str]) -> list[File]:
    with archive._snapshot() as snapshot:
        if _NOT_UTF8.search(file):
            chosen = select_runs(snapshot, runs)
            paths = (each.path for run in chosen for each in snapshot.files(run))
            file = next((path for path in paths if _NOT_UTF8.sub("", path) == _NOT_UTF8.sub("", file)), file)
        return select_versions(snapshot, file, runs, None)
