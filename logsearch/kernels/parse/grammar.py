"""The layout of the tables that formats compile to: one array of int32, which `patterns.py` follows.

It starts with an entry for each first byte, for prefixes and then for measures: the place of a list of patterns
that ends in 0. Importing this does not import NumPy.
"""

from array import array
from typing import NamedTuple

PREFIXES, MEASURES = 0, 256

# A pattern's head. Its steps follow.
KIND, FORMAT, TRAILER, TABLE_NAME = range(4)
HEAD = 4
SPEAKER, LOGGER, QUOTED, PARTIAL, HEADING = 1, 2, 4, 8, 16
"""The bits of KIND."""

# A step. It goes on with the next one, or at OTHERWISE, where 0 means that the pattern does not match.
CODE, A, B, FIELD, OTHERWISE = range(5)
STEP_SIZE = 5
(
    BYTES,  # the B bytes at A, none of them a digit
    EXACT,  # the digit A
    UNTIL,  # anything up to those
    RUN,  # bytes of the set of 256 bits at A, at least B >> 16 of them and at most B & 0xFFFF
    TIME,  # in the way A
    LEVEL_NAME,
    LEVEL_LETTER,
    PRIORITY,  # syslog's, whose lowest three bits are a level
    NUMBER,  # a point with the key A and the unit B, if it has a FIELD
    END,
    TRY,  # remembers the place, for the alternative A
    KEEP,  # forgets it
    BACK,  # returns to it, since the alternative A has failed
    JUMP,
    DONE,
) = range(15)

WORKER_RANK = 1
"""As a FIELD, which is otherwise a column or 0: `[rank3]:`, which is local if it is a launcher's."""

REACH = (1 << 12) - 1
"""The bytes that one pattern can span."""
DEEPEST, MOST_ALTERNATIVES = 5, 63
MOST_PREFIXES = 8  # of one record


class Grammar(NamedTuple):
    tables: "array[int]"
    strings: tuple[str, ...]  # the keys, units and names that no record spells out; the first is empty
