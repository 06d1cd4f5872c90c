"""The fields of records, as columns: what one record says by itself. The kernels read them for search.

The COUNTERS are int64 and all other columns int32. Each is ABSENT where the record does not say.
"""

ABSENT = -1

NAMES = (
    "block",  # within the stretch
    "line",  # LFs before the record in its block
    "flags",
    "level",  # an index into LEVELS
    "minute",  # since 1970, or for a stamp with no year YEARLESS minus the minute of a leap year
    "micros",  # within that minute, plus ZONELESS
    "host",
    "pid",
    "task",  # srun's label
    "rank",  # from a prefix that can only mean the global rank
    "tee",  # from `[rank3]:` or `[default3]:`, which may be local
    "said_rank",  # from the message: `[Rank 3]`, `"rank": 3`
    "group_rank",
    "group_size",
    "device",
    "channel",
    "peer",
    "transport",
    "step",
    "bar",  # a progress bar's counter, or a position such as `[3/90]`
    "bar_total",
    "bar_name",
    "total",  # of a step that a word such as `step` names
    "table",  # what it is part of: a format's measure with a header, a layout in `Mark`, a phase, or a dict's brace
    "collected",  # a wrapper's time, which `minute` and `micros` give where there is one
    "inner",  # the byte at which the wrappers' prefixes end,
    "message",  # and the logger's prefixes that a format knows,
    "body",  # and any other fields of a logger
    "end",  # of the message, where a wrapper's note follows it
    "outer_speaker",  # the labels that say who spoke
    "inner_speaker",
    "points",  # how many numeric pairs it has
)
(
    BLOCK, LINE, FLAGS, LEVEL, MINUTE, MICROS, HOST, PID, TASK, RANK, TEE, SAID_RANK, GROUP_RANK, GROUP_SIZE,
    DEVICE, CHANNEL, PEER, TRANSPORT, STEP, BAR, BAR_TOTAL, BAR_NAME, TOTAL, TABLE, COLLECTED, INNER, MESSAGE,
    BODY, END, OUTER_SPEAKER, INNER_SPEAKER, POINTS,
) = range(len(NAMES))  # fmt: skip

COUNTERS = ("step", "total", "bar", "bar_total")
COUNT_LIMIT = 1 << 53
"""Counters stay below this, so that a float holds each exactly."""

TEXT_COLUMNS = ("host", "transport", "bar_name", "table")
"""These hold indices into a list of strings, as a point's `key` and `unit` do."""

OWN_FIELDS = ("step", "rank", "device", "channel", "peer", "pid", "task", "host", "transport")
"""A group of a user's extractor with one of these names sets that field. Any other gives points."""

OWN = "="
"""Goes before the key of a point that a format or a user's extractor names. The kernels find no such key."""

LEVELS = ("trace", "debug", "info", "warning", "error", "critical")
TRACE, DEBUG, INFO, WARNING, ERROR, CRITICAL = range(len(LEVELS))

YEARLESS = -2
ZONELESS = 1 << 26
"""The bit of `micros` for a stamp that states no zone. Its `minute` is then as it was printed, and else in UTC."""

# The bits of `flags`.
BLANK = 1
SETTING = 2  # looks like a setting or the start of a dump of them
NO_POINTS = 4  # its numbers are not measurements
TEE_SAYS_RANK = 8  # the prefix was `[rankN]:`, which is also how PyTorch prints the global rank
SPLIT = 16  # the communicator is derived from another
NESTED_BAR = 32  # drawn below another bar
MLPERF = 64
PROGRESS = 128  # states an epoch or a position within one
INDENTED = 256  # one pair on an indented line, which goes on from the record above
WRAPPED = 512  # its message is read from its statements
HEADER = 1024  # of a table
SILENT = 2048  # nothing follows its prefixes


class Mark:
    """Numbers of FIXED_STRINGS. Not an enum, whose import a search would wait for."""

    BAR_RATE, STEP, EPOCH, TIME = range(1, 5)  # keys
    PIPES, COMMAS, SPACES = range(5, 8)  # as `table`: what parts the record's cells
    MEMBER = 8  # as `table`: one line of a dict or of a box
    WHOLE, DECIMAL = range(9, 11)  # as a key: a cell that is a number
    # As a unit:
    WORDS, JOINED = range(
        11, 13
    )  # a cell that is none, and one that a single space parts from the words before
    FRACTION, SHARE = range(13, 15)  # `98/100`, and the `(98%)` after it
    LEADING = 15  # a whole number that opens the record
    PHASE = 16  # no value, but a word such as `Val:` between two
    BRACE = 17  # no value, but a dict's brace, with any name before it


FIXED_STRINGS = (
    "",
    "bar rate",
    "step",
    "epoch",
    "time",
    *(f"\n{mark}" for mark in range(Mark.PIPES, Mark.BRACE + 1)),
)
"""Keys and units that no record spells out. Those of the formats follow them."""

OLD_SHM = "direct shared memory"
"""What older versions of NCCL call the transport SHM."""
