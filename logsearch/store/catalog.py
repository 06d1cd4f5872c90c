"""The catalog: which runs, files and segments make up an index.

A catalog is a SQLite file that never changes once `index.json` names it; a commit writes the next one.
So readers need no SQLite locks, no journal and no write access, and each sees one state throughout.
A reader holds a shared `flock` on its catalog, which tells the writer to keep that catalog's segments.
"""

import contextlib
import fcntl
import json
import os
import sqlite3
import sys
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from logsearch.errors import DamagedIndexError
from logsearch.store.checksum import file_digest
from logsearch.store.folder import REPAIR_HINT, grouped_note, read_pointer
from logsearch.store.format2 import TemplateSegment
from logsearch.store.losses import Loss, joined, refuse
from logsearch.store.segment import LOST, Catalog, Segment, SegmentInfo, Workspace

OPEN_SEGMENTS = 64
REDACT = "redact"  # a setting, there if credentials are masked before they are stored
ZONE = "zone"  # a setting: the time zone of the files that have no row in `zones`
GROUPED = "grouped"  # a setting: see `Snapshot.grouped`

JOB, NODE, ACCOUNTING, OTHER = KINDS = ("job", "node", "accounting", "other")
"""What a file is. A run has the first of these that any of its files has."""
DUMP = "dump"  # of PyTorch's flight recorder: evidence within a job's run, and OTHER by itself

FILE_ORDER = "f.attempt, coalesce(f.unrotated, f.path), f.age DESC, f.path, f.id"
"""The order of a run's files `f`: by attempt and path, with the rotated parts of a log before it, oldest first."""


class Run(NamedTuple):
    id: int
    name: str


class File(NamedTuple):
    """One stored log. Several may share a path, when the source was overwritten."""

    id: int
    run: Run
    path: str
    size: int
    lines: int
    mtime: float
    rank: int | None  # what the file's name or folder says
    attempt: int | None  # likewise, from 1
    edited: bool = False  # its pieces are only the lines that later versions lack, and reports leave it out


class Piece(NamedTuple):
    """Consecutive blocks of one segment that hold bytes `start` to `start + size` of a file."""

    file: int
    start: int
    size: int
    first_line: int
    segment: str
    first_block: int
    blocks: int

    @property
    def numbers(self) -> range:
        """Those of its blocks."""
        return range(self.first_block, self.first_block + self.blocks)

    def within(self, segment: Segment, blocks: range) -> "Piece":
        """The part that lies in these blocks, which overlap its own."""
        first, end = max(blocks.start, self.first_block), min(blocks.stop, self.first_block + self.blocks)
        _, sizes, newlines, _ = segment.blocks
        start = self.start + sizes[first] - sizes[self.first_block]
        line = self.first_line + newlines[first] - newlines[self.first_block]
        return Piece(self.file, start, sizes[end] - sizes[first], line, self.segment, first, end - first)


class Share(NamedTuple):
    """Bytes of an edited file that a later version has too, and that are stored only there."""

    start: int
    size: int
    later: int  # that file
    later_start: int


_FILE_COLUMNS = "r.id, r.name, f.id, f.path, f.size, f.lines, f.mtime, f.rank, f.attempt, f.head IS NULL"
_PIECE_COLUMNS = ", ".join(f"p.{name}" for name in Piece._fields)
PATH_CODEC, PATH_ERRORS = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
"""With these, `bytes.decode` gives a stored path as `os.fsdecode` would, without a call in Python for each row."""
_UNEDITED = "f.head IS NOT NULL"
_TOTALS = {
    "run": "r.name",
    "files": "count(*)",
    "lines": "sum(f.lines)",
    "bytes": "sum(f.size)",
    "modified": "1000000 * CAST(min(max(max(f.mtime), 0), 253402300799) AS INTEGER)",  # Python's last second
}
_OWNERS = "CROSS JOIN files f ON f.id = p.file CROSS JOIN runs r ON r.id = f.run"
_PIECES_AT = f"""(
    SELECT DISTINCT s.key AS segment,
        (SELECT max(first_block) FROM pieces WHERE segment = s.key AND first_block <= b.value AND blocks) AS first_block
    FROM json_each(?) s, json_each(s.value) b
) CROSS JOIN pieces p USING (segment, first_block) {_OWNERS}"""


