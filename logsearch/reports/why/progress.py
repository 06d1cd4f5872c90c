"""Finds the last training steps of a file, which show what errors the job went on past."""

import re
from collections import deque
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from logsearch.formats.messages import Messages, Role, messages
from logsearch.formats.remembering import template_of
from logsearch.runs.by_template import ByTemplate
from logsearch.runs.formats import formats_of
from logsearch.runs.lines import read_lines
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Snapshot

ENOUGH = 20  # steps; more than other ranks can take, or flush, after one has died
LATE = 2  # steps that other ranks may still print after one has died
_FIRST_WINDOW = 200
_MOST_LINES = 50_000
_HEAD = 300
_ALL_RANKS = 5000  # lines that hold the last step of every rank that shares a file

_WHOLE = re.compile(r"(?<![\d.])\d+(?![\d%])")
_KEY = re.compile(r"\w*[ :=(\['\"]*$")
_LOSS = re.compile(r"(?i)loss['\"]?(?: ?[:=] *| +)(?:['\"]|tensor\()?-?\d+\.\d")
_MEASURE = re.compile(r"[ :=]\d+\.\d|(?i:\b(?:done|ok|finished|completed?)\b)")
_EPOCH = re.compile(r"(?i)epoch[ :=(\[]+(?P<number>\d{1,9})(?![\d.])")
_ASIDE = re.compile(
    r"(?i)(?<![a-z])(?:eval|val|test|warm|sanity|calibrat)[a-z-]*[\W_]{0,4}(?:[a-z]+\W{1,3})?$"
)
_HEADING = re.compile(
    r"(?i)\W{0,3}(?:val|valid|validation|validating|eval|evaluation|evaluating|test|testing)\b(?! loss)"
)
_NAN_COUNT = re.compile(r"(?i)nan iterations: +(?=\d)")
_NOT_A_STEP = re.compile(
    r"(?i)\b(?:(?<!number of )nan|loading|downloading|fetching|checkpoint|failed|cancelled|timeout|nccl)\b"
    r"|(?:\berror\b|error(?=:))(?![ :=]+\d+\.\d)|B/s|File \"|wandb: "
)


class Step(NamedTuple):
    line: int
    number: int | None
    total: int | None
    named: bool  # whether it is more than a bar's counter
    has_loss: bool
    aside: bool  # whether it is one of an evaluation or a warm-up

    @property
    def short(self) -> bool:
        """Whether more are planned. A counter may start at 0."""
        return bool(self.total) and (self.number or 0) + 1 < (self.total or 0)


def _counter(statement: Statement, text: str, has_loss: bool) -> tuple[int, int, bool]:
    """Its step or its bar's counter, the total of that, and whether a word such as `step` names it."""
    step, total, bar, bar_total = statement.says("step", "total", "bar", "bar_total")
    counted = (bar if max(total, bar_total) >= 0 else -1), max(total, bar_total), total >= 0
    if step < 0:
        return counted
    if total < 0 <= bar_total and bar in (-1, step):
        return step, bar_total, False
    if total >= 0 or has_loss or _MEASURE.search(text, text.find(str(step))):
        return step, total, True
    return counted  # its step is a setting, or a mere mention


class _Form(NamedTuple):
    """What the words of a record show, whatever its numbers."""

    epoch: slice | None  # of its number in the message
    loss: int  # where that is named, or -1
    works: bool  # whether it is a step even with no counter
    doubtful: bool
    nans: int  # where its own text counts the NaN steps so far, or -1
    heading: bool  # whether it begins as an evaluation's do


def _form(work: Messages, said: Statement) -> _Form:
    text = said.message[:_HEAD]
    epoch, loss = _EPOCH.search(text), _LOSS.search(text)
    # These are searched past the cut, which may part a word from its value.
    doubt, nans = (each.search(said.own, 0, 2 * _HEAD) for each in (_NOT_A_STEP, _NAN_COUNT))
    return _Form(
        slice(*epoch.span("number")) if epoch else None,
        loss.start() if loss else -1,
        bool(loss or work.matching(text)),
        doubt is not None and doubt.start() < _HEAD,
        nans.end() if nans and nans.start() < _HEAD else -1,
        bool(_HEADING.match(said.body)),
    )


def _forms(snapshot: Snapshot) -> ByTemplate[_Form]:
    if "step forms" not in snapshot.cache:
        work = messages(formats_of(snapshot), Role.WORK)
        snapshot.cache["step forms"] = ByTemplate(
            partial(_form, work), lambda said: work.varies(said.message[:_HEAD])
        )
    forms: ByTemplate[_Form] = snapshot.cache["step forms"]
    return forms


@lru_cache(4096)
def _is_aside(before: bytes, named: bool) -> bool:
    """By the template of what comes before its counter."""
    text = before.decode("utf-8", "surrogatepass")
    return bool(_ASIDE.search(text[: key.start()] if named and (key := _KEY.search(text)) else text))


def _place_of(number: int, text: str) -> int:
    for found in _WHOLE.finditer(text):
        if int(found[0]) == number:
            return found.start()
    return 0


def steps_of(snapshot: Snapshot, statements: Iterable[Statement]) -> list[Step]:
    """A step for each advance. Ranks that repeat a step, and redraws of a bar, count once."""
    steps, forms = [], _forms(snapshot)
    recent: deque[object] = deque(maxlen=4)
    epochs = ""  # the one that was last announced
    for statement in statements:
        text, (epoch, loss, works, doubtful, nans, heading) = statement.message[:_HEAD], forms(statement)
        epochs = text[epoch] if epoch else epochs
        if doubtful or (nans >= 0 and statement.own[nans] != "0"):
            continue
        number, total, named = _counter(statement, text, loss >= 0)
        identity = statement.own[:_HEAD] if number < 0 else (epochs, number)
        if (number >= 0 or works) and identity not in recent:
            recent.append(identity)
            place = _place_of(number, text) if number >= 0 else max(loss, 0)
            aside = heading or _is_aside(template_of(text[:place]), named)
            counted = None if number < 0 else number, None if total < 0 else total
            steps.append(Step(statement.line, *counted, named, loss >= 0, aside))
    return steps


def steps_in(snapshot: Snapshot, file: File, first: int, last: int) -> list[Step]:
    return steps_of(snapshot, read_lines(snapshot, file, max(first, 1), last))


def steps_by_rank(snapshot: Snapshot, files: dict[File, range]) -> dict[int, int]:
    """The last step of each rank that prints its own."""
    last = {}
    for file, lines in files.items():
        first = max(lines.start, lines.stop - (_ALL_RANKS if file.rank is None else _FIRST_WINDOW))
        for hit in read_lines(snapshot, file, first, lines[-1]):
            for step in steps_of(snapshot, [hit]):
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
