"""The second list of rules: of the errors that the job did not survive, which came first?

Within a file, order is the order of lines, and the first error is the cause unless a rule finds a better one. Between
files there are only stamps, which tracebacks lack, so there a cause goes before a symptom unless times say otherwise.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.activity import BUSY, BUSY_TO_THE_END, QUIET
from logsearch.runs.events.classify import EXCEPTION, Signature
from logsearch.runs.events.divergence import lasting_nan, lasting_nan_in_table
from logsearch.runs.events.event import Event
from logsearch.runs.events.progress import ENOUGH, LATE
from logsearch.runs.events.tracebacks import UNCOMPILED, Fate
from logsearch.runs.tools import torchrun
from logsearch.why.case import Case
from logsearch.why.culprit import NOTICE_LINES
from logsearch.why.rules import Default, Rules
from logsearch.why.survived import SOON, Survival, was_handled

_CAUSES = (Role.CAUSE, Role.CRASH, Role.VERDICT, Role.DIVERGED)
_SYMPTOMS = (Role.LINK, Role.TIMEOUT, Role.STOP, Role.ECHO, Role.EXIT)  # the most telling first
_LOOK_BACK = 200  # lines in which to look for the last stamp before an error
_SENT = re.compile(
    r"(?i)kill|terminated\s|SIG(?:TERM|USR|XCPU)|user defined|time limit|(?:-|signal:? )(?:9|15)\b"
)
_KILLED = re.compile(r"SIGKILL|(?:status|code)\W{1,3}(?:137|-9)\b")
_TERM = re.compile(r"Terminated|SIGTERM")
_GRACE = timedelta(minutes=20)  # what seems to come later than this after a stop has a clock in another zone

FIRST_ERROR = Default("first-error", "It is the first error of its file that the job did not survive.")

EXPLANATIONS: Rules[Callable[[Event, Event, Case], object]] = Rules()
"""Each says whether a later error of a file is a better answer than the best so far."""

IN_A_FILE: Rules[Callable[[Event | None, Survival, Case], Event | None]] = Rules()
"""Each may give an earlier event of the file in place of the best so far."""

ACROSS_FILES: Rules[Callable[[list[Event], list[Survival], Case], list[Event]]] = Rules()
"""Each gives what is left of the files' answers, or an event in their place."""

WITHOUT_AN_ERROR: Rules[Callable[[Case], Event | None]] = Rules()
"""For an attempt in which no file has an answer."""


class Cause(NamedTuple):
    event: Event
    rule: str


def _gives_a_reason(stop: Event) -> bool:
    return stop.role is Role.STOP and not stop.vague and stop.signature.cause != "interrupt"


@EXPLANATIONS.add
def finding_of_the_system(later: Event, first: Event, case: Case) -> bool:
    """The system's finding, such as the OOM killer's, explains an earlier symptom, signal or killed child."""
    return later.role is Role.VERDICT and (
        first.role not in _CAUSES
        or first.vague
        or bool(first.is_exception and _KILLED.search(first.said.text))
    )


@EXPLANATIONS.add
def scheduler_sent_the_signal(later: Event, first: Event, case: Case) -> object:
    """The scheduler says why it sent the signal that a process reported."""
    if first.role is Role.STOP:
        return _gives_a_reason(later) and (
            first.vague or (first.signature.cause == "cancelled" and later.sufficient)
        )
    if first.role in (Role.EXIT, Role.ECHO) and _gives_a_reason(later) and _TERM.search(first.said.text):
        return True
    return later.role is Role.STOP and later.sufficient and first.vague and _SENT.search(first.said.text)


@EXPLANATIONS.add
def cause_of_a_lost_connection(later: Event, first: Event, case: Case) -> bool:
    """An error explains a lost connection or an echo above it, and a fatal loss of a connection explains an echo."""
    firmer = first.role is Role.ECHO and later.role is Role.LINK and later.fatal and not first.fatal
    return firmer or (first.role in (Role.LINK, Role.ECHO) and later.role in _CAUSES)


@EXPLANATIONS.add
def gave_up_waiting(later: Event, first: Event, case: Case) -> object:
    """A rank that raises a timeout closes its connections, which the others may report before it has printed that."""
    return (
        first.role is Role.ECHO
        and first.traceback
        and later.role is Role.TIMEOUT
        and later.traceback
        and later.line - first.line < _LOOK_BACK
    )


@EXPLANATIONS.add
def cause_of_an_exit(later: Event, first: Event, case: Case) -> object:
    """An error explains the report of an exit above it."""
    wrapped = first.traceback and later.traceback and later.role is not Role.EXIT
    return first.role is Role.EXIT and (later.role is Role.CAUSE or wrapped)


