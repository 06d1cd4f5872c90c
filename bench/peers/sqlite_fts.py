"""SQLite's FTS5: a row per line, written in one transaction. It has one writing thread."""

import re
import sqlite3
import sys
from contextlib import closing

# A row's id is its file's number and its line. No positions or sizes: none of the queries needs them.
SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT);
CREATE VIRTUAL TABLE lines USING fts5(text, tokenize = ascii, detail = none, columnsize = 0);
INSERT INTO lines (lines, rank) VALUES ('hashsize', 64 << 20);
"""


def index(store: str, files: list[str]) -> None:
    with closing(sqlite3.connect(f"{store}/lines.db")) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT INTO files VALUES (?, ?)", enumerate(files))
        for number, path in enumerate(files):
            with open(path, encoding="utf-8", errors="replace", newline="\n") as file:
                rows = enumerate(file, (number << 32) + 1)
                db.executemany("INSERT INTO lines (rowid, text) VALUES (?, ?)", rows)


def search(store: str, pattern: str, literal: str, words: list[str]) -> None:
    matches = re.compile(pattern, re.IGNORECASE | re.ASCII).search
    with closing(sqlite3.connect(f"{store}/lines.db")) as db:
        for path, line, text in db.execute(
            "SELECT path, lines.rowid & 0xffffffff, text "
            "FROM lines CROSS JOIN files ON id = lines.rowid >> 32 WHERE lines MATCH ?",
            [" ".join(f'"{word}"' for word in words)],
        ):
            if matches(text := text.removesuffix("\n")):
                sys.stdout.write(f"{path}:{line}:{text}\n")
