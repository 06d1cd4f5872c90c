"""ClickHouse, embedded by chdb: a row per line with a text index, read and parsed by ClickHouse itself."""

import json
import os
import sys
import timeit
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

from chdb.session import Session

# ZSTD(1) is no slower here than the default, LZ4, and the table is 30% smaller.
TABLE = """
CREATE TABLE logs (
    file LowCardinality(String),
    line UInt32 CODEC(Delta, ZSTD(1)),
    text String CODEC(ZSTD(1)),
    INDEX words text TYPE text(tokenizer = splitByNonAlpha, preprocessor = lower(text))
) ENGINE = MergeTree ORDER BY tuple()
"""

_SHAPES = {
    "lines": "SELECT concat(file, ':', line, ':', text) FROM logs WHERE {}",
    "count": "SELECT count() FROM logs WHERE {}",
    "files": "SELECT DISTINCT file FROM logs WHERE {}",
    "by file": "SELECT file, count() FROM logs WHERE {} GROUP BY file",
}
PART_BYTES = 32 << 20  # the default, 256 MB, leaves cores idle at both ends of a gigabyte


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def index(store: str, files: list[str]) -> None:
    """Takes everything below the files' common folder, as one glob is how ClickHouse reads many files."""
    cores = len(os.sched_getaffinity(0))
    everything = _quoted(os.path.commonpath(map(os.path.dirname, files)) + "/**")
    with Session(store) as session:
        session.query(TABLE)
        session.query("SYSTEM STOP MERGES logs")  # they would take cores, and be thrown away at the exit
        session.query(
            f"INSERT INTO logs SELECT _path, _row_number + 1, line FROM file({everything}, LineAsString) "
            f"SETTINGS max_threads = {cores}, max_insert_threads = {cores}, "
            f"min_insert_block_size_bytes = {PART_BYTES}"
        )


def _condition(pattern: str, literal: str, words: Sequence[str]) -> str:
    conditions = [f"hasAllTokens(text, [{', '.join(map(_quoted, words))}])"] if words else []
    if pattern or literal:
        like = f"text ILIKE {_quoted(f'%{literal}%')}"
        conditions.append(f"match(text, {_quoted(f'(?i){pattern}')})" if pattern else like)
    return " AND ".join(conditions)


def _write(session: Session, query: str, output: BinaryIO) -> None:
    for chunk in session.send_query(query, "TabSeparatedRaw"):
        output.write(chunk.bytes())


def search(store: str, pattern: str, literal: str, words: list[str]) -> None:
    with Session(store) as session:
        session.query("SYSTEM STOP MERGES logs")
        _write(session, _SHAPES["lines"].format(_condition(pattern, literal, words)), sys.stdout.buffer)


def in_open_session(store: str, asked: str) -> None:
    """Prints the best of three times for each [shape, literal, words] in this JSON. Words are left to the index."""
    with Session(store) as session, open(os.devnull, "wb") as output:
        session.query("SYSTEM STOP MERGES logs")
        for shape, literal, words in json.loads(asked):
            query = _SHAPES[shape].format(_condition("", "" if words else literal, words))
            print(min(timeit.repeat(partial(_write, session, query, output), repeat=3, number=1)))


if __name__ == "__main__":
    in_open_session(*sys.argv[1:])
