"""The environment variables that NCCL says it has read."""

import re
from collections.abc import Iterator

from logsearch.search.settings.found import Found
from logsearch.search.settings.literals import scalar

_SET = re.compile(r"NCCL INFO ([A-Z][A-Z0-9_]{1,100}) set by environment to (.{1,4000})")


def read(line: int, text: str) -> Iterator[Found]:
    if found := _SET.search(text):
        # Numbers are printed with a full stop, names and paths without.
        value = found[2].strip()
        value = value[:-1] if re.fullmatch(r"-?\d+\.", value) else value
        if "NCCL INFO" not in value:  # two ranks' records on one line have no clear border
            yield Found(line, found[1], scalar(value))
