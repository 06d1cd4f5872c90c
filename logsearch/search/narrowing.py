"""What a `--where` test says of a record's text, so that templates can be ruled out before any value is read."""

import math
import operator
import re

from logsearch.columns import FIXED_STRINGS
from logsearch.kernels.text.layout import ANY_POINT, NAN_VALUE, SPELLED_KEY
from logsearch.lazy_regex import lazy_regex
from logsearch.search import plan
from logsearch.search.filters import Filters, Test
from logsearch.search.program import Condition, Literal
from logsearch.search.query import Query
from logsearch.store.catalog import Snapshot
from logsearch.store.needs import Need

# To the kernels, NaN is one of these words. The tail of an escape that is spelled out may cling to its start.
_NAN_WORD = Need("regex", "[0-9]*[a-z]?nan(ms)?")
_NAN: Condition = [[(Literal(text, True, ends_word=True),) for text in (b"nan", b"nanms")]]
_PLAIN = lazy_regex(
    r"(?:[^*?]*/)?[A-Za-z][^*?/]*"
)  # a name that is no glob, and whose last part starts with a letter


def _words(name: str) -> list[str]:
    """The runs of letters in a name or a glob. What stands before a `/` may come from another line, as `val` does."""
    last = name.rpartition("/")[2].removesuffix("_percent").removesuffix("s")  # `GPU(s)` is named `GPUs`
    return [] if "[" in name else re.findall("[A-Za-z]+", last)


def _screen(test: Test) -> tuple[bytes, int]:
    """Letters that every key of this name has, unless the key is one that no record spells."""
    longest, unspelled = max(_words(test.name), key=len, default=""), " ".join([*FIXED_STRINGS, "percent"])
    return b"" if longest in unspelled else longest.encode(), NAN_VALUE if is_nan(test) else ANY_POINT


def _spelling(name: str) -> list[tuple[bytes, int]]:
    """For `Filters.spelling`. A name that the kernels or a format give is spelled nowhere."""
    from logsearch.formats.files import built_in, measured_names

    if (test := Test(name, operator.gt, 0)).of_bars:
        return []
    words, given = " ".join(_words(name)), " ".join([*FIXED_STRINGS, *measured_names(built_in())])
    is_spelled = words not in " ".join(re.findall("[A-Za-z]+", given)) and _PLAIN.fullmatch(name)
    return [(words.encode(), SPELLED_KEY) if is_spelled else _screen(test)]


def is_nan(test: Test) -> bool:
    return test.compare is operator.eq and math.isnan(test.value)


def narrowed(snapshot: Snapshot, query: Query, filters: Filters) -> Query:
    if not (filters.tests or filters.spelling):
        return query
    nan = any(map(is_nan, filters.tests))
    if snapshot.has_own_extractors():  # which name and delimit values as they like
        need = plan.all_of([plan.containing("nan", True, True)] * nan)
        return query.requiring([[(Literal(b"nan", True),)]] * nan, need, ())
    points = [_screen(test) for test in filters.tests if not test.of_bars]
    points += _spelling(filters.spelling) if filters.spelling else []
    return query.requiring(_NAN * nan, plan.all_of([_NAN_WORD] * nan), points)
