"""The first list of rules: did the job survive this error?

The rules come in stages. Each stage sees, file by file, the errors that those before it have left standing, and an
error falls as soon as one rule holds of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.activity import BUSIER, BUSY, BUSY_TO_THE_END, QUIET
from logsearch.runs.events.classify import TRACEBACK
from logsearch.runs.events.event import Event
from logsearch.runs.events.file_events import FileEvents
from logsearch.runs.events.progress import ENOUGH, LATE
from logsearch.runs.events.tracebacks import IMPORT_ERRORS, UNCOMPILED
from logsearch.why.case import Case
from logsearch.why.rules import Rules

SOON = timedelta(minutes=1)
_HABIT = 3  # tracebacks that it went on past, after which the next one is taken to be caught too
_FLOOD = 0.75  # of an error's repeats; if more come after the last step, it has got worse


@dataclass
class Standing:
    """The errors of one file that no rule has explained away so far."""

    case: Case
    file: FileEvents
    errors: list[Event]
    died: bool = False  # whether any process of the attempt is known to have died; only the later stages know

    @cached_property
    def death(self) -> Event:
        """The first end that needs nothing to explain it, or else the last error with the role CAUSE."""
        deaths = [error for error in self.errors if error.sufficient or error.role is Role.STOP]
        return deaths[0] if deaths else [error for error in self.errors if error.role is Role.CAUSE][-1]

    @cached_property
    def catching_from(self) -> int:
        """The line from which on the program is known to print the tracebacks that it catches, and to go on."""
        logged = [error for error in self.file.errors if error.traceback and not error.fatal]
        passed = (
            one.line for one, later in pairwise(logged) if self.file.worked_past(one, later.start, BUSY)
        )
        return next(islice(passed, _HABIT - 1, None), self.file.lines.stop)

    @cached_property
    def quiet_from(self) -> int:
        """The line of the last error that many lines without one follow, or 0."""
        ends = [*sorted(error.line for error in self.errors), self.file.lines.stop]
        return max((line for line, end in pairwise(ends) if end - line > QUIET), default=0)

    def is_after_finish(self, error: Event) -> bool:
        return error.line >= (self.file.finish.line if self.file.finish else 0) or self.file.is_accounting(
            error
        )

    @cached_property
    def finish_stands(self) -> bool:
        """Whether the attempt finished, and these errors only came of its ranks parting. A death in the last save, or
        in a later phase of training, undoes a finish."""
        errors, finish = self.errors, self.file.finish
        if not self.case.finish or not all(map(self.is_after_finish, errors)):
            return False
        if (finish and self.file.steps_after(finish) > ENOUGH) or any(
            each.sufficient or each.role is Role.TIMEOUT for each in errors
        ):
            return False
        if errors[0].role in (Role.ECHO, Role.LINK):
            return True
        if any(each.role is Role.EXIT for each in errors):
            return False
        ending = self.case.ending(self.file.file)
        if finish and any(
            each.role is Role.CAUSE and (each.traceback or not each.is_exception) for each in errors
        ):
            return bool(self.case.proof(ending))
        stop = next((each for each in errors if each.role is Role.STOP), None)
        return not (stop and finish and ending.said_since(finish.line, stop.start))

    @cached_property
    def ended_elsewhere(self) -> bool:
        """Whether the job was stopped or finished, or another file ends in results."""
        if self.case.finish or any(error.role is Role.STOP for error in self.errors):
            return True
        others = (ending for ending in self.case.endings if ending.file.id != self.file.file.id)
        return any(
            (proof := self.case.proof(each)) and Role.SUMMARY in each.roles(proof.said) for each in others
        )


class Stage(Rules[Callable[[Event, Standing], object]]):
    """Its rules are asked only of the errors that `applies` holds of, and that `about` describes."""

    def __init__(self, about: str, applies: Callable[[Event, Standing], object]) -> None:
        super().__init__()
        self.about, self.applies = about, applies

    def after(self, standing: Standing) -> Standing:
        """Less the errors that one of its rules holds of."""
        errors = [
            error
            for error in standing.errors
            if not (self.applies(error, standing) and any(rule.test(error, standing) for rule in self))
        ]
        return standing if len(errors) == len(standing.errors) else replace(standing, errors=errors)


BY_PROGRESS = Stage(
    "Any error but a scheduler's accounting", lambda error, standing: not standing.file.is_accounting(error)
)
BEFORE_A_DEATH = Stage(
    "An error above the first death of its file, or above the last error",
    lambda error, standing: error.role is Role.CAUSE and error.line < standing.death.start,
)
WITHOUT_A_DEATH = Stage(
    "An error that need not kill, if no process is known to have died",
    lambda error, standing: not (standing.died or error.fatal),
)
AT_THE_END = Stage(
    "Any error, if the attempt finished", lambda _, standing: standing.case.finish or standing.case.success
)
AFTER_THE_FINISH = Stage(
    "Any error, if a known message says that the work is done", lambda _, standing: standing.case.finish
)
BY_OTHER_FILES = Stage(
    "An error that need not kill, in a file with no steps, such as a job's stderr",
    lambda error, standing: not error.fatal and len(standing.case.lines) > 1 and not standing.file.steps,
)
STAGES = (BY_PROGRESS, BEFORE_A_DEATH, WITHOUT_A_DEATH, AT_THE_END, AFTER_THE_FINISH, BY_OTHER_FILES)


def _finish_after(error: Event, file: FileEvents) -> Event | None:
    return file.finish if file.finish and file.finish.line > error.line else None


def _steps_after_a_death(error: Event, file: FileEvents) -> int:
    """Once training has died, the script's next command may evaluate or upload, and its bars are no steps of that."""
    at = len(file.steps) - file.steps_after(error)
    if any(step.has_loss for step in file.steps[:at]):
        return sum((step.has_loss or step.named) and not step.aside for step in file.steps[at:])
    return sum(not step.aside for step in file.steps[at:])


