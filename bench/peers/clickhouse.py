"""ClickHouse, embedded by chdb: a row per line with a text index, read and parsed by ClickHouse itself."""

import os
import sys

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


def search(store: str, pattern: str, literal: str, words: list[str]) -> None:
    conditions = [f"hasAllTokens(text, [{', '.join(map(_quoted, words))}])"] if words else []
    conditions.append(
        f"match(text, {_quoted(f'(?i){pattern}')})" if pattern else f"text ILIKE {_quoted(f'%{literal}%')}"
    )
    query = f"SELECT concat(file, ':', line, ':', text) FROM logs WHERE {' AND '.join(conditions)}"
    with Session(store) as session:
        session.query("SYSTEM STOP MERGES logs")
        for chunk in session.send_query(query, "TabSeparatedRaw"):
            sys.stdout.buffer.write(chunk.bytes())
