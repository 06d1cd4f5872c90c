"""Finds the last training steps of a file, which show what errors the job went on past."""

import re
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.finding import formats_of, read_lines
from logsearch.search.hits import Hit
from logsearch.store.catalog import File, Snapshot

ENOUGH = 20  # steps; more than other ranks can take, or flush, after one has died
_FIRST_WINDOW = 200
_MOST_LINES = 50_000
_HEAD = 300
_ALL_RANKS = 5000  # lines that hold the last step of every rank that shares a file

_COUNTER = re.compile(
    r"(?i)(?<![\w-])(?:global_|num_|train_)?(?:step|iter|iteration|batch|update)s?['\"]?"
    r"[ :=(\[]+(?:train\) \[ *)?(?P<step>\d{1,12})(?![.\d])(?: ?/ *(?P<total>\d{1,12}))?"
)
_BAR = re.compile(r"(?:\| *|\[ *|^|: +)(?P<step>\d{1,12})/ *(?P<total>\d+)(?: \[|\]| - | ━)")
_LOSS = re.compile(r"(?i)loss['\"]?(?: ?[:=] *| +)(?:['\"]|tensor\()?-?\d+\.\d")
_MEASURE = re.compile(r"[ :=]\d+\.\d|(?i:\b(?:done|ok|finished|completed?)\b)")
_EPOCH = re.compile(r"epoch(?:[ :=(\[]+(?P<number>\d{1,9}) ?/ *(?P<total>\d{1,9}))?")
_ASIDE = re.compile(
    r"(?i)(?<![a-z])(?:eval|val|test|warm|sanity|calibrat)[a-z-]*[\W_]{0,4}(?:[a-z]+\W{1,3})?$"
)
_NOT_A_STEP = re.compile(
    r"(?i)\b(?:(?<!number of )nan|loading|downloading|fetching|checkpoint|failed|cancelled|timeout|nccl)\b"
    r"|nan iterations: +[1-9]|(?:\berror\b|error(?=:))(?![ :=]+\d+\.\d)|B/s|File \"|wandb: "
)


class Step(NamedTuple):
    line: int
    number: int | None
    last: bool  # whether it is the last that was planned
    has_loss: bool
    aside: bool  # whether it is one of an evaluation or a warm-up


def _steps(hits: Iterable[Hit], work: Messages) -> list[Step]:
    """A step for each advance. Ranks that repeat a step, and redraws of a bar, count once."""
    steps = []
    recent: deque[object] = deque(maxlen=4)
    epochs, final_epoch = "", None  # the epoch that was last announced, and whether it is the last one
    for hit in hits:
        text = hit.text[:_HEAD]
        if (epoch := _EPOCH.search(text.lower())) and epoch["total"]:
            final_epoch = int(epoch["number"]) == int(epoch["total"])
            epochs = epoch["number"]
        named, loss = _COUNTER.search(text), _LOSS.search(text)
        if named and not (named["total"] or _MEASURE.search(text, named.end()) or loss):
            named = None  # a setting, or a mention of a step
        counter = named or _BAR.search(text)
        if not (counter or loss or work.matching(text)):
            continue
        if (doubt := _NOT_A_STEP.search(hit.text, 0, 2 * _HEAD)) and doubt.start() < _HEAD:
            continue  # searched past the cut, which may part a word from its value
        number = int(counter["step"]) if counter else None
        identity = text if number is None else (epochs, number)
        if identity not in recent:
            recent.append(identity)
            aside = bool(_ASIDE.search(text, 0, counter.start() if counter else loss.start() if loss else 0))
            whole = bool(named and not epoch) if final_epoch is None else final_epoch and bool(loss)
            last = whole and not aside and bool(counter and counter["step"] == counter["total"])
            steps.append(Step(hit.line, number, last, bool(loss), aside))
    return steps


def steps_in(snapshot: Snapshot, file: File, first: int, last: int) -> list[Step]:
    return _steps(read_lines(snapshot, file, max(first, 1), last), messages(formats_of(snapshot), Role.WORK))


def steps_by_rank(snapshot: Snapshot, files: dict[File, range]) -> dict[int, int]:
    """The last step of each rank that prints its own."""
    last, work = {}, messages(formats_of(snapshot), Role.WORK)
    for file, lines in files.items():
        first = max(lines.start, lines.stop - (_ALL_RANKS if file.rank is None else _FIRST_WINDOW))
        for hit in read_lines(snapshot, file, first, lines[-1], fields=True):
            for step in _steps([hit], work):
                if hit.rank is not None and step.number is not None:
                    last[hit.rank] = step.number
    return last


def last_steps(
    snapshot: Snapshot, file: File, lines: range, back_to: int, losses: bool = False
) -> list[Step]:
    """The steps at the end of these lines: more than `ENOUGH`, or all from a little before `back_to`.

    With `losses`, only steps that print a finite loss count.
    """
    floor = max(lines.start, back_to - _FIRST_WINDOW)
    window = _FIRST_WINDOW
    while True:
        first = max(floor, lines.stop - window)
        steps = [step for step in steps_in(snapshot, file, first, lines[-1]) if step.has_loss or not losses]
        if first == floor or len(steps) > ENOUGH:
            return steps
        if window * 5 > _MOST_LINES:  # a flood of messages: what came before it is looked at instead
            early = steps_in(snapshot, file, floor, min(floor + window, first - 1))
            return [step for step in early if step.has_loss or not losses] + steps
        window *= 5
