"""Which words the index holds. The kernels and the query planner both follow these rules.

A word is a run of ASCII letters and digits, in lower case. Each rule looks at the word alone, so the
planner can always tell what a word of the query would have been indexed as.
"""

SHORT_NUMBER = 3
"""A number of up to this many digits is in nearly every block, and is not indexed. Four of them joined by
dots are indexed as one word, which keeps IP addresses quick to find."""

LONG_NUMBER = 10
"""A number of this many digits or more, typically a mantissa or a clock, is indexed by its tail."""
NUMBER_TAIL = 4

LONG_WORD = 65
"""A longer word is indexed by this many of its first characters."""
