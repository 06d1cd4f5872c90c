"""Settings that are stated in a sentence: the variables that NCCL has read, the seed, and named values."""

import re
from collections.abc import Iterator

from logsearch.runs.settings.found import Found
from logsearch.runs.settings.literals import literal, scalar
from logsearch.runs.settings.prefixes import Record

_SET = re.compile(r"NCCL INFO ([A-Z][A-Z0-9_]{1,100}) set by environment to (.{1,4000})")
# nanoGPT and MaxText
_NAMED = re.compile(
    r"(?:Overriding:?(?= [\w.]+ ?=)|Config param) ([A-Za-z_][\w.]{0,200}+) ?[=:] ?(\S.{0,4000})"
)
_SEED = re.compile(
    r"(?i)(?:\[rank: \d+\] )?\W{0,4}(?:(?:global |random )?seed set to |(?:using|setting|set) (?:random )?seed"
    r"(?: to |[ =:]{1,3}))(\d{1,20})(?: \.\.\.|\.)?"
)


def stated(record: Record) -> Found | None:
    if found := _NAMED.fullmatch(record.body):
        return Found(record.line, found[1], literal(found[2]))
    found = _SEED.fullmatch(record.body)
    return Found(record.line, "seed", int(found[1])) if found else None


def nccl(line: int, text: str) -> Iterator[Found]:
    if found := _SET.search(text):
        # Numbers are printed with a full stop, names and paths without.
        value = found[2].strip()
        value = value[:-1] if re.fullmatch(r"-?\d+\.", value) else value
        if "NCCL INFO" not in value:  # two ranks' records on one line have no clear border
            yield Found(line, found[1], scalar(value))
