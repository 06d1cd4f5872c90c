"""What a `--where` test says of a record's text, so that templates can be ruled out before any value is read."""

import math
import operator
import re

from logsearch.columns import FIXED_STRINGS
from logsearch.search import plan
from logsearch.search.filters import Filters, Test
from logsearch.search.program import Condition, Literal
from logsearch.search.query import Query
from logsearch.store.catalog import Snapshot
from logsearch.store.needs import Need

# To the kernels, NaN is one of these words. The tail of an escape that is spelled out may cling to its start.
_NAN_WORD = Need("regex", "[0-9]*[a-z]?nan(ms)?")
_NAN: Condition = [[(Literal(text, True, ends_word=True),) for text in (b"nan", b"nanms")]]


def _name_part(test: Test) -> bytes:
    """Letters that every key of this name or glob has, unless the key is one that no record spells.

    What stands before a `/` may come from another line, as `val` does.
    """
    name = test.name.rpartition("/")[2]
    longest = max(re.findall("[A-Za-z]+", name), key=len, default="")
    unspelled = "[" in test.name or longest in " ".join([*FIXED_STRINGS, "percent"])
    return b"" if unspelled else longest.removesuffix("s").encode()  # `GPU(s)` is named `GPUs`


def is_nan(test: Test) -> bool:
    return test.compare is operator.eq and math.isnan(test.value)


def narrowed(snapshot: Snapshot, query: Query, filters: Filters) -> Query:
    if not filters.tests:
        return query
    nan = any(map(is_nan, filters.tests))
    if snapshot.has_own_extractors():  # which name and delimit values as they like
        need = plan.all_of([plan.containing("nan", True, True)] * nan)
        return query.requiring([[(Literal(b"nan", True),)]] * nan, need, ())
    points = [(_name_part(test), is_nan(test)) for test in filters.tests if not test.of_bars]
    return query.requiring(_NAN * nan, plan.all_of([_NAN_WORD] * nan), points)
