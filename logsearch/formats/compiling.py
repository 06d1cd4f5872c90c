"""Gives the grammar of some formats. That of the built-in ones is compiled when the package is built."""

import marshal
import os
from array import array
from functools import lru_cache

from xxhash import xxh3_64

from logsearch.formats.files import FormatFile, built_in
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.runtime import cache


def _compiled(files: tuple[FormatFile, ...]) -> Grammar:
    from logsearch.formats.grammar_tables import build_grammar

    return build_grammar(files)


def _shipped_name(files: tuple[FormatFile, ...]) -> str:
    """By all that their grammar depends on."""
    folder = os.path.dirname(__file__)
    code = cache.digest_of(
        f"{folder}/{name}.py" for name in ("compiling", "files", "grammar_tables", "pattern_syntax")
    )
    state = xxh3_64(cache.source_digest() + code)
    for file in files:
        state.update(b"%d %b %b" % (len(file.data), os.fsencode(os.path.basename(file.path)), file.data))
    return f"grammar-{state.hexdigest()}"


def grammar_to_ship() -> tuple[str, bytes]:
    """The name and contents of a file that spares each command the compile of the built-in formats."""
    tables, strings = _compiled(built_in())
    return _shipped_name(built_in()), marshal.dumps((tables.tobytes(), strings))


@lru_cache(8)
def compile_formats(files: tuple[FormatFile, ...]) -> Grammar:
    """A pattern's format is its file's place among these."""
    if data := cache.shipped(_shipped_name(files)):
        tables, strings = marshal.loads(data)
        return Grammar(array("i", tables), strings)
    return _compiled(files)
