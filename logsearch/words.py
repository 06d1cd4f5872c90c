"""Which words the index holds. The kernels and the query planner both follow these rules.

A word is a run of ASCII letters and digits, in lower case. Each rule looks at the word alone, so the
planner can always tell what a word of the query would have been indexed as. Measurements would be nine
tenths of the dictionary, so the words that usually are one are hashed or shortened.

A *plain* word has no digit. A record's plain words are its *word set*, which all records of a template share.
"""

SHORT_NUMBER = 3
"""A number of up to this many digits is in nearly every block, and is not indexed. Four of them joined by
dots are indexed as one word, which keeps IP addresses quick to find."""

ID_DIGITS = range(7, 10)
"""A number of this many digits is mostly an id, and is a word. Any other sets a bit in its stretch's filter."""

CROWDED, BYTES_PER_ID = "#", 128
"""A stretch with more ids than one in this many bytes may have them in its filter instead, and has this word."""

WRAPPED = "&"
"""The word of a stretch that has unwrapped statements, whose words need not be those of its records."""

LONGEST_COLOUR = 32
JSON_ESCAPE = "[nrtbf]|u[0-9a-f]{4}"
"""What follows the backslash of one that ends in a letter or a digit."""
ESCAPE = rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\r\n]*+(?:\x07|\x1b\\)|(?![\[\]])[ -/]*+[0-~])"
"""An ANSI control sequence, operating system command or short escape, as the kernels strip them."""

SPELLED_ESCAPE = rb"(?i)(?:(?:\\u[0-9]{3}b|#[0-9]{3})\[[0-9;]{0,%d}m|\\(?:%b))" % (
    LONGEST_COLOUR,
    JSON_ESCAPE.encode(),
)
"""Such an escape, or a colour code that JSON or syslog has spelled out. It is text, and a word starts after it."""

SUMMARY_SLOTS = 1 << 15
"""Of 64 bits each, in the Bloom filter of a segment's words."""

MIX = 0x9E3779B97F4A7C15

UNIT_DIGITS, UNIT_LETTERS = 3, 2
"""At least this many digits and then at most this many letters, such as `125ms` or `4375e`, are indexed by the
last digit and the letters."""

LONG_WORD = 65
"""A longer word is indexed by this many of its first characters."""

CUT_SHORT = "%"
"""The word of a stretch that has such a word."""

SHORTEST_RUN = 3
"""In a word with a digit, a run of this many letters or more is indexed too, in upper case, unless it could be
hexadecimal. So a search for part of a word need not look at every id."""


def filter_size(text_size: int) -> int:
    """In bytes. On real logs, a number then has a false match in about one stretch in thirty."""
    return -(text_size // -256) * 8


def number_slot(digits: str, slots: int) -> int:
    """By a hash of the last eight digits."""
    return (int.from_bytes(digits[-8:].encode(), "little") * MIX % (1 << 64) >> 32) * slots >> 32


def summary_bits(word: str) -> tuple[int, int]:
    """The slot that a word has in a segment's summary, and the three bits that it sets there."""
    mixed = 0
    for byte in word.encode():
        mixed = (mixed ^ byte) * MIX % (1 << 64)
    mixed = (mixed ^ mixed >> 32) * MIX % (1 << 64)
    bits = 1 << (mixed >> 58) | 1 << (mixed >> 52 & 63) | 1 << (mixed >> 46 & 63)
    return mixed >> 31 & SUMMARY_SLOTS - 1, bits
