"""Looks stored files up by what may recognise them again: a source, a path, an inode or a start."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from logsearch.store.catalog import PATH_CODEC, PATH_ERRORS

_IN_RUNS = "run IN (SELECT value FROM json_each(?))"


class StoredFile(NamedTuple):
    id: int
    path: str
    size: int
    lines: int
    mtime: float
    current: bool  # it is what its path held when last looked at
    inode: int | None
    head: int
    source: str  # its own path, or its archive's
    run: int
    encoding: str | None  # of its source, if that was turned into UTF-8
    rank: int | None
    attempt: int | None


class StoredFiles:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _select(self, where: str, *arguments: object) -> Iterator[StoredFile]:
        columns = "id, path, size, lines, mtime, current, inode, head, archive, run, encoding, rank, attempt"
        rows = self._db.execute(f"SELECT {columns} FROM files WHERE {where}", arguments)
        for id, own, size, lines, mtime, current, inode, head, archive, run, encoding, rank, attempt in rows:
            path = own.decode(PATH_CODEC, PATH_ERRORS)
            source = path if archive is None else os.fsdecode(own[:archive])
            yield tuple.__new__(
                StoredFile,
                (id, path, size, lines, mtime, current, inode, head, source, run, encoding, rank, attempt),
            )

    def all(self) -> Iterator[StoredFile]:
        return self._select("1")

    def get(self, file: int) -> StoredFile:
        return next(self._select("id = ?", file))

    def of_runs(self, runs: Iterable[int]) -> Iterator[StoredFile]:
        return self._select(_IN_RUNS, json.dumps(list(runs)))

    def ids_in(self, runs: Iterable[int]) -> list[int]:
        """The ids of the files of these runs. As JSON, they come five times as fast as row by row."""
        query = f"SELECT json_group_array(id) FROM files WHERE {_IN_RUNS}"
        ids: list[int] = json.loads(self._db.execute(query, [json.dumps(list(runs))]).fetchone()[0])
        return ids

    def runs_with_several(self, runs: Iterable[int]) -> list[int]:
        """Those of these runs that have more than one file."""
        query = f"SELECT run FROM files WHERE {_IN_RUNS} GROUP BY run HAVING count(*) > 1"
        return [run for (run,) in self._db.execute(query, [json.dumps(list(runs))])]

    def of_source(self, source: str) -> list[StoredFile]:
        """What it held when last looked at: itself, or its members."""
        where, path = "(path = ? OR path > ? AND path < ? AND archive) AND current", os.fsencode(source)
        return list(self._select(where, path, path + b"!/", path + b"!0"))

    def starting_with(self, start: str) -> Iterator[StoredFile]:
        return self._select("path >= ? AND path < ?", os.fsencode(start), os.fsencode(f"{start}~"))

    def with_inode(self, inode: int | None) -> Iterator[StoredFile]:
        return self._select("inode = ?", inode)

    def rotations_of(self, path: str) -> Iterator[StoredFile]:
        """Those at this path, and those that rotation has moved from it; but no version that was edited."""
        return self._select("(path = ? OR unrotated = ?) AND head IS NOT NULL", *[os.fsencode(path)] * 2)

    def with_head(self, head: int) -> Iterator[StoredFile]:
        """The newest first, and none that is empty."""
        return self._select("head = ? AND size ORDER BY id DESC", head)

    def with_ids(self, ids: Iterable[int]) -> list[StoredFile]:
        return list(self._select("id IN (SELECT value FROM json_each(?)) ORDER BY id", json.dumps(list(ids))))

    def starting_like(self, ids: Iterable[int], before: int, least: int) -> Iterator[StoredFile]:
        """Those with an id below `before`, `least` bytes, and the head of any of these. The newest first."""
        heads = "SELECT head FROM files WHERE id IN (SELECT value FROM json_each(?))"
        where = f"head IN ({heads}) AND id < ? AND size >= ? ORDER BY id DESC"
        return self._select(where, json.dumps(list(ids)), before, least)

    def repeated_members(self, first: int) -> list[StoredFile]:
        """Those from this id on whose archive has another member of the same name."""
        other = "SELECT 1 FROM files AS other WHERE other.path = files.path AND other.current AND other.id != files.id"
        return list(self._select(f"id >= ? AND archive AND current AND EXISTS ({other})", first))

    def after(self, file: int) -> list[StoredFile]:
        """The unedited files with a higher id, by path. Their ids depend on which worker ended first."""
        return list(self._select("id > ? AND head IS NOT NULL ORDER BY +path, id", file))

    def count_changed(self, folder: str, since: float, last_id: int, most: int) -> int:
        """The unedited files below a folder, up to an id, that were changed since a time. It stops at `most`."""
        where, start = (
            "path > ? AND path < ? AND +id <= ? AND mtime >= ? AND head IS NOT NULL",
            os.fsencode(folder),
        )
        query = f"SELECT count(*) FROM (SELECT 1 FROM files WHERE {where} LIMIT ?)"
        return int(self._db.execute(query, [start + b"/", start + b"0", last_id, since, most]).fetchone()[0])

    def changed_around(
        self, folder: str, first: float, last: float, since: float, more: int, texts: Sequence[str]
    ) -> Iterator[StoredFile]:
        """The unedited files below a folder, of the runs that have a file there which is near in time.

        Those are the files that were last changed from `first` to `last`, and so many `more` that are nearest to
        that time, and any with one of the `texts` in its path. A change before `since` is never near.
        """
        below, start = "path > ? AND path < ? AND head IS NOT NULL", os.fsencode(folder)
        bounds, unnamed = [start + b"/", start + b"0"], " * (NOT instr(path, ?))" * len(texts)
        query = f"SELECT max(? - mtime, mtime - ?, 0){unnamed} AS away, run FROM files WHERE {below} AND mtime >= ?"
        runs = set()
        for away, run in self._db.execute(
            f"{query} ORDER BY away", [first, last, *map(os.fsencode, texts), *bounds, since]
        ):
            if away and (more := more - 1) < 0:
                break
            runs.add(run)
        return self._select(f"{_IN_RUNS} AND {below}", json.dumps(list(runs)), *bounds)

    def was_stored(self, source: str, stamp: int) -> bool:
        """Whether the source was read in this state, and not taken for a copy of another."""
        query = "SELECT 1 FROM sources WHERE path = ? AND stamp = ? AND NOT borrowed"
        return bool(self._db.execute(query, [os.fsencode(source), stamp]).fetchone())