@BY_PROGRESS.add
def steps_followed(error: Event, standing: Standing) -> bool:
    """Steps followed it, and it is no stop. After a death, that takes more than the other ranks could still print."""
    if error.role in (Role.STOP, Role.VERDICT):
        return False
    if not error.fatal:
        return standing.file.steps_after(error) > 0
    return _steps_after_a_death(error, standing.file) > (0 if _finish_after(error, standing.file) else LATE)


@BY_PROGRESS.add
def finished_after_a_stop(error: Event, standing: Standing) -> object:
    """The job trained on after an order to stop, and finished."""
    stops = error.role in (Role.STOP, Role.VERDICT)
    return stops and _finish_after(error, standing.file) and standing.file.steps_after(error) > LATE


def _is_same(error: Event, other: Event) -> bool:
    frames = [each.traceback.frames if each.traceback else [] for each in (error, other)]
    return error.kind == other.kind and error.gist == other.gist and frames[0] == frames[1]


@BY_PROGRESS.add
def survived_before(error: Event, standing: Standing) -> bool:
    """It need not be fatal, the job had trained on after the same error before, and it explains no later death."""
    file = standing.file
    if error.fatal or error.role is not Role.CAUSE or not file.steps:
        return False
    earlier = (each for each in reversed(file.errors) if each.line < file.steps[-1].line < error.line)
    if (
        not any(_is_same(error, each) for each in earlier)
        or file.repeats.share_after(error, file.steps[-1].line) > _FLOOD
    ):
        return False
    later = [each for each in file.errors if each.line > error.line and not _is_same(error, each)]
    return not later or any(each.role in (Role.CAUSE, Role.STOP, Role.VERDICT) for each in later)


def _died_at_its_start(error: Event) -> bool:
    """Whether its script can have done no work: an import failed, or it is one that was typed in the job's script."""
    if not (error.traceback and error.uncaught and error.is_exception) or error.said.speaker:
        return False
    first = (error.traceback.frames or [""])[0]
    return first.startswith(('File "<string>"', 'File "<stdin>"')) or (
        error.kind[1] in IMPORT_ERRORS
        and all(frame.endswith("<module>") for frame in error.traceback.frames[:2])
    )