@EXPLANATIONS.add
def signal_of_an_exit(later: Event, first: Event, case: Case) -> bool:
    """A launcher's notice of an exit goes on to name the signal that caused it."""
    is_notice = first.role is Role.EXIT and not first.traceback
    return is_notice and later.role is Role.CRASH and later.line - first.line <= NOTICE_LINES


def _passed(event: Event, survival: Survival) -> int:
    """The line of the last step or error before an event that the job went on past."""
    standing, file = {each.line for each in survival.without_progress}, survival.file
    lines = chain(
        (each.line for each in file.errors if each.line not in standing), (step.line for step in file.steps)
    )
    return max((line for line in lines if line < event.line), default=0)


def _earlier(event: Event | None, first: Event | None) -> Event | None:
    return event if event and (not first or event.line < first.line) else None


@IN_A_FILE.add
def thread_died_first(first: Event | None, survival: Survival, case: Case) -> Event | None:
    """A thread's exception came just before the program's own, as when a loader of data dies."""
    threads = (clue for clue in survival.file.clues if clue.traceback)
    near = (
        each
        for each in threads
        if first and first.is_exception and 0 < first.start - each.line <= BUSY_TO_THE_END
    )
    return next((replace(each, signature=EXCEPTION) for each in near), None)


@IN_A_FILE.add
def first_of_tangled_tracebacks(first: Event | None, survival: Survival, case: Case) -> Event | None:
    """Ranks with no label wrote their tracebacks into each other, and this line is the first to name the exception."""
    if not first or not first.is_exception:
        return None
    return _earlier(
        survival.file.joiner.first_mention(first, _passed(first, survival), survival.file.faults), first
    )


@IN_A_FILE.add
def others_outlived_it(first: Event | None, survival: Survival, case: Case) -> Event | None:
    """Only a symptom remains, and before it an error ended one process while the others took a few more steps."""
    for error in survival.file.errors if first and first.role not in (*_CAUSES, Role.STOP) else ():
        if error.role in (Role.CAUSE, Role.CRASH) and (error.traceback or error.fatal):
            steps, most = survival.file.steps_after(error), ENOUGH if error.uncaught else LATE
            if steps and (steps <= most or (error.traceback and error.traceback.fate is Fate.FATAL)):
                return error
    return None


@IN_A_FILE.add
def loss_stayed_nan(first: Event | None, survival: Survival, case: Case) -> Event | None:
    """Before any other cause the loss turned to NaN, in a message or in a table's column, and it never recovered."""
    return _earlier(lasting_nan(survival.file) or lasting_nan_in_table(case.data, survival.file), first)


@IN_A_FILE.add
def never_compiled(first: Event | None, survival: Survival, case: Case) -> Event | None:
    """A program had a syntax error, so what follows comes from another, and nothing finished."""
    bare = (error for error in survival.file.errors if not error.traceback and not case.finish)
    return _earlier(next((error for error in bare if error.said.message.startswith(UNCOMPILED)), None), first)


def _is_fallout(event: Event, stop: Event, case: Case) -> bool:
    stopped, before = case.time(stop), case.last_stamp(event.file, event.line - _LOOK_BACK, event.line)
    if event.role in (Role.VERDICT, Role.DIVERGED) or not stopped or not before:
        return event.vague and not stop.vague
    # An error may bring on a signal or a cancellation within a second, but never a time limit.
    return (stopped - SOON if stop.sufficient else stopped) < before < stopped + _GRACE


