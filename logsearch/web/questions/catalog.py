"""What the page needs of the catalog, for which no command asks."""

from logsearch.api import Archive
from logsearch.search.names import select_runs, select_versions
from logsearch.store.catalog import File, read_pointer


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
        return select_versions(snapshot, file, runs, None)