@BY_PROGRESS.add
def helper_died_first(error: Event, standing: Standing) -> object:
    """A script died as it started, before any step, and another program then did its work."""
    file, case = standing.file, standing.case
    if not _died_at_its_start(error) or any(step.line < error.line for step in file.steps):
        return False
    if any(
        each.line > error.line and (each.role is Role.EXIT or _is_same(error, each)) for each in file.errors
    ):
        return False
    ending = case.ending(file.file)
    if (proof := case.proof(ending)) and any(Role.SUMMARY in ending.roles(said) for said in ending.words):
        return proof.said.line > error.line and file.worked_past(error, file.lines.stop, BUSY_TO_THE_END)
    return case.works_elsewhere(error)


def _repeats(error: Event, death: Event) -> bool:
    """Whether it is the exception that the job died of. What lies between the two may then be other ranks' frames."""
    return error.is_exception and error.kind == death.kind and error.gist == death.gist


def _is_habit(error: Event, standing: Standing) -> bool:
    return bool(error.traceback) and not error.fatal and error.line > standing.catching_from


@BEFORE_A_DEATH.add
def caught_like_others(error: Event, standing: Standing) -> bool:
    """It is a traceback that the program logged, and the program had carried on after three others like it."""
    return _is_habit(error, standing)


@BEFORE_A_DEATH.add
def logged_before_another_exception(error: Event, standing: Standing) -> object:
    """It is a logged traceback, and its process did a little work before it died of another exception."""
    death = standing.death
    own = death.uncaught and death.role is Role.CAUSE and death.said.speaker == error.said.speaker
    logged = error.traceback and not error.fatal and not _repeats(error, death)
    return own and logged and standing.file.worked_past(error, death.start, BUSY_TO_THE_END)


@BEFORE_A_DEATH.add
def caught_before_a_kill(error: Event, standing: Standing) -> object:
    """Its traceback starts inside a function, so that function caught it, and the job later died of a signal."""
    frames = error.traceback.frames if error.traceback and error.is_exception and not error.fatal else []
    return (
        frames
        and standing.death.role is Role.CRASH
        and standing.death.signature.cause in ("signal", "segfault")
    )


@BEFORE_A_DEATH.add
def complaint_of_a_library(error: Event, standing: Standing) -> bool:
    """It only mentions an exception, with no traceback, and the job died of a different one."""
    death = standing.death
    if not error.is_exception or error.traceback or not death.uncaught or death.role is not Role.CAUSE:
        return False
    headed = any(each.signature is TRACEBACK and each.line < error.line for each in standing.file.faults)
    return error.kind != death.kind and not headed and not error.said.message.startswith(UNCOMPILED)


@BEFORE_A_DEATH.add
def worked_until_the_death(error: Event, standing: Standing) -> bool:
    """Its process did ordinary work between it and the death."""
    death = standing.death
    if _repeats(error, death):
        return standing.file.worked_past(error, death.start, BUSIER)
    if error.is_exception and (death.sufficient or not error.fatal):
        return standing.file.worked_past(error, death.start, BUSY)
    return not error.fatal and standing.file.worked_past(error, death.start, BUSIER)


@WITHOUT_A_DEATH.add
def long_quiet(error: Event, standing: Standing) -> bool:
    """Hundreds of lines with no error followed it."""
    return error.line <= standing.quiet_from


@WITHOUT_A_DEATH.add
def finish_followed(error: Event, standing: Standing) -> object:
    """A finish followed it. Since a script may print that after any exit, an error needs steps or work beside it."""
    if not (finish := _finish_after(error, standing.file)):
        return False
    last = [step for step in standing.file.steps if step.line < error.line][-1:]
    trained = error.is_exception and any(not (error.traceback and step.short) for step in last)
    return (
        trained
        or error.role is not Role.CAUSE
        or standing.file.worked_past(error, finish.line, BUSY_TO_THE_END)
    )


