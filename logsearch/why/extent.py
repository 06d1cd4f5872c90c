"""How far an attempt got, and where it carried on from: its steps, their times, and its checkpoints."""

import re
from collections.abc import Iterable
from functools import lru_cache

from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.events.progress import Step
from logsearch.runs.lines import FileLines
from logsearch.runs.placements import START
from logsearch.runs.statements import ByTemplate
from logsearch.tables.rows import Row
from logsearch.vocabulary import EPOCH
from logsearch.why.case import Case

_FILES = 2  # of an attempt's longest, in which steps are looked for
_HEAD = 400  # characters
_SAVES = ("saving checkpoint*", "saved checkpoint*", "saving ckpt*", "saved ckpt*")
_IN_AN_EPOCH = re.compile(rf"(?i){EPOCH}\W{{0,3}}\d+(?![\d.])")
_PATH = re.compile(r"""[ ='"(]([\w.:-]*/[^\s'",)]+)""")
_ONE_CHECKPOINT = re.compile(
    r"(?i)(?:/(?:[^/]*(?:step|iter|epoch|checkpoint|ckpt)[-_=]?\d[^/]*|\d+|[^/]*\.[a-z]+|latest|last)?)+\.*$"
)


def _of_training(steps: Iterable[Step]) -> list[Step]:
    own = [
        step for step in steps if step.number is not None and not step.aside and (step.named or step.has_loss)
    ]
    return [step for step in own if step.has_loss] or own


def _first_steps(case: Case, lines: FileLines) -> list[Step]:
    for window in 50, 500, START:
        steps = _of_training(case.classifier.progress.steps_in(lines, lines.start, lines.start + window))
        if steps[1:] or window >= len(lines):
            break
    return steps


def _number(step: Step) -> int:
    """A counter beside an epoch may start again in each, and only a pass over the file tells."""
    counted_on = step.said.field("step") if _IN_AN_EPOCH.search(step.said.own[:_HEAD]) else None
    return (step.number or 0) if counted_on is None else int(counted_on)


@lru_cache(8)
def _may_be(known: Messages) -> ByTemplate[bool]:
    return ByTemplate(lambda said: known.may_match(said.own[:_HEAD]))


def _folder(path: str | None) -> str | None:
    """That of all a training's checkpoints, given one of them. A bare name, such as `checkpoints`, tells nothing."""
    folder = _ONE_CHECKPOINT.sub("", path or "").removeprefix("./")
    return folder if "/" in folder.strip("/") else None


def _resume(case: Case, lines: FileLines, until: int) -> dict[str, str]:
    known = messages(case.classifier.files, Role.RESUME)
    told = (known.groups_in(said.own[:_HEAD]) for said in lines.backwards(lines.start, until, _may_be(known)))
    return {name: value for groups in reversed(list(told)) for name, value in groups.items()}


def _last_save(case: Case, lines: FileLines) -> str | None:
    for batch in reversed(
        list(case.data.mentions(_SAVES, {lines.file.id: range(lines.start, lines.stop)[-START:]}))
    ):
        if found := _PATH.search(batch.statement(len(batch) - 1).body[:_HEAD]):
            return found[1]
    return None


def extent_of(case: Case) -> Row:
    """Beside `first_step` and `last_step` it has what links a chain, which is no column.

    That is `resumed`, the step that it carried on from, and `resume_told` if the log says so; the `stride` of its steps
    and the `step_times` of the first and the last; and the folders that it `loaded` from and `saved` to.
    """
    for ending in case.endings[:_FILES]:
        lines = ending.lines
        if not (first := _first_steps(case, lines)):
            continue
        last = (
            _of_training(case.classifier.progress.steps(lines, ending.near))
            or _of_training(case.classifier.progress.last_steps(lines, lines.start, losses=first[0].has_loss))
            or first
        )[-1]
        start = _number(first[0])
        stride = max(_number(first[1]) - start, 0) if first[1:] else 0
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
        }
    told = _resume(case, (lines := case.endings[0].lines), lines.start + START) if case.endings else {}
    return (
        {"resumed": int(told["step"]), "resume_told": True, "loaded": _folder(told.get("path"))}
        if "step" in told
        else {}
    )
