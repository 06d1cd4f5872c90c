"""The one meaning of progress, for attempts, verdicts and stalls alike.

A statement reports **work** if it gives a step or a bar's counter, a loss, a row of a table of training, or what a
format calls work. It reports **training** if that is more than a bar: no rank gets there before all have started.
A **step** is an advance: a report of work that tells of no trouble, and is not the same as one just before it.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from logsearch.columns import FIXED_STRINGS, HEADER, Mark
from logsearch.formats.files import FormatFile
from logsearch.formats.messages import Role, messages
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import ByTemplate, Statement
from logsearch.vocabulary import EPOCH, EVALUATION, LOSS, STEP

ENOUGH = 20  # steps; more than other ranks can take, or flush, after one has died
LATE = 2  # steps that other ranks may still print after one has died
_FIRST_WINDOW = 200  # lines
_MOST_LINES = 50_000
_ALL_RANKS = 5000  # lines that hold the last step of every rank that shares a file
_HEADER_REACH = 1000  # lines at the start of a file, and above a row, in which the row's header is looked for
_HEAD = 300  # characters of a statement that are looked at
_NO_LIMIT = {10**digits - 1 for digits in range(6, 19)}  # totals that stand for none

_LAYOUTS = FIXED_STRINGS[Mark.PIPES : Mark.SPACES + 1]
_LOSS = lazy_regex(rf"(?i){LOSS}['\"]?(?: ?[:=] *| +)(?:['\"]|tensor\()?-?\d+\.\d")
_RESULT = lazy_regex(rf"(?i)(?<![a-z])(?:{LOSS}|ppl|train_time)['\"]?(?: ?[:=] *| +)['\"]?(?:-?\d+\.\d|nan)")
_NAMES_LOSS, _HEADS_TRAINING = re.compile(f"(?i){LOSS}"), re.compile(f"(?i){LOSS}|{STEP}|{EPOCH}")
_EPOCH = lazy_regex(rf"(?i){EPOCH}[ :=(\[]+(?P<number>\d{{1,9}})(?![\d.])".encode())
_WHOLE = lazy_regex(r"(?<![\d.])\d+(?![\d%])")
_KEY = lazy_regex(r"\w*[ :=(\['\"]*$")
_MEASURE = lazy_regex(r"[ :=]\d+\.\d|(?i:\b(?:done|ok|finished|completed?)\b)")
_ASIDE_WORD = rf"(?i)(?<![a-z])(?:{EVALUATION}|warm|sanity|calibrat)"
_MAY_BE_ASIDE = lazy_regex(_ASIDE_WORD)
_ASIDE = lazy_regex(_ASIDE_WORD + r"[a-z-]*[\W_]{0,4}(?:[a-z]+\W{1,3})?$")
_HEADING = lazy_regex(rf"(?i)\W{{0,3}}{EVALUATION}\b(?! {LOSS})")
_NAN_COUNT = lazy_regex(rb"(?i)nan iterations: +(?=\d)")
_TROUBLE = lazy_regex(
    r"(?i)\b(?:(?<!number of )nan|loading|downloading|fetching|checkpoint|failed|cancelled|timeout|nccl)\b"
    r"|(?:\berror\b|error(?=:))(?![ :=]+\d+\.\d)|B/s|File \"|wandb: "
)


class Step(NamedTuple):
    said: Statement
    number: int | None
    total: int | None
    named: bool  # whether it is more than a bar's counter
    has_loss: bool
    aside: bool  # whether it is one of an evaluation or a warm-up

    @property
    def line(self) -> int:
        return self.said.line

    @property
    def short(self) -> bool:
        """Whether more are planned. A counter may start at 0."""
        return bool(self.total) and (self.number or 0) + 1 < (self.total or 0)


class _Form(NamedTuple):
    """What the words of a statement show, whatever its numbers. Places are in the bytes of its own text."""

    epoch: slice | None  # where the epoch's number is
    counts: bool = False  # whether it has a step or a counter
    works: bool = False  # whether it reports work even without one
    is_row: bool = False  # of a table
    loss: int = -1  # where its message names that
    nans: int = -1  # where it counts the NaN steps so far
    heading: bool = False  # whether it begins as an evaluation's do
    may_be_aside: bool = False


def is_table_row(said: Statement) -> bool:
    columns = said.stretch.whole.statements.readings
    if not columns.has("table") or (table := said.says("table")) < 0 or said.says("flags") & HEADER:
        return False
    return columns.strings("table")[table] in _LAYOUTS


def _shape(said: Statement) -> tuple[str, int]:
    """What parts the cells of a table's line, and their count."""
    return said.stretch.whole.statements.readings.strings("table")[said.says("table")], said.says("points")