def _file(row: tuple[Any, ...]) -> File:
    """From a row that starts with the _FILE_COLUMNS."""
    run, name, id, path, size, lines, mtime, rank, attempt, edited = row[:10]
    run, path = tuple.__new__(Run, (run, name)), path.decode(PATH_CODEC, PATH_ERRORS)
    return tuple.__new__(File, (id, run, path, size, lines, mtime, rank, attempt, edited))


def segment_info(db: sqlite3.Connection, name: str) -> SegmentInfo:
    row = db.execute("SELECT * FROM segments WHERE name = ?", [name]).fetchone()
    return SegmentInfo(*row[:4], json.loads(row[4]), *row[5:])  # type: ignore[call-arg]


def added_rows(db: sqlite3.Connection, query: str, *arguments: object) -> list[Any]:
    """For a query on the tables of `schema.ADDED_SCHEMA`."""
    try:
        return db.execute(query, arguments).fetchall()
    except sqlite3.OperationalError as error:
        if "no such table" in str(error):
            return []
        raise


def open_segment(
    root: str, info: SegmentInfo, workspace: Workspace | None = None, catalog: Catalog | None = None
) -> Segment:
    if "stretches" in info.manifest:
        return TemplateSegment(root, info, workspace or Workspace(), catalog)
    from logsearch.store.format1 import BlockSegment

    return BlockSegment(root, info, workspace or Workspace(), catalog)


def open_catalog(path: str) -> sqlite3.Connection:
    uri = "".join(f"%{byte:02x}" for byte in os.fsencode(os.path.abspath(path))[1:])
    return sqlite3.connect(f"file:/{uri}?immutable=1", uri=True, check_same_thread=False)


