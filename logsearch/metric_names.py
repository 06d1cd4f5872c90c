"""What a key that the kernels found is called, and whether it names a measurement."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from logsearch.columns import PROGRESS

OWN = "="
"""Goes before the key of a point that a user's extractor found. The kernels find no such key."""


class Kind(IntEnum):
    NEVER = 0  # an identifier, an address, a position in a source file
    SETTING = 1  # a measurement only where it comes with a step
    UNKNOWN = 2
    MEASURE = 3
    OWN = 4  # found by a user's extractor: always a measurement


class Series(NamedTuple):
    name: str
    unit: str | None
    kind: Kind


_BRACKETED = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDENTIFIERS = frozenset(
    "pid ppid tid uid gid id port version lineno line errno exitcode code rank device node host seed timestamp".split()
)
_SETTINGS = frozenset(
    "size weight decay coef interval freq timeout limit threshold num max min target warmup".split()
)
_MEASURES = frozenset(
    "loss acc accuracy ppl perplexity throughput latency percentile runtime time memory mem ma ca used percent "
    "tflops mfu tps wps reward norm bleu duration".split()
)


@lru_cache(maxsize=1 << 16)
def series_of(key: str, unit: str) -> Series:
    if key.startswith(OWN):
        return Series(key.removeprefix(OWN), unit or None, Kind.OWN)
    bracketed = _BRACKETED.search(key)
    if bracketed:
        key, unit = key[: bracketed.start()], unit or bracketed[1]
    name = "_".join(key.split())
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or words[-1] in _IDENTIFIERS or re.search(r"\.(py|cc|cpp|cu|c|h|go|rs)$", name):
        kind = Kind.NEVER
    elif unit or (_MEASURES.intersection(words) and words[-1] not in _SETTINGS):
        kind = Kind.MEASURE
    else:
        kind = Kind.SETTING if _SETTINGS.intersection(words) else Kind.UNKNOWN
    return Series(name, unit or None, kind)


def is_measured(kinds: Any, records: Any, flags: Any, steps: Any) -> Any:
    """A mask of the points that are measurements, judged by what each one's own record says.

    The arrays are all NumPy's or all CuPy's.

    Args:
        kinds: For each point, `series_of(key, unit).kind`.
        records: For each point, its record's index into `flags` and `steps`.
        flags: The `flags` column of the records.
        steps: Their `step` column.
    """
    measuring = (steps >= 0) | (flags & PROGRESS != 0)
    measuring[records[kinds == Kind.MEASURE]] = True
    return measuring[records] & (kinds != Kind.NEVER) | (kinds == Kind.OWN)
