"""What a `--where` test says of a record's text, so that templates can be ruled out before any value is read."""

import math
import operator
import re

from logsearch.columns import FIXED_STRINGS
from logsearch.search import plan
from logsearch.search.filters import Filters, Test
from logsearch.search.program import Literal
from logsearch.search.query import Query
from logsearch.store.catalog import Snapshot

_UNSPELLED = " ".join(FIXED_STRINGS)


def _name_part(name: str) -> str:
    """Letters that every key of this name or glob has. Bars and fixed keys have names that no record spells."""
    if "[" in name or name.startswith("bar") or re.search(r"[*?]", name[:4]):
        return ""
    longest = max(re.findall("[A-Za-z]+", name), key=len, default="")
    return "" if longest in _UNSPELLED else longest.removesuffix("s")  # `GPU(s)` is named `GPUs`


def _spelled(test: Test, own_names: bool) -> list[str]:
    texts = ["nan"] if test.compare is operator.eq and math.isnan(test.value) else []
    return texts if own_names else [*texts, *filter(None, [_name_part(test.name)])]


def narrowed(snapshot: Snapshot, query: Query, filters: Filters) -> Query:
    if not filters.tests:
        return query
    own_names = snapshot.has_own_extractors()
    texts = [text for test in filters.tests for text in _spelled(test, own_names)]
    need = plan.all_of(plan.containing(text, True, True) for text in texts)
    return query.requiring([[(Literal(text.encode(), True),)] for text in texts], need)
