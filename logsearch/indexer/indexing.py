"""Adds plain files to an index."""

import os
from collections.abc import Iterator
from io import FileIO

from logsearch.indexer import builder
from logsearch.indexer.naming import read_path, run_names
from logsearch.kernels.engine import choose_engine
from logsearch.store.catalog import Piece
from logsearch.store.writer import open_writer


def index(root: str, paths: list[str], engine: str, jobs: int | None, run: str | None) -> None:
    found = {}
    for top in map(os.path.realpath, paths):
        if not os.path.isdir(top):
            found[top] = top.count("/")
        for folder, _, names in os.walk(top):
            if not f"{folder}/".startswith(f"{root}/"):
                found.update({f"{folder}/{name}": top.count("/") + 1 for name in names})
    with open_writer(root, print, create=True) as writer:
        db = writer.edit()
        known = {os.fsdecode(path) for (path,) in db.execute("SELECT path FROM files")}

        def inputs() -> Iterator[tuple[int, FileIO]]:
            for path in sorted(found.keys() - known):
                naming = read_path(path)
                name = run or run_names(naming, found[path])[0]
                db.execute("INSERT OR IGNORE INTO runs (name) VALUES (?)", [name])
                rank = naming.local_rank if naming.rank is None else naming.rank
                with FileIO(path) as file:
                    row = db.execute(
                        "INSERT INTO files (run, path, size, lines, mtime, rank, attempt) "
                        "SELECT id, ?, 0, 0, ?, ?, ? FROM runs WHERE name = ?",
                        [os.fsencode(path), os.path.getmtime(path), rank, naming.attempt, name],
                    )
                    yield row.lastrowid or 0, file

        chosen = choose_engine(engine, sum(map(os.path.getsize, found)))
        with builder.Builder(root, chosen, jobs or builder.usable_cores(), builder.SIZES) as build:
            for segment, spans in build.build(inputs()):
                for span in spans:
                    if segment and span.blocks:
                        size, lines = db.execute(
                            "SELECT size, lines FROM files WHERE id = ?", [span.key]
                        ).fetchone()
                        writer.add_segment(segment)
                        writer.add_pieces(
                            [Piece(span.key, size, span.size, lines + 1, segment.name, *span[1:3])]
                        )
                        lines += span.newlines + (span.last and not span.ends_in_newline)
                        db.execute(
                            "UPDATE files SET size = size + ?, lines = ? WHERE id = ?",
                            [span.size, lines, span.key],
                        )
        writer.commit()