@WITHOUT_A_DEATH.add
def caught_like_others_to_the_end(error: Event, standing: Standing) -> bool:
    """It is a logged traceback, the program had carried on after three like it, and a little work followed."""
    file = standing.file
    return (
        not _finish_after(error, file)
        and _is_habit(error, standing)
        and file.worked_past(error, file.lines.stop, BUSY_TO_THE_END)
    )


@WITHOUT_A_DEATH.add
def caught_by_a_library(error: Event, standing: Standing) -> object:
    """A library printed the traceback as it was imported, and its process went on."""
    file = standing.file
    return error.traceback and error.traceback.is_of_an_import and file.worked_past(error, file.lines.stop, 2)


@WITHOUT_A_DEATH.add
def results_followed(error: Event, standing: Standing) -> object:
    """Its process worked on, and the file ends in results."""
    file, enough = standing.file, BUSY_TO_THE_END if error.is_exception else BUSY
    proof = not _finish_after(error, file) and standing.case.proof(standing.case.ending(file.file))
    return proof and proof.said.line > error.line and file.worked_past(error, proof.said.line + 1, enough)


@WITHOUT_A_DEATH.add
def work_followed(error: Event, standing: Standing) -> bool:
    """Its process did much ordinary work after it, or some if it only names an exception."""
    file, enough = standing.file, BUSY if error.is_exception and not error.traceback else BUSIER
    return (
        not _finish_after(error, file)
        and error.role is Role.CAUSE
        and file.worked_past(error, file.lines.stop, enough)
    )


def is_tidying(error: Event, case: Case) -> bool:
    if not (case.finish or case.success) or not case.classifier.has(Role.TIDYING, error.said):
        return False
    if case.success or not case.finish or case.finish.file.id != error.file.id:
        return True
    return case.ending(error.file).rests_before(error.line, case.finish.line)


@AT_THE_END.add
def tidying_up(error: Event, standing: Standing) -> bool:
    """It comes from a finished job stopping its background processes."""
    return is_tidying(error, standing.case)


@AFTER_THE_FINISH.add
def ranks_parted(error: Event, standing: Standing) -> bool:
    """Its file's errors all came after the finish, and none is a kill, a timeout, an exit status or a last error."""
    return standing.finish_stands


@BY_OTHER_FILES.add
def ended_in_another_file(error: Event, standing: Standing) -> bool:
    """No process died, and the job was stopped, finished, or gave its results in another file."""
    return not standing.died and standing.ended_elsewhere


def was_handled(event: Event, case: Case) -> bool:
    time = None if event.fatal else case.time(event)
    return bool(time and case.last_step_time and case.last_step_time - time > SOON)


@BY_OTHER_FILES.add
def steps_in_another_file(error: Event, standing: Standing) -> bool:
    """By the stamps, another file has steps over a minute after it."""
    return was_handled(error, standing.case)


class Survival(NamedTuple):
    """What the stages leave of one file's errors."""

    file: FileEvents
    without_progress: list[Event]  # after those that go by later steps and work alone
    without_explanation: list[Event]  # after all but those that go by the finish or by other files
    standing: list[Event]  # after all


def judge_survival(case: Case) -> list[Survival]:
    """For each file that has events."""
    first = [
        BEFORE_A_DEATH.after(BY_PROGRESS.after(Standing(case, file, file.errors)))
        for file in case.files.values()
    ]
    errors = (error for standing in first for error in standing.errors)
    died = any(
        error.fatal and error.role is not Role.STOP and not is_tidying(error, case) for error in errors
    )
    second = [
        AT_THE_END.after(WITHOUT_A_DEATH.after(Standing(case, each.file, each.errors, died)))
        for each in first
    ]
    last = [BY_OTHER_FILES.after(AFTER_THE_FINISH.after(standing)) for standing in second]
    return [
        Survival(a.file, a.errors, b.errors, c.errors) for a, b, c in zip(first, second, last, strict=True)
    ]
