"""The third list of rules: did an attempt with no cause finish? The first rule that holds decides."""

from collections.abc import Callable
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.activity import BUSY_TO_THE_END
from logsearch.runs.events.event import Event
from logsearch.runs.statements import Statement
from logsearch.why.case import Case
from logsearch.why.rules import Default, Rules
from logsearch.why.survived import Survival

DOUBTS: Rules[Callable[[Case, list[Survival]], object]] = Rules()
"""If one holds, the outcome is unknown."""

RESULT = Default("benchmark-result", "A benchmark reports its result, which stands whatever follows.")
KNOWN_FINISH = Default("known-finish", "A known message says that the work is done.")
REPORTED_SUCCESS = Default("reported-success", "A launcher or the scheduler reports success.")
NO_EVIDENCE = Default("no-evidence", "Nothing shows how it ended. It may still be running.")


class Finish(NamedTuple):
    said: Statement | None  # what shows that it finished; None if that is unknown
    rule: str


def _told(case: Case) -> Event | None:
    return case.finish or case.success


@DOUBTS.add
def untidy_shutdown(case: Case, survivals: list[Survival]) -> bool:
    """A server's orderly shutdown holds a kill, or the program's own exception."""
    late = (
        each.file.joiner.joined([event for event in each.file.faults if event.line in each.file.shutdown])
        for each in survivals
    )
    return any(
        event.role is Role.CRASH or (event.uncaught and event.is_exception) for own in late for event in own
    )


@DOUBTS.add
def finish_straight_after_a_traceback(case: Case, survivals: list[Survival]) -> bool:
    """A finish follows a traceback with no work in between, as a script may print it after any exit."""
    for file, errors, *_ in survivals:
        if file.finish and not file.shutdown:
            last = [error for error in errors if error.traceback and error.line < file.finish.line][-1:]
            if any(not file.worked_past(error, file.finish.line, BUSY_TO_THE_END) for error in last):
                return True
    return False


@DOUBTS.add
def error_beside_the_finish(case: Case, survivals: list[Survival]) -> bool:
    """A process died, or a file that finished has an error too, though that did not undo the work."""
    return any(
        error.fatal or (each.file.finish and error.role is Role.CAUSE)
        for each in survivals
        for error in each.without_explanation
    )


@DOUBTS.add
def broke_off_in_later_work(case: Case, survivals: list[Survival]) -> bool:
    """After the finish the file breaks off among steps, or in other work whose end it does not show."""
    if not (told := _told(case)) or case.classifier.has(Role.ACCOUNTING, told.said):
        return False
    ending = case.ending(told.file)
    return ending.under_way(told.line) or (ending.began_other_work(told.line) and not case.proof(ending))


@DOUBTS.add
def complaint_at_the_end(case: Case, survivals: list[Survival]) -> object:
    """The file that tells of the finish ends in a complaint."""
    return (told := _told(case)) and case.ending(told.file).troubled(told.line if case.finish else 0)


@DOUBTS.add
def another_file_breaks_off(case: Case, survivals: list[Survival]) -> bool:
    """One file's last words look finished, but another ends in a complaint or among steps."""
    others = [] if _told(case) else [ending for ending in case.endings if not case.proof(ending)]
    return len(others) < len(case.endings) and any(each.troubled() or each.under_way(0) for each in others)


def judge_finish(case: Case, survivals: list[Survival]) -> Finish:
    if doubt := next((rule for rule in DOUBTS if rule.test(case, survivals)), None):
        return Finish(None, doubt.name)
    if told := _told(case):
        return Finish(told.said, (KNOWN_FINISH if case.finish else REPORTED_SUCCESS).name)
    return Finish(*next(filter(None, map(case.proof, case.endings)), (None, NO_EVIDENCE.name)))