def _training_tables(lines: FileLines, row: Statement) -> dict[tuple[str, int], bool]:
    """The shapes of the headers above a row that name a loss or a counter, each with whether it names a loss."""
    found = {}
    for first, last in (
        (1, min(row.line, _HEADER_REACH)),
        (max(row.line - _HEADER_REACH, _HEADER_REACH), row.line),
    ):
        above = lines.between(first, last)
        for batch in map(above.batch_in, above.stretches()):
            for header in batch.only(batch["flags"] & HEADER != 0):
                if _HEADS_TRAINING.search(header.own[:_HEAD]):
                    found[_shape(header)] = bool(_NAMES_LOSS.search(header.own[:_HEAD]))
    return found


def _counter(said: Statement, has_loss: bool) -> tuple[int, int, bool]:
    """Its step or its bar's counter, the total of that, and whether a word such as `step` names it."""
    row, views = said.row, said.stretch.whole.statements.views
    step = views["step"][row]
    total = views["total"][row]
    bar = views["bar"][row]
    bar_total = views["bar_total"][row]
    if step >= 0:
        if total < 0 <= bar_total and bar in (-1, step):
            return step, bar_total, False
        if total >= 0 or has_loss or _MEASURE.search(text := said.message[:_HEAD], text.find(str(step))):
            return step, total, True
    # Any step that it has is a setting, or a mere mention.
    return (bar if total >= 0 or bar_total >= 0 else -1), max(total, bar_total), total >= 0


def _is_aside(said: Statement, number: int, loss: int, named: bool) -> bool:
    """By what comes before its counter, or else before its loss."""
    text = said.message[:_HEAD]
    places = (found.start() for found in _WHOLE.finditer(text) if int(found[0]) == number)
    text = text[: next(places, 0) if number >= 0 else max(loss, 0)]
    return bool(_ASIDE.search(text[: key.start()] if named and (key := _KEY.search(text)) else text))


