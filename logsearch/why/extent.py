"""How far an attempt got, and where it carried on from: its steps, their times, and its checkpoints."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from logsearch.formats.messages import Role, messages
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.events.progress import Step
from logsearch.runs.lines import FileLines
from logsearch.runs.start_messages import START
from logsearch.runs.statements import Statement, StatementBatch
from logsearch.tables.arrow_columns import Column
from logsearch.tables.rows import Row
from logsearch.vocabulary import EPOCH
from logsearch.why.case import Case

_FILES = 2  # of an attempt's longest, in which steps are looked for
_STRETCHES = 8  # at each end of a file
_TRIED = 200  # statements of each of those
_FEW = 8  # statements at a time
_HEAD = 400  # characters
_SAVES = ("saving checkpoint*", "saved checkpoint*", "saving ckpt*", "saved ckpt*")
_IN_AN_EPOCH = lazy_regex(rf"(?i){EPOCH}\W{{0,3}}\d+(?![\d.])")
_PATH = lazy_regex(r"""[ ='"(]([\w.:-]*/[^\s'",)]+)""")
_ONE_CHECKPOINT = lazy_regex(
    r"(?i)(?:/(?:[^/]*(?:step|iter|epoch|checkpoint|ckpt)[-_=]?\d[^/]*|\d+|[^/]*\.[a-z]+|latest|last)?)+\.*$"
)


def _rows_with_steps(batch: StatementBatch) -> Column:
    """Those that state a new step beside some value; or else the values that follow a bar, or the rows of tables."""
    steps, measures = batch["step"], batch["points"] > 0
    if (rows := np.flatnonzero((steps >= 0) & (measures | (batch["total"] >= 0)))).size:
        return rows.compress(np.diff(steps[rows], prepend=-1) != 0)
    rows = np.flatnonzero(measures & np.maximum.accumulate((batch["bar"] >= 0) | (batch["table"] >= 0)))
    templates, off_the_bar = batch["template"][rows], batch["bar"][rows] < 0
    return rows.compress(np.isin(templates, templates[off_the_bar]) | (batch["bar_name"][rows] >= 0))


def _candidates(lines: FileLines, order: int) -> Iterator[list[Statement]]:
    """A few at a time, from the start, or from the end if `order` is -1."""
    for part in lines.stretches()[::order][:_STRETCHES]:
        if any(map(part.has, ("step", "bar", "table"))) and (batch := lines.batch_in(part)):
            rows = _rows_with_steps(batch)[::order][:_TRIED]
            for start, stop in pairwise([0, *range(2, len(rows) + _FEW, _FEW)]):
                yield list(batch.only(np.sort(rows[start:stop])))


def _outermost(case: Case, lines: FileLines, count: int, order: int = 1) -> list[Step]:
    """The first steps of training, or the last. Those with a loss go before any other counter's."""
    named, losses = list[Step](), list[Step]()
    for statements in _candidates(lines, order):
        steps = [
            step for step in case.classifier.progress.steps(lines, statements)[::order] if not step.aside
        ]
        losses += (step for step in steps if step.has_loss)
        named += (step for step in steps if step.named and step.number is not None)
        if len(losses) >= count or (len(named) > _FEW and not losses):
            break
    return (losses or named)[:count]


def _number(step: Step) -> int | None:
    """Only a pass over the file tells the step of a loss under a bar, or of a counter within an epoch."""
    if step.number is None or _IN_AN_EPOCH.search(step.said.own[:_HEAD]):
        return step.number if (counted := step.said.field("step")) is None else int(counted)
    return step.number


def _folder(path: str | None) -> str | None:
    """That of all a training's checkpoints, given one of them. A bare name, such as `checkpoints`, tells nothing."""
    folder = _ONE_CHECKPOINT.sub("", path or "").removeprefix("./")
    return folder if "/" in folder.strip("/") else None


def _resume(case: Case, lines: FileLines, until: int) -> dict[str, str]:
    known = messages(case.classifier.files, Role.RESUME)
    own = {lines.file.id: range(lines.start, until)[-START:]}
    told = (
        known.groups_in(said.own[:_HEAD])
        for batch in case.data.mentions(known.queries, own)
        for said in batch.only(slice(-_FEW, None))
    )
    return {name: value for groups in told for name, value in groups.items()}


def _last_save(case: Case, lines: FileLines) -> str | None:
    for batch in reversed(
        list(case.data.mentions(_SAVES, {lines.file.id: range(lines.start, lines.stop)[-START:]}))
    ):
        if found := _PATH.search(batch.statement(len(batch) - 1).body[:_HEAD]):
            return found[1]
    return None


def _outlasts_its_stamps(case: Case, lines: FileLines, last: Step) -> bool:
    """Whether no stamp follows its last step, nor comes with the last error of another file."""
    if case.end_time is None or lines.between(last.line, lines.stop).last_time() is not None:
        return False
    others = (file for file in case.files.values() if file.file != lines.file and file.faults)
    return not any(
        file.lines.between(file.faults[-1].start - 1, file.lines.stop).last_time() for file in others
    )


def extent_of(case: Case) -> Row:
    """Beside `first_step` and `last_step` it has what links a chain, which is no column.

    That is `resumed`, the step that it carried on from, and `resume_told` if the log says so; the `stride` of its steps
    and the `step_times` of the first and the last; and the folders that it `loaded` from and `saved` to.
    It also takes back the `end_time` of an attempt that trained on after its last stamp.
    """
    for ending in case.endings[:_FILES]:
        lines = ending.lines
        first = _outermost(case, lines, 2)
        if not first or (start := _number(first[0])) is None:
            continue
        [last] = _outermost(case, lines, 1, order=-1) or first[-1:]
        stride = max((_number(first[-1]) or 0) - start, 0)
        told = _resume(case, lines, first[0].line) if start > max(stride, 1) else {}
        return {
            "first_step": start,
            "last_step": _number(last),
            "resumed": int(told["step"])
            if "step" in told and int(told["step"]) <= start
            else max(start - (stride or start), 0),
            "resume_told": bool(told),
            "stride": stride,
            "step_times": [first[0].said.microseconds, last.said.microseconds],
            "loaded": _folder(told.get("path")),
            "saved": _folder(_last_save(case, lines)),
        } | ({"end_time": None} if _outlasts_its_stamps(case, lines, last) else {})
    short = [ending.lines for ending in case.endings[:1] if len(ending.lines) < START]
    told = _resume(case, short[0], short[0].stop) if short else {}
    if "step" not in told:
        return {}
    return {"resumed": int(told["step"]), "resume_told": True, "loaded": _folder(told.get("path"))}