class Snapshot:
    """One state of an index, readable until closed whatever a writer does meanwhile.

    With `on_loss`, readers go on without damaged text, and it hears what they left out when a `with` block ends.
    It is the last commit, unless a writer or its worker names the `catalog` that the writer has staged.
    """

    def __init__(
        self, root: str, on_loss: "Callable[[Sequence[Loss]], None] | None" = None, catalog: str | None = None
    ) -> None:
        self.root, self._on_loss = root, on_loss
        self._segments: dict[str, Segment] = {}
        self._workspace, self._asking = Workspace(), threading.Lock()
        self.losses: set[tuple[int, Loss]] = set()  # each with its file's id
        if catalog:
            self._pin_file(catalog)
        else:
            catalog, checksum = self._pin_catalog()
            if file_digest(catalog) != checksum:
                self._pin.close()
                raise DamagedIndexError(f"the catalog {catalog} is damaged; {REPAIR_HINT}")
        self.catalog_path, self.db = catalog, open_catalog(catalog)

    def _pin_file(self, path: str) -> None:
        self._pin = open(path, "rb")
        with contextlib.suppress(OSError):  # a file system mounted without locks is still readable
            fcntl.flock(self._pin, fcntl.LOCK_SH)

    def _pin_catalog(self) -> tuple[str, int]:
        """Locks the current catalog, starting again if a commit retires it first."""
        pointer = read_pointer(self.root)
        while True:
            path = os.path.join(self.root, pointer[0])
            with contextlib.suppress(FileNotFoundError):
                self._pin_file(path)
                if os.path.exists(path):
                    return path, pointer[1]
                self._pin.close()
            previous, pointer = pointer, read_pointer(self.root)
            if pointer == previous:
                raise DamagedIndexError(f"the catalog {path} is missing; {REPAIR_HINT}")

    def close(self) -> None:
        self._segments.clear()
        self._workspace = Workspace()
        with self._asking:
            self.db.close()
        self._pin.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        self.close()
        if self.losses and self._on_loss and not (raised and self._on_loss is refuse):
            self._on_loss(joined(self.losses))

    def lines_in(self, segment: Segment, blocks: range) -> list[tuple[int, Loss]]:
        """The lines that these blocks hold, with each file's id. Any thread may ask."""
        where = "p.segment = ? AND p.first_block < ? AND p.first_block + p.blocks > ?"
        with self._asking:
            arguments = segment.info.name, blocks.stop, blocks.start
            pieces = list(self._ordered_pieces(f"pieces p {_OWNERS} WHERE {where}", *arguments))
        found, newlines = [], segment.blocks.newlines
        for file, whole in pieces:
            if (piece := whole.within(segment, blocks)).size:
                end = piece.first_block + piece.blocks
                after = piece.first_line + newlines[end] - newlines[piece.first_block]
                at_end = piece.start + piece.size == file.size
                closed = newlines[end] > newlines[end - 1]  # a block ends at its last LF, if it has one
                last = max(file.lines if at_end else after - closed, piece.first_line)
                found.append((file.id, Loss(file.run.name, file.path, piece.first_line, last)))
        return found

    def lose(self, segment: Segment, blocks: range) -> None:
        if (lines := self.lines_in(segment, blocks)) and not self._on_loss:
            refuse(joined(lines))
        self.losses.update(lines)

    def outline(self, info: SegmentInfo) -> "array[int]":
        """As much of a segment's `blocks` as its pieces tell: the last block of each has it all, and no checksum."""
        line_after = """coalesce((SELECT first_line FROM pieces WHERE file = p.file AND start = p.start + p.size),
            max(f.lines + 1, p.first_line))"""
        query = f"""SELECT p.first_block + p.blocks - 1, p.size, {line_after} - p.first_line
            FROM pieces p {_OWNERS} WHERE segment = ?"""
        with self._asking:
            held = {block: (size, lines) for block, size, lines in self.db.execute(query, [info.name])}
        rows, size, lines = array("Q"), 0, 0
        for block in range(info.blocks + 1):
            rows.extend((lines, size, lines, 0))
            more = held.get(block, (0, 0))
            size, lines = size + more[0], lines + more[1]
        return rows

    def commit_number(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def settings(self) -> dict[str, bytes]:
        return dict(added_rows(self.db, "SELECT name, value FROM settings"))

    def grouped(self) -> tuple[int, int]:
        """The id of the last file that a version without kinds and joined runs has stored, and of the last file that
        has been looked at for joining. Ids are used again after `rm`, so neither is above the last there is."""
        [last] = self.db.execute("SELECT coalesce(max(id), 0) FROM files").fetchone()
        old, done = map(int, self.settings().get(GROUPED, b"").split() or (last, last))
        return min(old, last), last if os.path.exists(grouped_note(self.catalog_path)) else min(done, last)

    @cached_property
    def zones(self) -> dict[int | None, str]:
        """The time zone of each file that has its own, by its id. Under None is that of all others, if it is known."""
        usual = self.settings().get(ZONE)
        return dict(added_rows(self.db, "SELECT file, zone FROM zones")) | (
            {None: usual.decode()} if usual else {}
        )

    def zone_of(self, file: int) -> str | None:
        """That of a file's stamps which state none. None stands for this machine's."""
        return self.zones.get(file) or self.zones.get(None)

    @cached_property
    def _kinds(self) -> dict[int, str]:
        return dict(added_rows(self.db, "SELECT file, kind FROM kinds"))

    def kind_of(self, file: int) -> str:
        return self._kinds.get(file, JOB)

    @cached_property
    def kinds_of_runs(self) -> dict[str, str]:
        """By name, for the runs that are no jobs. An empty file does not make one a job."""
        query = """SELECT DISTINCT r.name, k.kind FROM runs r JOIN files f ON f.run = r.id
            LEFT JOIN kinds k ON k.file = f.id
            WHERE r.id IN (SELECT run FROM kinds CROSS JOIN files ON id = file) AND (f.size OR k.kind NOTNULL)"""
        first: dict[str, int] = {}
        for name, kind in added_rows(self.db, query):
            place = KINDS.index(OTHER if kind == DUMP else kind or JOB)
            first[name] = min(first.get(name, place), place)
        return {name: KINDS[place] for name, place in first.items() if place}

    def runs_with_kind(self, kind: str) -> list[Run]:
        """Those that have a file of this kind, which is not JOB."""
        query = "SELECT run FROM kinds CROSS JOIN files ON id = file WHERE kind = ?"
        return self.runs_with_ids(run for (run,) in added_rows(self.db, query, kind))

    def versions_of_kind(self, kind: str) -> list[File]:
        """All files of a kind other than JOB, with their edited versions."""
        query = f"""SELECT {_FILE_COLUMNS} FROM kinds k CROSS JOIN files f ON f.id = k.file
            CROSS JOIN runs r ON r.id = f.run WHERE k.kind = ? ORDER BY f.id"""
        return list(map(_file, added_rows(self.db, query, kind)))

    def shared_end(self, file: int) -> int:
        """Where the last of the lines that an earlier version had too ends."""
        rows = added_rows(self.db, "SELECT later_start + size FROM shares WHERE later = ?", file)
        return max((end for (end,) in rows), default=0)

    def shares(self, file: int) -> list[Share]:
        query = "SELECT start, size, later, later_start FROM shares WHERE file = ? ORDER BY start"
        return list(map(Share._make, added_rows(self.db, query, file)))

    def runs(self) -> list[Run]:
        return list(map(Run._make, self.db.execute("SELECT id, name FROM runs ORDER BY name")))

    def run_count(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM runs").fetchone()[0])

    def runs_named(self, name: str, partly: bool = False) -> list[Run]:
        query = f"SELECT id, name FROM runs WHERE {'instr(name, ?)' if partly else 'name = ?'}"
        return list(map(Run._make, self.db.execute(query, [name])))

    def runs_with_ids(self, ids: Iterable[int]) -> list[Run]:
        query = "SELECT id, name FROM runs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY name"
        return list(map(Run._make, self.db.execute(query, [json.dumps(list(ids))])))

    def names_of_runs(self, ids: Iterable[int]) -> Iterator[tuple[int, str]]:
        """The id and the name of each of these runs, in any order. As JSON, they come twice as fast."""
        query = """SELECT json_group_array(value), json_group_array(name)
            FROM json_each(?) CROSS JOIN runs r ON r.id = value"""
        found, names = self.db.execute(query, [json.dumps(sorted(ids))]).fetchone()
        return zip(json.loads(found), json.loads(names), strict=True)

    def _by_run(self, columns: str, runs: Sequence[Run] | None, order: str) -> sqlite3.Cursor:
        chosen = "" if runs is None else "WHERE r.id IN (SELECT value FROM json_each(?))"
        return self.db.execute(
            f"SELECT {columns} FROM runs r JOIN files f ON f.run = r.id AND {_UNEDITED} {chosen} "
            f"GROUP BY r.name ORDER BY {order}",
            [] if runs is None else [json.dumps([run.id for run in runs])],
        )

    def run_totals(self, runs: Sequence[Run] | None = None) -> list[tuple[str, int, int, int, int]]:
        """The name, files, lines, bytes and last change, in microseconds, of these runs or of all."""
        return self._by_run(", ".join(_TOTALS.values()), runs, "r.name").fetchall()

    def run_names(self, runs: Sequence[Run] | None, total: str, reverse: bool) -> list[str]:
        """Of these runs or of all, in the order of one of their totals."""
        if total == "kind":
            names = self.run_names(runs, "run", False)
            return sorted(names, key=lambda name: self.kinds_of_runs.get(name, JOB), reverse=reverse)
        order = f"{_TOTALS[total]} {'DESC' if reverse else 'ASC'}, r.name"
        return [name for (name,) in self._by_run("r.name", runs, order)]

    def file_marks(self) -> set[tuple[int, int, int | None]]:
        """For each file, what stays the same while it only grows."""
        return set(self.db.execute("SELECT id, run, head FROM files"))

    def logs_of(self, run: Run) -> dict[int, bytes]:
        """For each file's id, the path that it had before any rotation."""
        return dict(
            self.db.execute("SELECT id, coalesce(unrotated, path) FROM files WHERE run = ?", [run.id])
        )

    def files(self, run: Run | None = None, edited: bool = False) -> list[File]:
        """The files of one run, or of all, in run and path order. With `edited`, such versions too."""
        where, arguments = ("WHERE r.id = ?", [run.id]) if run else ("", [])
        rows = self.db.execute(
            f"SELECT {_FILE_COLUMNS} FROM runs r JOIN files f ON f.run = r.id AND ({edited:d} OR {_UNEDITED}) {where} "
            f"ORDER BY r.name, {FILE_ORDER}",
            arguments,
        )
        return list(map(_file, rows))

    def files_at(self, path: str) -> list[File]:
        """The versions of one path, in their order."""
        query = (
            f"SELECT {_FILE_COLUMNS} FROM files f JOIN runs r ON r.id = f.run WHERE f.path = ? ORDER BY f.id"
        )
        return list(map(_file, self.db.execute(query, [os.fsencode(path)])))

    def version_ids(self, path: str) -> list[int]:
        """The files that were stored from one path, in the order of their versions."""
        rows = self.db.execute("SELECT id FROM files WHERE path = ? ORDER BY id", [os.fsencode(path)])
        return [id for (id,) in rows]

    def version_of(self, file: File) -> int:
        """Which of its path's contents a file is, from 1."""
        return self.version_ids(file.path).index(file.id) + 1

    def has_path_ending(self, tail: str) -> bool:
        query = "SELECT 1 FROM files WHERE path = :end OR substr(path, -length(:tail)) = :tail"
        end = os.fsencode(tail)
        return bool(self.db.execute(query, {"end": end, "tail": b"/" + end}).fetchone())

    def pieces(self, file: File | int) -> list[Piece]:
        query = f"SELECT {_PIECE_COLUMNS} FROM pieces p WHERE file = ? ORDER BY start"
        return list(map(Piece._make, self.db.execute(query, [file if isinstance(file, int) else file.id])))

    def pieces_by_file(self, ids: Sequence[int]) -> dict[int, list[Piece]]:
        """The `pieces` of each of these files."""
        query = f"""SELECT {_PIECE_COLUMNS} FROM pieces p
            WHERE file IN (SELECT value FROM json_each(?)) ORDER BY file, start"""
        pieces: dict[int, list[Piece]] = {id: [] for id in ids}
        for row in self.db.execute(query, [json.dumps(ids)]):
            pieces[row[0]].append(tuple.__new__(Piece, row))
        return pieces

    def piece_columns(self, ids: Sequence[int], before: int) -> Iterator[tuple[Any, ...]]:
        """The pieces of these files that start before a byte, in groups that share their `start` and their `segment`.

        A group has those two, and then a comma-separated string each for `file`, `size`, `first_line`, `first_block`
        and `blocks`. That takes half as long to read as a row for each piece. Each file's pieces come in order.
        """
        names = "file", "size", "first_line", "first_block", "blocks"
        query = f"""SELECT start, segment, {", ".join(f"group_concat({name})" for name in names)}
            FROM json_each(?) CROSS JOIN pieces ON file = value WHERE start < ? GROUP BY 1, 2 ORDER BY 1, 2"""
        return self.db.execute(query, [json.dumps(ids), before])

    def contents(self, runs: Sequence[Run]) -> Iterator[tuple[Any, ...]]:
        """For each piece of these runs, in order: its run's id, segment, first block and blocks, all that is known
        of its file, and the file's id. A file with no piece has one row, with None for that."""
        return self.db.execute(
            "SELECT f.run, p.segment, p.first_block, p.blocks, f.path, f.unrotated, f.size, f.lines, f.mtime, f.rank, "
            "f.attempt, f.id FROM json_each(?) j CROSS JOIN files f ON f.run = j.value "
            f"LEFT JOIN pieces p ON p.file = f.id WHERE {_UNEDITED} ORDER BY f.run, {FILE_ORDER}, p.start",
            [json.dumps([run.id for run in runs])],
        )

    def run_contents(self, run: Run) -> dict[File, list[Piece]]:
        """The files of a run in order, less the edited versions, each with its pieces."""
        rows = self.db.execute(
            f"SELECT {_FILE_COLUMNS}, {_PIECE_COLUMNS} FROM runs r JOIN files f ON f.run = r.id AND {_UNEDITED} "
            f"LEFT JOIN pieces p ON p.file = f.id WHERE r.id = ? ORDER BY {FILE_ORDER}, p.start",
            [run.id],
        )
        contents: dict[File, list[Piece]] = {}
        for row in rows:
            pieces = contents.setdefault(_file(row), [])
            if row[10] is not None:
                pieces.append(tuple.__new__(Piece, row[10:]))
        return contents

    def ids_of_edited_runs(self) -> set[int]:
        """The runs that have an edited version of some file."""
        return {run for (run,) in self.db.execute("SELECT run FROM files WHERE head IS NULL")}

    def last_piece(self, file: int) -> Piece | None:
        row = self.db.execute("SELECT * FROM pieces WHERE file = ? ORDER BY start DESC", [file]).fetchone()
        return Piece._make(row) if row else None

    def _ordered_pieces(self, source: str, *arguments: object) -> Iterator[tuple[File, Piece]]:
        query = (
            f"SELECT {_FILE_COLUMNS}, {_PIECE_COLUMNS} FROM {source} ORDER BY r.name, {FILE_ORDER}, p.start"
        )
        return ((_file(row), Piece._make(row[10:])) for row in self.db.execute(query, arguments))

    def all_pieces(self) -> Iterator[tuple[File, Piece]]:
        """In run, file and line order. Only one run is sorted at a time, so the first come at once."""
        return self._ordered_pieces(
            "runs r CROSS JOIN files f ON f.run = r.id CROSS JOIN pieces p ON p.file = f.id"
        )

    def pieces_in(self, segments: Iterable[str]) -> Iterator[tuple[File, Piece]]:
        """The pieces that these segments hold, in the same order."""
        source = f"json_each(?) s CROSS JOIN pieces p ON p.segment = s.value {_OWNERS}"
        return self._ordered_pieces(source, json.dumps(list(segments)))

    def pieces_at(self, blocks: Mapping[str, Sequence[int]]) -> Iterator[tuple[File, Piece]]:
        """The last piece that starts at or before each of these segments' blocks, in the same order."""
        return self._ordered_pieces(_PIECES_AT, json.dumps(blocks, default=list))

    def owners_at(self, segment: str, blocks: Sequence[int]) -> list[tuple[str, bytes, int, int]]:
        """The run's name, the path, the first block and the end of each such piece of a segment, in any order."""
        query = f"SELECT r.name, f.path, p.first_block, p.first_block + p.blocks FROM {_PIECES_AT}"
        return self.db.execute(query, [json.dumps({segment: blocks})]).fetchall()

    def opening_blocks(self, segment: str) -> set[int]:
        """Those with which a file starts. Any thread may ask."""
        query = "SELECT first_block FROM pieces WHERE segment = ? AND start = 0"
        with self._asking:
            return {block for (block,) in self.db.execute(query, [segment])}

    def unused_blocks(self, opened: Segment) -> set[int]:
        """Those that no file has any more, or has yet."""
        segment, query = opened.info, "SELECT total(blocks) FROM pieces WHERE segment = ?"
        if self.db.execute(query, [segment.name]).fetchone()[0] == segment.blocks:
            return set()
        pieces = self.db.execute(
            "SELECT first_block, first_block + blocks FROM pieces WHERE segment = ?", [segment.name]
        )
        return set(range(segment.blocks)).difference(*(range(*piece) for piece in pieces))

    def has_own_extractors(self) -> bool:
        """Whether a user's extractors or measures built any segment."""
        return bool(self.db.execute("SELECT 1 FROM segments WHERE instr(extractors, '+')").fetchone())

    def segment_sizes(self, unless_by: str | None = None) -> dict[str, int]:
        """Each one's bytes of text; but not of those that these extractors built, or whose text is lost."""
        query = "SELECT name, size FROM segments WHERE extractors IS NOT ? AND extractors != ?"
        return dict(self.db.execute(query, [unless_by, LOST]))

    @cached_property
    def without_sets(self) -> set[str]:
        """The segments of formats 1 and 2."""
        return {
            name
            for (name,) in self.db.execute("SELECT name FROM segments WHERE NOT instr(manifest, '\"sets\"')")
        }

    def segment_names(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM segments")]

    def segment(self, name: str) -> Segment:
        segment = self._segments.pop(name, None)
        if segment is None:
            segment = open_segment(self.root, segment_info(self.db, name), self._workspace, self)
            if len(self._segments) >= OPEN_SEGMENTS:
                del self._segments[next(iter(self._segments))]
        self._segments[name] = segment
        return segment
