import weakref
from array import array

from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import format_files
from logsearch.kernels.parse.statements import Lines


def test_lines_keep_the_tables_that_their_kernels_read():
    """Threads that compile the formats at once each get tables of their own, and the cache keeps only one."""
    grammar = compile_formats(format_files())
    grammar = grammar._replace(tables=array("i", grammar.tables))
    lines, tables = Lines(grammar), weakref.ref(grammar.tables)
    del grammar
    assert tables() is not None and not lines.ends_in_part(b"step 1")
