"""What a writer asks of the catalog, and the edits that it makes there."""

import json
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from operator import not_

from logsearch.store.catalog import Piece, Run, Share, added_rows, segment_info
from logsearch.store.segment import LOST, SegmentInfo
from logsearch.store.stored_files import StoredFiles

Row = Sequence[object]

LOG_COLUMNS = "run, rank, attempt, path, archive, unrotated, age, mtime, inode, head, encoding"
"""What describes a file, beside its text."""

NO_FILE = 0
"""In `remnants`, marks a segment that holds text of no stored file, and is to be rewritten without it."""

_EARLIER = """id IN (WITH RECURSIVE chain(id) AS (SELECT file FROM shares WHERE later = :file
    UNION SELECT file FROM shares JOIN chain ON later = chain.id) SELECT id FROM chain)"""
_MOST_VALUES = 999  # that every SQLite takes in one statement


def _ids(runs: Iterable[Run]) -> list[str]:
    return [json.dumps([run.id for run in runs])]


class Bookkeeping(ABC):
    @property
    @abstractmethod
    def db(self) -> sqlite3.Connection:
        """Reads the state so far."""

    @abstractmethod
    def edit(self) -> sqlite3.Connection: ...

    def _insert(self, start: str, rows: Sequence[Row]) -> None:
        """Many rows at a time, since each step drops the GIL. None is slow to bind, so whole columns are NULL."""
        if not rows:
            return
        columns = list(zip(*rows, strict=True))
        empty = [column.count(None) == len(rows) for column in columns]
        one, width = f"({','.join('NULL' if each else '?' for each in empty)})", empty.count(False)
        values = list(chain.from_iterable(zip(*compress(columns, map(not_, empty)), strict=True)))
        db, count = self.edit(), _MOST_VALUES // len(columns)
        whole = len(values) - len(rows) % count * width
        for size, start_at, end in (count, 0, whole), (1, whole, len(values)):
            if start_at < end:
                groups = (values[at : at + size * width] for at in range(start_at, end, size * width))
                db.executemany(f"{start} VALUES {','.join([one] * size)}", groups)

    def set_setting(self, name: str, value: bytes | None) -> None:
        self.edit().execute("DELETE FROM settings WHERE name = ?", [name])
        if value is not None:
            self.edit().execute("INSERT INTO settings VALUES (?, ?)", [name, value])

    # Runs

    def run_rows(self) -> list[tuple[int, str, int | None]]:
        """Each one's id, name and family."""
        return self.db.execute("SELECT id, name, family FROM runs ORDER BY id").fetchall()

    def add_runs(self, rows: Sequence[tuple[int, str, int | None]]) -> None:
        self._insert("INSERT INTO runs (id, name, family)", rows)

    def run_of(self, file: int) -> tuple[int, int | None]:
        """Its id and family."""
        query = "SELECT r.id, r.family FROM files f JOIN runs r ON r.id = f.run WHERE f.id = ?"
        run, family = self.db.execute(query, [file]).fetchone()
        return run, family

    def drop_run_if_empty(self, run: int) -> bool:
        query = "DELETE FROM runs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM files WHERE run = runs.id)"
        return self.edit().execute(query, [run]).rowcount > 0

    def drop_runs(self, runs: Sequence[Run]) -> None:
        """With their files, pieces and sources. Their text stays in its segments."""
        files = "FROM files WHERE run IN (SELECT value FROM json_each(?))"
        self.edit().execute("DELETE FROM sources WHERE borrowed")  # a copy may now be the only one
        for statement in (
            f"DELETE FROM sources WHERE path IN (SELECT substr(path, 1, ifnull(archive, length(path))) {files})",
            f"DELETE FROM pieces WHERE file IN (SELECT id {files})",
            f"DELETE FROM remnants WHERE file IN (SELECT id {files})",
            f"DELETE FROM shares WHERE file IN (SELECT id {files})",
            f"DELETE FROM replaced WHERE file IN (SELECT id {files})",
            f"DELETE {files}",
            "DELETE FROM runs WHERE id IN (SELECT value FROM json_each(?))",
        ):
            self.edit().execute(statement, _ids(runs))

    # Files

    @property
    def files(self) -> StoredFiles:
        return StoredFiles(self.db)

    def last_file(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM files").fetchone()[0])

    def add_files(self, rows: Sequence[Row]) -> None:
        """Each has LOG_COLUMNS, and then its id, size and lines."""
        self._insert(f"INSERT INTO files ({LOG_COLUMNS}, id, size, lines)", rows)

    def describe_file(self, file: int, row: Row) -> None:
        """Makes it current, with these LOG_COLUMNS."""
        query = f"UPDATE files SET current = 1, ({LOG_COLUMNS}) = ({','.join('?' * len(row))}) WHERE id = ?"
        self.edit().execute(query, [*row, file])
        self._bring_earlier(file)

    def _bring_earlier(self, file: int) -> None:
        """The versions that share its lines go where it goes, so that `rm` takes all or none."""
        if self.edit().execute("SELECT 1 FROM shares WHERE later = ?", [file]).fetchone():
            columns = "run, rank, attempt, path, archive, unrotated, age"
            query = f"UPDATE files SET ({columns}) = (SELECT {columns} FROM files WHERE id = :file) WHERE {_EARLIER}"
            self.edit().execute(query, {"file": file})

    def refresh_file(self, file: int, mtime: float, inode: int | None, head: int) -> None:
        query = "UPDATE files SET current = 1, mtime = ?, inode = ?, head = ? WHERE id = ?"
        self.edit().execute(query, [mtime, inode, head, file])

    def retire_files(self, files: Iterable[int]) -> None:
        """Their paths no longer hold them. Each is among the `replaced` until it has been compared with what does."""
        rows = list(zip(files))
        self.edit().executemany("UPDATE files SET current = 0 WHERE id = ?", rows)
        self.edit().executemany("INSERT OR IGNORE INTO replaced VALUES (?)", rows)

    def replaced(self) -> list[tuple[int, int | None]]:
        """Each one whose source has been read to its end, oldest first, and the next file at its path if any."""
        query = """SELECT f.id, (SELECT min(id) FROM files WHERE path = f.path AND id > f.id AND size AND NOT f.current)
            FROM replaced CROSS JOIN files f ON f.id = file WHERE f.current OR EXISTS
            (SELECT 1 FROM sources WHERE path = substr(f.path, 1, ifnull(f.archive, length(f.path)))) ORDER BY 1"""
        return added_rows(self.db, query)

    def clear_replaced(self, file: int) -> None:
        self.edit().execute("DELETE FROM replaced WHERE file = ?", [file])

    def share_text(self, file: int, shares: Sequence[Share], own: Sequence[Piece]) -> None:
        """Makes it an edited version of the file that the shares name, with only these pieces."""
        db = self.edit()
        db.execute("INSERT OR IGNORE INTO remnants SELECT file, segment FROM pieces WHERE file = ?", [file])
        db.execute("DELETE FROM pieces WHERE file = ?", [file])
        db.execute("UPDATE files SET inode = NULL, head = NULL WHERE id = ?", [file])
        self.add_pieces(own)
        self._insert("INSERT INTO shares", [(file, *share) for share in shares])
        run = self.run_of(file)[0]
        self._bring_earlier(shares[0].later)
        self.drop_run_if_empty(run)

    def place_file(self, file: int, run: int, rank: int | None, attempt: int | None) -> None:
        query = "UPDATE files SET run = ?, rank = ?, attempt = ? WHERE id = ?"
        self.edit().execute(query, [run, rank, attempt, file])
        self._bring_earlier(file)

    def set_rank(self, file: int, rank: int | None) -> None:
        self.edit().execute("UPDATE files SET rank = ? WHERE id = ?", [rank, file])

    def set_size(self, file: int, size: int, lines: int) -> None:
        self.edit().execute("UPDATE files SET size = ?, lines = ? WHERE id = ?", [size, lines, file])

    # Sources

    def stamps(self, paths: Sequence[bytes], excludes: int) -> Iterator[tuple[bytes, int, bytes | None]]:
        """The path, stamp and problems of those sources that were read, unless other excludes applied."""
        for at in range(0, len(paths), _MOST_VALUES - 1):
            some = paths[at : at + _MOST_VALUES - 1]
            where = f"path IN ({','.join('?' * len(some))}) AND coalesce(excludes = ?, 1)"
            yield from self.db.execute(
                f"SELECT path, stamp, problem FROM sources WHERE {where}", [*some, excludes]
            )

    def put_sources(self, rows: Sequence[Row]) -> None:
        """Each has its path, stamp, whether it is borrowed, its excludes and its problems."""
        self._insert("REPLACE INTO sources", rows)

    def forget_source(self, path: str) -> None:
        self.edit().execute("DELETE FROM sources WHERE path = ?", [os.fsencode(path)])

    # Pieces

    def pieces_of(self, segment: str) -> list[Piece]:
        query = "SELECT * FROM pieces WHERE segment = ? ORDER BY first_block"
        return list(map(Piece._make, self.db.execute(query, [segment])))

    def has_pieces(self, segment: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM pieces WHERE segment = ?", [segment]).fetchone())

    def add_pieces(self, pieces: Sequence[Row]) -> None:
        self._insert("INSERT INTO pieces", pieces)

    def pop_last_piece(self, file: int) -> Piece:
        db = self.edit()
        piece = Piece._make(
            db.execute("SELECT * FROM pieces WHERE file = ? ORDER BY start DESC", [file]).fetchone()
        )
        db.execute("DELETE FROM pieces WHERE file = ? AND start = ?", [file, piece.start])
        return piece

    def add_remnant(self, file: int, segment: str) -> None:
        """Text of the file lies in blocks of the segment that no piece names, and `rm` must know."""
        self.edit().execute("INSERT OR IGNORE INTO remnants VALUES (?, ?)", [file, segment])

    def files_in(self, segment: str) -> list[int]:
        """Those with pieces or remnants there."""
        query = "SELECT file FROM pieces WHERE segment = :name UNION SELECT file FROM remnants WHERE segment = :name"
        return [file for (file,) in self.db.execute(query, {"name": segment})]

    def unpurged(self) -> set[str]:
        """The segments that hold text of NO_FILE."""
        query = "SELECT name FROM remnants JOIN segments ON name = segment WHERE file = ?"
        return {name for (name,) in self.db.execute(query, [NO_FILE])}

    # Segments

    def add_segment(self, info: SegmentInfo) -> None:
        row = (*info[:4], json.dumps(info.manifest, separators=(",", ":")), *info[5:])
        self.edit().execute("REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def segment_info(self, name: str) -> SegmentInfo:
        return segment_info(self.db, name)

    def segments_of(self, runs: Iterable[Run], remnants: bool = False) -> set[str]:
        """Those that hold their files' pieces, or else their remnants."""
        query = f"""SELECT DISTINCT name FROM json_each(?) r CROSS JOIN files f ON f.run = r.value
            CROSS JOIN {"remnants" if remnants else "pieces"} t ON t.file = f.id JOIN segments ON name = t.segment"""
        return {name for (name,) in self.db.execute(query, _ids(runs))}

    def small_or_worn(self, small: int) -> list[tuple[str, int, float]]:
        """The name, size and used size of each segment that is smaller than this or has remnants, by size."""
        query = """SELECT name, size, (SELECT total(p.size) FROM pieces p WHERE p.segment = name) FROM segments
            WHERE (size < ? OR name IN (SELECT segment FROM remnants)) AND extractors != ? ORDER BY size, name"""
        return self.db.execute(query, [small, LOST]).fetchall()

    def files_and_lines(self, segments: Sequence[str]) -> tuple[int, int]:
        query = """SELECT count(*), total(lines) FROM files WHERE id IN
            (SELECT file FROM json_each(?) CROSS JOIN pieces ON segment = value)"""
        files, lines = self.db.execute(query, [json.dumps(segments)]).fetchone()
        return files, int(lines)

    def due(self, scope: str) -> set[str]:
        """The segments that an unfinished `reindex` of this scope has yet to rebuild."""
        return {name for (name,) in self.db.execute("SELECT segment FROM due WHERE scope = ?", [scope])}

    def set_due(self, segments: Iterable[str], scope: str) -> None:
        self.edit().executemany("REPLACE INTO due VALUES (?, ?)", [(name, scope) for name in segments])

    def clear_due(self, segments: Iterable[str]) -> None:
        self.edit().executemany("DELETE FROM due WHERE segment = ?", zip(segments))
