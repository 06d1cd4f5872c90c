"""What a writer asks of the catalog, and the edits that it makes there."""

import json
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from logsearch.store.catalog import GROUPED, JOB, Piece, Run, Share, added_rows, segment_info
from logsearch.store.segment import LOST, SegmentInfo
from logsearch.store.stored_files import StoredFiles

Row = Sequence[object]

LOG_COLUMNS = "run, rank, attempt, path, archive, unrotated, age, mtime, inode, head, encoding"
"""What describes a file, beside its text."""

NO_FILE = 0
"""In `remnants`, marks a segment that holds text of no stored file, and is to be rewritten without it."""

COPIED, REMOVED = 1, 2
"""Values of a source's `borrowed`: some log of it is not stored, since another file has its text or `rm` took it."""

_EARLIER = """id IN (WITH RECURSIVE chain(id) AS (SELECT file FROM shares WHERE later = :file
    UNION SELECT file FROM shares JOIN chain ON later = chain.id) SELECT id FROM chain)"""
_OF_A_FILE = (
    "pieces",
    "remnants",
    "shares",
    "replaced",
    "zones",
    "kinds",
    "sampled",
    "rewound",
    "copies",
)  # tables
_LISTED = "(SELECT value FROM json_each(?))"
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
        values, empty = list(chain.from_iterable(rows)), list[bool]()
        db, count, width = self.edit(), _MOST_VALUES // len(rows[0]), len(rows[0])
        for column in reversed(range(width)):
            empty.insert(0, values[column] is None and values[column::width].count(None) == len(rows))
            if empty[0]:
                del values[column::width]
                width -= 1
        one = f"({','.join('NULL' if each else '?' for each in empty)})"
        whole = len(values) - len(rows) % count * width
        for size, start_at, end in (count, 0, whole), (1, whole, len(values)):
            if start_at < end:
                groups = (values[at : at + size * width] for at in range(start_at, end, size * width))
                db.executemany(f"{start} VALUES {','.join([one] * size)}", groups)

    def set_setting(self, name: str, value: bytes | None) -> None:
        self.edit().execute("DELETE FROM settings WHERE name = ?", [name])
        if value is not None:
            self.edit().execute("INSERT INTO settings VALUES (?, ?)", [name, value])

    def keep_setting(self, name: str, value: bytes) -> None:
        """Sets it unless it has a value."""
        if not added_rows(self.db, "SELECT 1 FROM settings WHERE name = ?", name):
            self.set_setting(name, value)

    def set_grouped(self, old: int, done: int) -> None:
        """Stores the two ids of files that `Snapshot.grouped` gives."""
        self._insert("REPLACE INTO settings", [(GROUPED, b"%d %d" % (old, done))])

    # Runs

    def last_run(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()[0])

    def runs_by_name(self, only: str | None) -> list[tuple[str, int]]:
        """The name and id of the run with this name, if there is one; or of every run."""
        if only is None:
            return self.db.execute("SELECT name, id FROM runs").fetchall()
        return self.db.execute("SELECT name, id FROM runs WHERE name = ?", [only]).fetchall()

    def runs_by_family(self, only: int | None) -> list[tuple[int, int]]:
        """One family or all, each with its run's id. One that was joined to another run comes last, with that run."""
        where, values = ("family NOT NULL", []) if only is None else ("family = ?", [only])
        own = self.db.execute(f"SELECT family, id FROM runs WHERE {where}", values).fetchall()
        return own + added_rows(self.db, f"SELECT family, run FROM joined WHERE {where}", *values)

    def chosen_runs(self) -> set[int]:
        """The ids of those that `--run` or `--run-pattern` has made, and not paths."""
        return {run for (run,) in self.db.execute("SELECT id FROM runs WHERE family IS NULL")}

    def join_runs(self, joins: Mapping[int, Sequence[int]]) -> None:
        """Dissolves the runs in each value. The key gets their files, and later files of their families."""
        if not joins:
            return
        db = self.edit()
        rows = [(kept, str(list(runs))) for kept, runs in joins.items()]  # JSON, in a third of `dumps`'s time
        moves = {run: kept for kept, runs in joins.items() for run in runs}
        dissolved = [json.dumps(list(moves))]
        earlier = db.execute(f"SELECT family, run FROM joined WHERE run IN {_LISTED}", dissolved).fetchall()
        db.executemany("REPLACE INTO joined VALUES (?, ?)", [(family, moves[run]) for family, run in earlier])
        db.executemany(f"UPDATE files SET run = ? WHERE run IN {_LISTED}", rows)
        families = "SELECT family, value FROM json_each(?) CROSS JOIN runs r ON r.id = CAST(key AS INTEGER)"
        db.execute(f"REPLACE INTO joined {families}", [json.dumps(moves)])
        db.execute(f"DELETE FROM runs WHERE id IN {_LISTED}", dissolved)

    def rename_runs(self, names: Sequence[tuple[str, int]]) -> None:
        """Takes pairs of a name and a run's id, in order. A run keeps its old name if the new one is taken."""
        if names:
            self.edit().executemany("UPDATE OR IGNORE runs SET name = ? WHERE id = ?", names)

    def add_runs(self, rows: Sequence[tuple[int, str, int | None]]) -> None:
        self._insert("INSERT INTO runs (id, name, family)", rows)

    def run_of(self, file: int) -> tuple[int, int | None]:
        """Its id and family."""
        query = "SELECT r.id, r.family FROM files f JOIN runs r ON r.id = f.run WHERE f.id = ?"
        run, family = self.db.execute(query, [file]).fetchone()
        return run, family

    def drop_run_if_empty(self, run: int) -> bool:
        query = "DELETE FROM runs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM files WHERE run = runs.id)"
        if dropped := self.edit().execute(query, [run]).rowcount > 0:
            self.edit().execute("DELETE FROM joined WHERE run = ?", [run])
        return dropped

    def _drop_rows(self, files: str, arguments: Sequence[object]) -> None:
        """All that is about the files which `files` selects from."""
        for table in _OF_A_FILE:
            self.edit().execute(f"DELETE FROM {table} WHERE file IN (SELECT id {files})", arguments)
        self.edit().execute(f"DELETE FROM copies WHERE original IN (SELECT id {files})", arguments)
        self.edit().execute(f"DELETE {files}", arguments)

    def drop_runs(self, runs: Sequence[Run]) -> None:
        """With their files, pieces and sources. Their text stays in its segments."""
        files, db = "FROM files WHERE run IN (SELECT value FROM json_each(?))", self.edit()
        db.execute("DELETE FROM sources WHERE borrowed")  # a copy may now be the only one
        sources = f"SELECT substr(path, 1, ifnull(archive, length(path))) {files}"
        db.execute(f"DELETE FROM sources WHERE path IN ({sources})", _ids(runs))
        self._drop_rows(files, _ids(runs))
        db.execute("DELETE FROM runs WHERE id IN (SELECT value FROM json_each(?))", _ids(runs))
        db.execute("DELETE FROM joined WHERE run IN (SELECT value FROM json_each(?))", _ids(runs))

    def note_removed(self, rows: Sequence[tuple[int, int]]) -> None:
        """Each has a checksum of a log, and one of its source's path."""
        self._insert("REPLACE INTO removed", rows)

    # Paths

    def paths(self) -> dict[str, dict[str, Any]]:
        """Those that `index` was given, with their options."""
        return {
            os.fsdecode(path): json.loads(options)
            for path, options in added_rows(self.db, "SELECT * FROM paths")
        }

    def put_paths(self, paths: Mapping[str, Mapping[str, Any]]) -> None:
        self._insert(
            "REPLACE INTO paths", [(os.fsencode(path), json.dumps(own)) for path, own in paths.items()]
        )

    def add_zones(self, rows: Sequence[tuple[int, str]]) -> None:
        self._insert("REPLACE INTO zones", rows)

    def set_kinds(self, rows: Sequence[tuple[int, str]]) -> None:
        """Each has a file and its kind. A job's log needs no row."""
        self._insert("REPLACE INTO kinds", [row for row in rows if row[1] != JOB])
        if jobs := [file for file, kind in rows if kind == JOB]:
            self.edit().execute(
                "DELETE FROM kinds WHERE file IN (SELECT value FROM json_each(?))", [json.dumps(jobs)]
            )

    def files_under(self, path: str) -> list[int]:
        """Every version of the file, or of those in the folder or the archive."""
        query = "SELECT id FROM files WHERE path = ? OR path > ? AND path < ? OR path > ? AND path < ?"
        top = os.fsencode(path.rstrip("/"))
        return [
            id for (id,) in self.db.execute(query, [top + end for end in (b"", b"/", b"0", b"!/", b"!0")])
        ]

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

    def merge_file(self, file: int, into: int) -> set[str]:
        """Drops a file all of whose text is the start of another. Returns the segments that had its pieces."""
        db, run = self.edit(), self.run_of(file)[0]
        held = {name for (name,) in db.execute("SELECT segment FROM pieces WHERE file = ?", [file])}
        for table in "pieces", "remnants":
            db.execute(
                f"INSERT OR IGNORE INTO remnants SELECT ?, segment FROM {table} WHERE file = ?", [into, file]
            )
        db.execute("UPDATE shares SET later = ? WHERE later = ?", [into, file])
        self._drop_rows("FROM files WHERE id = ?", [file])
        self._bring_earlier(into)
        self.drop_run_if_empty(run)
        return held

    def note_sampled(self, file: int, size: int) -> None:
        """It has grown to this size, and only some old text was compared. Its checks count from each doubling."""
        self.edit().execute(
            """INSERT INTO sampled VALUES (:file, 1, 0, :size) ON CONFLICT (file) DO UPDATE
            SET due = 1, checks = checks * (:size < 2 * size),
                size = CASE WHEN :size < 2 * size THEN size ELSE :size END""",
            {"file": file, "size": size},
        )

    def note_compared(self, files: Iterable[int]) -> None:
        self.edit().executemany(
            "UPDATE sampled SET due = 0, checks = checks + 1 WHERE file = ? AND due", zip(files)
        )

    def sampled(self) -> dict[str, int]:
        """The paths of the files whose old text has yet to be compared whole, with how often it has been."""
        query = "SELECT path, checks FROM sampled CROSS JOIN files ON id = file WHERE due AND current"
        return {os.fsdecode(path): checks for path, checks in added_rows(self.db, query)}

    def set_rewound(self, files: Iterable[int], rewound: bool) -> None:
        """Whether their paths were last seen to hold only their beginnings."""
        statement = "REPLACE INTO rewound VALUES (?)" if rewound else "DELETE FROM rewound WHERE file = ?"
        self.edit().executemany(statement, zip(files))

    def copies(self) -> list[tuple[int, int]]:
        """Each file that may be on its way from another place, and the file there."""
        return added_rows(self.db, "SELECT file, original FROM copies")

    def add_copies(self, rows: Sequence[tuple[int, int]]) -> None:
        self._insert("REPLACE INTO copies", rows)

    def drop_copy(self, file: int) -> None:
        self.edit().execute("DELETE FROM copies WHERE file = ?", [file])

    def replaced(self) -> list[int]:
        """Those whose source has been read to its end, the oldest first."""
        query = """SELECT id FROM replaced CROSS JOIN files f ON f.id = file WHERE f.current OR EXISTS
            (SELECT 1 FROM sources WHERE path = substr(f.path, 1, ifnull(f.archive, length(f.path)))) ORDER BY 1"""
        return [file for (file,) in added_rows(self.db, query)]

    def clear_replaced(self, file: int) -> None:
        self.edit().execute("DELETE FROM replaced WHERE file = ?", [file])

    def share_text(self, file: int, shares: Sequence[Share], own: Sequence[Piece]) -> None:
        """Makes it an edited version of the file that the shares name, with only these pieces."""
        db = self.edit()
        db.execute("INSERT OR IGNORE INTO remnants SELECT file, segment FROM pieces WHERE file = ?", [file])
        db.execute("DELETE FROM pieces WHERE file = ?", [file])
        db.execute("UPDATE files SET current = 0, inode = NULL, head = NULL WHERE id = ?", [file])
        self.add_pieces(own)
        self._insert("INSERT INTO shares", [(file, *share) for share in shares])
        run = self.run_of(file)[0]
        self._bring_earlier(shares[0].later)
        self.drop_run_if_empty(run)

    def place_file(self, file: int, run: int, rank: int | None, attempt: int | None) -> None:
        query = "UPDATE files SET run = ?, rank = ?, attempt = ? WHERE id = ?"
        self.edit().execute(query, [run, rank, attempt, file])
        self._bring_earlier(file)

    def set_ranks(self, rows: Sequence[tuple[int | None, int | None, int]]) -> None:
        """Each row has a rank, an attempt and a file's id."""
        alike: dict[tuple[int | None, int | None], list[int]] = {}
        for rank, attempt, file in rows:
            alike.setdefault((rank, attempt), []).append(file)
        for values, files in alike.items():
            query = f"UPDATE files SET rank = ?, attempt = ? WHERE id IN {_LISTED}"
            self.edit().execute(query, [*values, json.dumps(files)])

    def set_size(self, file: int, size: int, lines: int) -> None:
        self.edit().execute("UPDATE files SET size = ?, lines = ? WHERE id = ?", [size, lines, file])

    # Sources

    def stamps(self, paths: Sequence[bytes], excludes: int) -> Iterator[tuple[bytes, int, bytes | None, int]]:
        """The path, stamp, problems and `borrowed` of those sources that were read, unless other excludes applied."""
        for at in range(0, len(paths), _MOST_VALUES - 1):
            some = paths[at : at + _MOST_VALUES - 1]
            where = f"path IN ({','.join('?' * len(some))}) AND coalesce(excludes = ?, 1)"
            yield from self.db.execute(
                f"SELECT path, stamp, problem, borrowed FROM sources WHERE {where}", [*some, excludes]
            )

    def has_sources(self) -> bool:
        return bool(self.db.execute("SELECT 1 FROM sources").fetchone())

    def put_sources(self, rows: Sequence[Row]) -> None:
        """Each has its path, stamp, whether it is borrowed, its excludes and its problems."""
        self._insert("REPLACE INTO sources", rows)

    def forget_source(self, path: str) -> None:
        self.edit().execute("DELETE FROM sources WHERE path = ?", [os.fsencode(path)])

    def lend_source(self, path: str) -> None:
        """All its text is in a stored file that it is not."""
        self.edit().execute("UPDATE sources SET borrowed = ? WHERE path = ?", [COPIED, os.fsencode(path)])

    def forget_copies_of(self, path: str) -> None:
        """Those sources beside a log that were taken for copies of it are to be looked at again."""
        start = os.fsencode(path)
        query = "DELETE FROM sources WHERE path > ? AND path < ? AND borrowed = ?"
        self.edit().execute(query, [start, start + b"\xff", COPIED])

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

    def small_or_worn(self, small: int, block_cost: float) -> list[tuple[str, int, float, bool]]:
        """Each segment that has remnants or is small, by size. Each block adds `block_cost` to its size for that.

        A row has its name, its size, the size that is in use, and whether it is small.
        """
        query = """SELECT name, s.size, total(p.size), s.size + s.blocks * ? < ? AS is_small
            FROM segments s LEFT JOIN pieces p ON p.segment = name
            WHERE (is_small OR name IN (SELECT segment FROM remnants)) AND extractors != ?
            GROUP BY name ORDER BY s.size, name"""
        return self.db.execute(query, [block_cost, small, LOST]).fetchall()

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
