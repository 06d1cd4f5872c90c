"""As `tantivy_lines`, with a text field as tantivy makes it by default: with positions."""

from functools import partial

from bench.peers import tantivy_lines

index = partial(tantivy_lines.index, index_option="position")
