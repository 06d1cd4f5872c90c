"""The small tables that kernels and their host code share. Importing this does not import NumPy.

A *template* is a record with every digit set to 0. A *stretch* of records is stored as four streams: the first
record of each template, a bit for each of those bytes that varies, a number for each record, and the varying digits.
"""

PADDING = 256
"""Bytes that follow any text, so that kernels may read a little past its end."""

# The tally's entries.
POINTS_FOUND, STRINGS_FULL, WORDS_FULL, ESCAPES, MISBUILT = range(5)
TALLY = 5

MISBUILT_MESSAGE = (
    "a kernel's output did not give back the text, so it was not stored; please report this fault"
)

READ_LIMIT = 1 << 16
"""Fields and metrics come from this many of a record's first bytes, which bounds one GPU thread's work."""

MOST_PROBES = 48  # a table that needs more is reported full, and the kernel runs again with a larger one

# A template's row of int32.
START = 0  # of its first record among the first records, and so of its bits
SIZE = 1  # of each record, with the line end
MEMBERS = 2  # its count of records
COLUMNS = 3  # where its digits start: a column for each varying byte, a row for each record but the first
ESCAPED = 4  # 1 if it has an ESC
FIRST, HOLDER, STRETCH = 5, 6, 7  # in indexing: its first record, the one whose bytes are marked, its stretch
VERDICT, FEED = 5, 6  # in reading: whether it matches, and 1 if it ends in an LF
TEMPLATE = 8

NO, YES, BY_RECORD = range(3)
"""Verdicts."""

# A stretch's row of int64 in a batch: where it starts in each array. One more row gives the ends.
RECORDS, TEMPLATE_SLOTS, TEMPLATES, FIRSTS, NUMBERS, WORD_SLOTS, FILTER = range(7)
WIDTH, MOST_IDS = 7, 8  # of its numbers in bytes, and the count of ids beyond which it is crowded
BOUNDS = 9

# A stretch's row of what the kernels found. The first four are starts too.
DIGITS_AT, ODD_AT, PARSES_AT, ODD_PARSES_AT, WORD_BYTES, IDS, LATEST, EARLIEST, WORST = range(9)
TOTALS = 9

END_OF_TIME = 1 << 31
"""A minute after every stamp. EARLIEST counts back from it, so that 0 means no stamp."""

DIGIT_CHUNK = 32 << 10
"""Digits are compressed in chunks of this size, so that a search unpacks only those of its hits."""

MOST_SETS, SET_LEVELS, ENTRY_BYTES = 1 << 16, 8, 6
"""The word sets of one segment, the levels of a record counted from 1 with 0 for none, and an entry's size."""

# A hit's row of int32.
SLOT, LINE, TEXT_START, TEXT_SIZE = range(4)
HIT = 4

# A row of int32 for each literal part of a query. A term's last part says where to go on.
SPELLING, LENGTH, EDGES, IF_FOUND, IF_NOT = range(5)
PART = 5
STARTS_WORD, ENDS_WORD, GOES_ON = 1, 2, 4
ACCEPT, REJECT = -1, -2


def number_width(records: int, templates: int) -> int:
    """The bytes of a record's number, which is 0 for a first record and else counts its template from 1."""
    return 0 if templates == records else (templates.bit_length() + 7) // 8


# Ways to screen points: any that may have a key, only those whose value is NaN, or only those that spell the key out.
ANY_POINT, NAN_VALUE, SPELLED_KEY = range(3)
