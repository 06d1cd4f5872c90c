"""The queries, each in a form for logsearch and in forms from which the peers build theirs.

Peers know lines, not records, and see ANSI escapes. So their patterns do not cross a CR, and the words
taken from the data are ones that never follow an escape.
"""

import itertools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bench.data import files_in

RARE, NCCL, MANY = "a rare word", "NCCL Init COMPLETE", "a very common substring"
COUNT, LEVEL, WHERE = "`-c error`", "`--level error -c`", "`--where loss=nan`"
SUBSTRING, LISTING, BY_RUN = "a substring", "`-l 'CUDA out of memory'`", "`error --count-by run`"
SAMPLE = 10**8

_AFTER_ESCAPE = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]([0-9A-Za-z.]+)")
_JSON_ESCAPE = r"\\[nrtbf]|\\u[0-9a-f]{4}"  # after which a word starts
_WORD = re.compile(rb"(?<![A-Za-z0-9])([A-Za-z]{9,20})(?![A-Za-z0-9])")
_JOB_ID = re.compile(rb"(?:JOB|job|Job)[ _]?(?:ID|id|Id)?[ =:]+(\d{5,9})\s")
_ADDRESS = re.compile(rb"[ :=/]((?:10|172|192)(?:\.\d{1,3}){3})[ :<\n]")


class Question(NamedTuple):
    """Every form ignores case."""

    case: str
    arguments: list[str]  # for logsearch
    pattern: str = ""  # the whole condition on a line, in syntax that RE2, Rust and Python share
    literal: str = ""  # text that every hit has; the whole condition when there is no pattern
    words: tuple[str, ...] = ()  # whole words that every hit has, for a word index
    counts: bool = False  # it prints the number of records, and the pattern matches once in each

    @property
    def for_peers(self) -> bool:
        """False if it asks about fields or metrics, which only logsearch has."""
        return bool(self.pattern or self.literal)


def terms(case: str, query: str) -> Question:
    """A default query: all its terms in one record, in any order, none inside a longer word."""
    edge = r"[^a-z0-9\r\n]"
    between = rf"(?:{edge}[^\r\n]*)?(?:{edge}|{_JSON_ESCAPE})"
    orders = "|".join(between.join(order) for order in itertools.permutations(map(re.escape, query.split())))
    pattern = f"(?:^|[^a-z0-9]|{_JSON_ESCAPE})(?:{orders})(?:[^a-z0-9]|$)"
    return Question(
        case, [query], pattern, max(query.split(), key=len), tuple(re.findall("[a-z0-9]+", query.lower()))
    )


def count_of(case: str, word: str) -> Question:
    """The pattern takes the rest of the record with it, and sees the word after a colour's escape too."""
    pattern = rf"(?:^|[^a-z0-9]|{_JSON_ESCAPE}|\x1b\[[0-9;]*m){word}(?:[^a-z0-9\r\n][^\r\n]*|\b)"
    return Question(case, ["-c", word], pattern, word, counts=True)


def substring(case: str, text: str) -> Question:
    return Question(case, ["-F", text], literal=text)


def regex(case: str, pattern: str) -> Question:
    return Question(case, ["-E", pattern], pattern)


def rare_terms(folder: Path) -> dict[str, str]:
    """A word, a job id and an address from these logs, by case. A kind that they lack is left out."""
    kinds = {RARE: _WORD, "a job id": _JOB_ID, "an IP address": _ADDRESS}
    counts: dict[str, Counter[bytes]] = {case: Counter() for case in kinds}
    coloured: set[bytes] = set()
    left = SAMPLE
    for path in files_in(folder):
        with path.open("rb") as file:
            text = file.read(left)
        left -= len(text)
        coloured.update(word.lower().rstrip(b".") for word in set(_AFTER_ESCAPE.findall(text)))
        for case, pattern in kinds.items():
            counts[case].update(map(bytes.lower, pattern.findall(text)))
    chosen = {}
    for case, count in counts.items():
        if ranked := sorted((seen, term) for term, seen in count.items() if term not in coloured):
            chosen[case] = ranked[len(ranked) // 20][1].decode()  # rare, but not the first in the alphabet
    return chosen


def questions(rare: dict[str, str]) -> list[Question]:
    return [
        *(terms(case, term) for case, term in rare.items()),
        terms(NCCL, NCCL),
        substring(SUBSTRING, "OutOfMemory"),
        regex("a regex", r"rank [0-9]+ nranks [0-9]{2,} cudaDev [67]"),
        count_of(COUNT, "error"),
        Question(LEVEL, ["--level", "error", "-c"], counts=True),
        Question(WHERE, ["--where", "loss=nan"]),
        substring(MANY, "info"),
    ]
