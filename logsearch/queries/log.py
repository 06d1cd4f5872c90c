"""The questions that read a stored log by place, and that tell where in its log a hit is."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import groupby, islice, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from logsearch.credentials import masked_value
from logsearch.errors import LogsearchError
from logsearch.finding.layout import Layout, laid_out
from logsearch.finding.matches import as_hits
from logsearch.finding.request import Request
from logsearch.lazy_regex import lazy_regex
from logsearch.queries.location import IndexLocation, Names, as_list, chosen_runs
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters, Numbers
from logsearch.search.hits import Hit
from logsearch.search.names import select_versions, split_place
from logsearch.search.text import Found, Place
from logsearch.store.catalog import File
from logsearch.tables.rows import Row

if TYPE_CHECKING:
    from logsearch.reports.view import Excerpt, Position

# What a byte of a file's name that is not UTF-8 becomes in a table, in a URL, and in Python.
_NOT_UTF8 = lazy_regex(r"\\x[0-9a-f]{2}|\\udc[0-9a-f]{2}|[\ufffd\udc80-\udcff]")


class LogName(NamedTuple):
    """Names one version of a stored file: by its number, by an attempt that wrote it, or else the last that fits."""

    file: str
    """Its path or a unique tail of that, however a table or a URL has spelled it."""
    run: Names = None
    version: int | None = None
    attempt: int | None = None


class Opened(NamedTuple):
    """The version that a `LogName` came to."""

    file: File
    version: int
    versions: int
    guessed: bool  # whether another version fits the name as well


class PlacedHit(NamedTuple):
    hit: Hit
    record: int  # of its `Position`
    versions: int  # of its file


def _numbered(reader: IndexReader, file: File, guessed: bool = False) -> Opened:
    ids = reader.version_ids(file.path)
    return Opened(file, ids.index(file.id) + 1, len(ids), guessed)


def _fitting(reader: IndexReader, name: LogName) -> list[File]:
    """The versions that a name may mean. A log that was emptied in mid-run has several for one attempt."""
    path = name.file
    if _NOT_UTF8.search(path):
        paths = (each.path for run in chosen_runs(reader, name.run) for each in reader.files(run))
        path = next((each for each in paths if _NOT_UTF8.sub("", each) == _NOT_UTF8.sub("", path)), path)
    files = select_versions(reader, path, as_list(name.run), name.version)
    path = files[0].path
    if name.attempt is not None and len(files) > 1:
        files = [
            file
            for file in files
            if any(
                attempt.number == name.attempt and file.id in attempt.lines
                for attempt in reader.run(file.run).attempts
            )
        ]
        if not files:
            raise LogsearchError(f"no version of {path} has lines of attempt {name.attempt}")
    return files


def _open(reader: IndexReader, name: LogName, line: int) -> Opened:
    """Versions that have the line go before those that lack it."""
    files = _fitting(reader, name)
    having = [file for file in files if 1 <= line <= file.lines]
    return _numbered(reader, (having or files)[-1], len(having) > 1)


def view(
    index: IndexLocation,
    place: str,
    before: int,
    after: int,
    rank: Numbers,
    run: Names,
    version: int | None,
    attempt: int | None,
    unfold: bool,
    fields: bool,
) -> tuple[Opened, "Excerpt"]:
    """The records of the line at `FILE:LINE`, and some on each side."""
    from logsearch.reports.view import FileRecords, Position

    if min(before, after) < 0:
        raise LogsearchError(f"the context cannot be negative: {min(before, after)}")
    name, line = split_place(place)
    with index.reader() as reader:
        file = (opened := _open(reader, LogName(name, run, version, attempt), line)).file
        if not 1 <= line <= file.lines:
            raise LogsearchError(f"{file.path} has no line {line}; it has {file.lines:,}")
        records = FileRecords(reader, file, Filters(rank=rank))
        return opened, records.around(
            Position(line), Position(line + 1), before, after, fields, unfold=unfold
        )


def excerpt(
    index: IndexLocation,
    name: LogName,
    span: tuple["Position", "Position"],
    before: int,
    after: int,
    rank: Numbers,
    most: int,
    unfold: bool,
) -> tuple[Opened, "Excerpt"]:
    """As `FileRecords.around`. A span beyond the end of the file is empty, and has the last records before it."""
    from logsearch.reports.view import FileRecords

    with index.reader() as reader:
        opened = _open(reader, name, span[0].line)
        records = FileRecords(reader, opened.file, Filters(rank=rank))
        return opened, records.around(*span, before, after, most=most, unfold=unfold)


def has_text(reader: IndexReader, file: File, row: Row) -> bool:
    """Whether a version of a file has a row's `text` at its `line`. Credentials may be masked in that text."""
    from logsearch.reports.view import FileRecords, Position

    own = FileRecords(reader, file).around(Position(row["line"]), Position(row["line"] + 1), 0, 0, False)
    return any(masked_value("", row["text"]) in masked_value("", each["text"]) for each in own.rows)


def add_versions(index: IndexLocation, rows: list[Row]) -> None:
    """Gives rows of `why` or `ranks` the `version` of their file, where it has several and just one has their text."""
    with index.reader() as reader:
        for row in rows:
            if row["text"] and len(reader.version_ids(row["file"])) > 1:
                files = _fitting(reader, LogName(row["file"], row["run"], None, row["attempt"]))
                if (
                    len(files := [file for file in files if len(files) == 1 or has_text(reader, file, row)])
                    == 1
                ):
                    row["version"] = reader.version_of(files[0])


def versioned_files(index: IndexLocation, run: str) -> list[Opened]:
    """The files of a run, each with its version."""
    with index.reader() as reader:
        return [_numbered(reader, file) for each in chosen_runs(reader, run) for file in reader.files(each)]


def placed_hits(index: IndexLocation, request: Request, layout: Layout, skipped: int) -> list[PlacedHit]:
    """The hits of a search, but for the first `skipped`."""
    from logsearch.reports.view import FileRecords

    with index.reader() as reader:

        def with_slots(found: Found) -> Iterator[tuple[Hit, Place, int]]:
            hits = as_hits(reader, [found], True)
            return ((hit, found.place, slot) for hit, slot in zip(hits, found.slots, strict=True))

        placed: list[PlacedHit] = []
        records = cache(partial(FileRecords, reader))
        hits = list(islice(laid_out(reader, request, layout, with_slots), skipped, None))
        for place, group in groupby(hits, itemgetter(1)):
            own, _, slots = zip(*group, strict=True)
            versions = len(reader.version_ids(place.file.path))
            placed += map(PlacedHit, own, records(place.file).records_at(place, slots), repeat(versions))
        return placed
