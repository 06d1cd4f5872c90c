"""Which words the index holds. The kernels and the query planner both follow these rules.

A word is a run of ASCII letters and digits, in lower case. Each rule looks at the word alone, so the
planner can always tell what a word of the query would have been indexed as. Measurements would be nine
tenths of the dictionary, so the words that usually are one are indexed by their last digits.
"""

SHORT_NUMBER = 3
"""A number of up to this many digits is in nearly every block, and is not indexed. Four of them joined by
dots are indexed as one word, which keeps IP addresses quick to find."""

NUMBER_TAILS = (0, 0, 0, 0, 4, 4, 4, 7, 8, 9, 3)
"""By its count of digits, how many last digits of a number are indexed. The last entry is for longer ones too.
Five and six digits are what `%f` and clocks print, and ten or more are a mantissa. The rest are mostly ids."""

TAIL_MARK = "#"
"""Goes before the digits of a number that was shortened."""

UNIT_DIGITS, UNIT_LETTERS = 3, 2
"""At least this many digits and then at most this many letters, such as `125ms` or `4375e`, are indexed by the
last digit and the letters."""

LONG_WORD = 65
"""A longer word is indexed by this many of its first characters."""
