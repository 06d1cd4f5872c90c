"""What a `--where` test says of a record's text, so that templates can be ruled out before any value is read."""

import math
import operator
import re
from functools import cache

from logsearch.columns import FIXED_STRINGS
from logsearch.search import plan
from logsearch.search.filters import Filters, Test
from logsearch.search.program import Condition, Literal
from logsearch.search.query import Query
from logsearch.store.catalog import Snapshot
from logsearch.store.word_index import Need

# To the kernels, NaN is one of these words. The tail of an escape that is spelled out may cling to its start.
_NAN_WORD = Need("regex", "[0-9]*[a-z]?nan(ms)?")
_NAN: Condition = [[(Literal(text, True, ends_word=True),) for text in (b"nan", b"nanms")]]


@cache
def _unspelled() -> str:
    from logsearch.formats.files import built_in, measured_names

    return " ".join([*FIXED_STRINGS, *measured_names(built_in())])


def _name_part(test: Test) -> str:
    """Letters that every key of this name or glob has. Bars and measures have names that no record spells."""
    if "[" in test.name or test.of_bars:
        return ""
    longest = max(re.findall("[A-Za-z]+", test.name), key=len, default="")
    return "" if longest in _unspelled() else longest.removesuffix("s")  # `GPU(s)` is named `GPUs`


def _is_nan(test: Test) -> bool:
    return test.compare is operator.eq and math.isnan(test.value)


def narrowed(snapshot: Snapshot, query: Query, filters: Filters) -> Query:
    if not filters.tests:
        return query
    nan = any(map(_is_nan, filters.tests))
    if snapshot.has_own_extractors():  # which name and delimit values as they like
        texts, nan = ["nan"] * nan, False
    else:
        texts = [part for test in filters.tests if (part := _name_part(test))]
    need = plan.all_of([_NAN_WORD] * nan + [plan.containing(text, True, True) for text in texts])
    keys = [_name_part(test).encode() for test in filters.tests if nan and _is_nan(test)]
    return query.requiring(_NAN * nan + [[(Literal(text.encode(), True),)] for text in texts], need, keys)