class ProgressReader:
    """Reads progress by what some formats call work."""

    def __init__(self, files: tuple[FormatFile, ...]) -> None:
        self._work, self._under_way = messages(files, Role.WORK), messages(files, Role.PROGRESS)
        self._form = ByTemplate(self._form_of, lambda said: self._work.varies(said.message[:_HEAD]))

    def reports_training(self, said: Statement) -> bool:
        """Even with a loss that is NaN."""
        counted = said.says("total") >= 0 or (said.says("step") >= 0 and said.says("points") > 0)
        return counted or bool(_RESULT.search(said.own[:400]) or self._under_way.matching(said.own[:400]))

    def _form_of(self, said: Statement) -> _Form | None:
        text, own = said.message[:_HEAD], said.stretch.whole.statements.own(said.row)
        start = len(said.own) - len(said.message)
        epoch = slice(*found.span("number")) if (found := _EPOCH.search(own, start, start + _HEAD)) else None
        loss, is_row = _LOSS.search(text), is_table_row(said)
        counts = max(said.says("step"), said.says("total"), said.says("bar_total")) >= 0
        works = bool(loss or self._work.matching(text))
        # These are searched past the cut, which may part a word from its value.
        if not (counts or works or is_row) or (
            (trouble := _TROUBLE.search(said.own, 0, 2 * _HEAD)) and trouble.start() < _HEAD
        ):
            return _Form(epoch) if epoch else None
        nans = (
            found.end() if (found := _NAN_COUNT.search(own, 0, 2 * _HEAD)) and found.start() < _HEAD else -1
        )
        aside = bool(_HEADING.match(said.body)), bool(_MAY_BE_ASIDE.search(text))
        return _Form(epoch, counts, works, is_row, loss.start() if loss else -1, nans, *aside)

    def steps(self, lines: FileLines, statements: Iterable[Statement]) -> list[Step]:
        """A step for each advance among some statements. Ranks that repeat a step, and redraws of a bar, count once."""
        steps, recent, form_of = [], deque[object](maxlen=4), self._form
        epoch_number = b""  # the one that was last announced
        tables, last_row = dict[tuple[str, int], bool](), -1
        for said in statements:
            if (form := form_of(said)) is None:
                continue
            epoch, counts, works, is_row, loss, nans, heading, may_be_aside = form
            own = said.stretch.whole.statements.own(said.row) if epoch or nans >= 0 else b""
            epoch_number, has_loss = own[epoch] if epoch else epoch_number, loss >= 0
            if nans >= 0 and own[nans] != 0x30:
                continue
            number, total, named = _counter(said, has_loss) if counts else (-1, -1, False)
            if is_row and number < 0 and not works:
                if said.line > last_row + 1:  # so a header may lie between
                    tables = _training_tables(lines, said)
                works, has_loss, last_row = _shape(said) in tables, tables.get(_shape(said), False), said.line
            if number < 0 and not works:
                continue
            identity = (
                (epoch_number, number) if number >= 0 else said.stretch.whole.statements.own(said.row)[:_HEAD]
            )
            if identity not in recent:
                recent.append(identity)
                aside = heading or (may_be_aside and _is_aside(said, number, loss, named))
                steps.append(
                    Step(
                        said,
                        None if number < 0 else number,
                        None if total < 0 or total in _NO_LIMIT else total,
                        named,
                        has_loss,
                        aside,
                    )
                )
        return steps

    def reports_backwards(self, lines: FileLines) -> Iterator[tuple[Statement, Step | None, bytes]]:
        """The last reports of work or of an epoch, the last first: each with its step, and with its epoch's number."""
        for said in lines.backwards(lines.stop - _MOST_LINES, where=self._form):
            if form := self._form(said):
                own = said.stretch.whole.statements.own(said.row)
                yield (
                    said,
                    next(iter(self.steps(lines, [said])), None),
                    own[form.epoch] if form.epoch else b"",
                )

    def steps_in(self, lines: FileLines, first: int, last: int) -> list[Step]:
        return self.steps(lines, lines.read(first, last, self._form))

    def last_steps(self, lines: FileLines, back_to: int, losses: bool = False) -> list[Step]:
        """The steps at the end of some lines: more than ENOUGH, or all from a little before `back_to`.

        With `losses`, only steps that print a finite loss count.
        """

        def steps(first: int, last: int) -> list[Step]:
            return [step for step in self.steps_in(lines, first, last) if step.has_loss or not losses]

        floor, window = max(lines.start, back_to - _FIRST_WINDOW), _FIRST_WINDOW
        while True:
            found = steps(first := max(floor, lines.stop - window), lines.stop)
            if first == floor or len(found) > ENOUGH:
                return found
            if window * 5 > _MOST_LINES:  # a flood of messages: what came before it is looked at instead
                return steps(floor, min(floor + window, first - 1)) + found
            window *= 5

    def steps_by_rank(self, files: Iterable[FileLines]) -> dict[int, int]:
        """The last step of each rank that prints its own."""
        last: dict[int, int] = {}
        for lines in files:
            own: dict[int, int] = {}
            for said in lines.backwards(
                lines.stop - (_ALL_RANKS if lines.file.rank is None else _FIRST_WINDOW)
            ):
                if (
                    (form := self._form(said))
                    and form.counts
                    and (rank := said.rank) is not None
                    and rank not in own
                ):
                    own.update(
                        (rank, step.number) for step in self.steps(lines, [said]) if step.number is not None
                    )
            last |= own
        return last