@ACROSS_FILES.add
def fallout_of_a_stop(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """Of several stops the most specific counts, and errors that other files print just after it are its fallout."""
    stops = [event for event in events if event.role is Role.STOP]
    if not (stop := min(stops, key=lambda event: (not event.sufficient, event.vague), default=None)):
        return events
    return [
        event
        for event in events
        if event is stop or not (event.role is Role.STOP or _is_fallout(event, stop, case))
    ]


@ACROSS_FILES.add
def cause_before_symptom(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """An error goes before another file's lost connection, timeout, stop, echo or exit, and those go in that order."""
    orders = [0 if event.role in _CAUSES else 1 + _SYMPTOMS.index(event.role) for event in events]
    best = min(orders, default=0)
    return [event for event, order in zip(events, orders, strict=True) if order == best]


@ACROSS_FILES.add
def earliest_death(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """Of the files' errors of one sort, a fatal one that is more than a signal goes first, and then the earliest."""
    if len(events) < 2:
        return events
    return [min(events, key=lambda event: (event.vague, not event.fatal, case.time(event) or datetime.min))]


@ACROSS_FILES.add
def echo_after_results(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """An echo is no cause if its file had printed results and no other error remains: the ranks only shut down."""
    if not events or events[0].role is not Role.ECHO or case.finish:
        return events
    told = any(error.role is not Role.ECHO for each in survivals for error in each.without_explanation)
    return events if told or not case.proof(case.ending_above(events[0])) else []


def _is_symptom(events: list[Event]) -> bool:
    return bool(events) and events[0].role not in (*_CAUSES, Role.STOP, Role.CLUE)


def _clue_in(survival: Survival, symptom: Event) -> Event | None:
    file = survival.file
    own = next((error.start for error in survival.without_progress), file.lines.stop)
    until = symptom.start if symptom.file.id == file.file.id else own
    for clue in file.clues:
        if 0 < until - clue.line < QUIET:
            later = [step for step in file.steps if step.line > clue.line]
            trained = len(later) > LATE or any(step.has_loss or step.named for step in later)
            if not trained and not file.worked_past(clue, until, BUSY):
                return clue
    return None


@ACROSS_FILES.add
def warning_before_the_symptom(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """A warning or a thread's death led to the symptom, with no work in between."""
    if _is_symptom(events):
        for survival in sorted(survivals, key=lambda each: each.file.file.id != events[0].file.id):
            if (clue := _clue_in(survival, events[0])) and (
                clue.file.id == events[0].file.id or not was_handled(clue, case)
            ):
                return [clue]
    return events


@ACROSS_FILES.add
def death_in_the_summary(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """Only a symptom remains, and torchrun's summary lists a worker killed by a signal that torchrun did not send."""
    if not _is_symptom(events) or events[0].role is Role.TIMEOUT:
        return events
    notices = (event for each in survivals for event in each.file.faults if torchrun.failed_pid(event.said))
    listed = (torchrun.listed_after(case.lines[event.file.id], event.line) for event in notices)
    if dead := [worker for workers in listed for worker in workers if worker.signal]:
        sent = {pid for _, groups in case.told(Role.KILLING) for pid in groups.values()}
        for worker in (worker for worker in dead if worker.pid not in sent):
            return [Event(worker.said, Signature(worker.signal or "", Role.CRASH, ()))]
    return events


@ACROSS_FILES.add
def last_words_before_an_exit(events: list[Event], survivals: list[Survival], case: Case) -> list[Event]:
    """The program gave an error in its own words just before the report of its exit."""
    if not events or (exit := events[0]).role is not Role.EXIT or exit.vague:
        return events
    ending = case.ending(exit.file)
    parting = ending.parting_before(exit.start)
    return [parting or (case.files[exit.file.id].is_accounting(exit) and ending.parting()) or exit]


@WITHOUT_AN_ERROR.add
def error_in_the_last_words(case: Case) -> Event | None:
    """No known error remains, but a file ends in the program's or the shell's own error, and no file ends well."""
    for ending in case.endings:
        if parting := ending.parting():
            beside = any(case.proof(each) for each in case.endings if each is not ending)
            worked = any(each.steps for each in case.endings)
            over = case.finish and (worked or case.classifier.has(Role.SHUTDOWN, case.finish.said))
            early = parting.signature.cause == "launch_error" and case.works_elsewhere(parting)
            return None if beside or over or early else parting
    return None


def _first_in_file(survival: Survival, case: Case) -> Cause | None:
    best, rule, stopped = None, FIRST_ERROR.name, False
    for error in survival.standing:
        if best is None:
            best = error
        elif not stopped or error.role in (
            Role.VERDICT,
            Role.STOP,
        ):  # all else that follows a stop is its fallout
            if explains := next((each for each in EXPLANATIONS if each.test(error, best, case)), None):
                best, rule = error, explains.name
        stopped |= error.role is Role.STOP
    if best and best.role in (*_CAUSES, Role.STOP):
        best = survival.file.joiner.first_repeat(best, _passed(best, survival))
    for each in IN_A_FILE:
        if earlier := each.test(best, survival, case):
            best, rule = earlier, each.name
    return Cause(best, rule) if best else None


def first_cause(case: Case, survivals: list[Survival]) -> Cause | None:
    """None if the attempt is not known to have failed. Its rule is the last one that put a new event forward, or else
    the one that chose between the files."""
    causes = list(filter(None, (_first_in_file(survival, case) for survival in survivals)))
    if not causes:
        return next(
            (Cause(event, rule.name) for rule in WITHOUT_AN_ERROR if (event := rule.test(case))), None
        )
    rules, events, chooser = dict(causes), [cause.event for cause in causes], FIRST_ERROR.name
    for rule in ACROSS_FILES:
        if (left := rule.test(events, survivals, case)) != events:
            events, chooser = left, rule.name
    own = rules.get(events[0], FIRST_ERROR.name) if events else None
    return Cause(events[0], chooser if own == FIRST_ERROR.name else own) if own else None
