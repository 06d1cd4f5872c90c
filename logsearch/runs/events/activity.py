"""Tells whether a process went on with ordinary work after an error, where that work has no steps."""

import re
from collections import defaultdict

from logsearch.lazy_regex import lazy_regex
from logsearch.runs.events.classify import Classifier
from logsearch.runs.events.event import Event
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import ByTemplate, Statement

QUIET = 300  # lines without an error, after which a job that said nothing of dying is taken to have gone on
# Lines of ordinary work, after which a process is taken to have handled an error:
BUSY = 10  # an exception
BUSIER = 40  # any other, or a traceback that nothing else explains
BUSY_TO_THE_END = 3  # any, if results follow
_SERIES = 20  # different lines that begin alike, which is more than the ranks of a node print
_REPORT = 60  # lines that a scheduler's report may take

_WORD, _DIGITS, _INDENTED = re.compile(r"\w"), re.compile(r"\d+"), re.compile(r"[\s│╭╰]")
_MEASURED = lazy_regex(r"(?! +\[).*(?<![\w.])\d+\.\d+(?![\w.])")  # but no row of a tensor
_WINDING_DOWN = lazy_regex(
    r"(?i)error|(?<!user)(?<!future)(?<!deprecation)warn|exception|traceback|fail|kill|terminat|shut|abort|exit|signal|stop|clos|clean|destroy|nccl|wandb"
    r'|^\s*(?:frame |File "|#\d|\[ ?\d+\] |\d+: )|0x[0-9a-f]{6}'
)
_is_calm = ByTemplate(lambda said: not _WINDING_DOWN.search(said.message[:300]))


def _first_word(said: Statement) -> str:
    """Less its digits, or nothing if the statement tells of trouble."""
    words = _DIGITS.sub("", said.body[:100]).split()
    return words[0] if words and _WORD.search(words[0]) and not _WINDING_DOWN.search(said.own[:100]) else ""


def worked_past(classifier: Classifier, lines: FileLines, event: Event, until: int, enough: int) -> bool:
    """Whether the process that printed an error did ordinary work before a later line.

    That is `enough` lines of any kind, or a few that differ in their values alone.
    """
    busy: set[int] = set()
    series: dict[str, set[str]] = defaultdict(set)
    reported, ordinary = 0, False
    for said in lines.read(event.line + 1, min(until - 1, event.line + QUIET)):
        if said.line <= reported or said.speaker != event.said.speaker or not _WORD.search(said.message):
            continue
        if classifier.is_epilogue(said):
            reported = said.line + _REPORT
            continue
        # An indented line goes on with the line above.
        ordinary = (calm := _is_calm(said)) and (ordinary or not _INDENTED.match(said.message))
        busy.update([said.line] * ordinary)
        if calm and not event.fatal and _MEASURED.match(said.body[:100]):
            (alike := series[_DIGITS.sub("", said.body[:100])]).add(said.body)
            if len(alike) > BUSY_TO_THE_END:
                return True
        if len(busy) >= enough:
            return True
    return False


def carried_on(lines: FileLines, event: Event, until: int) -> bool:
    """Whether the line before an error begins like many between it and a later line."""
    end, speaker = min(event.line + QUIET, until), event.said.speaker
    if end - event.line <= _SERIES:
        return False
    before = lines.read(event.start - 3, event.start - 1)
    starts = {_first_word(said) for said in before if said.speaker == speaker} - {""}
    later = lines.read(event.line + 1, end - 1) if starts else ()
    return (
        len({said.body for said in later if said.speaker == speaker and _first_word(said) in starts})
        >= _SERIES
    )
