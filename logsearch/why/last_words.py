"""The rules by which a file's last words show that its work was done, where no known message says so."""

from collections.abc import Callable
from typing import NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.ending import Ending
from logsearch.runs.events.plan import Reach
from logsearch.runs.statements import Statement
from logsearch.why.rules import Rules

RULES: Rules[Callable[[Ending], Statement | None]] = Rules()
"""Each gives the statement that shows it."""

_LAST_FEW = 3  # words


class Proof(NamedTuple):
    said: Statement
    rule: str


@RULES.add
def closing_sentence(ending: Ending) -> Statement | None:
    """It ends in a closing sentence, of a kind that is not printed after every epoch."""
    return next(filter(ending.is_final, ending.settled_as(Role.CLOSING)[:1]), None)


@RULES.add
def final_results(ending: Ending) -> Statement | None:
    """It ends in results or a save, of a kind that is not printed after every epoch."""
    return next(filter(ending.is_final, ending.settled_as(Role.SUMMARY)), None)


@RULES.add
def last_planned_step(ending: Ending) -> Statement | None:
    """It reached the last step or epoch that was planned, and began no other work."""
    return (
        ending.words[0]
        if ending.plan.reach is Reach.FULL and not ending.goes_on_after(ending.plan.line)
        else None
    )


@RULES.add
def last_planned_epoch(ending: Ending) -> Statement | None:
    """The last epoch that was planned began, and results, an evaluation or a sign-off followed."""
    evaluated = ending.settled and any(step.aside or step.number is None for step in ending.steps[-1:])
    followed = evaluated or ending.settled_as(Role.SUMMARY) or ending.settled_as(Role.SIGNOFF, _LAST_FEW)
    return ending.words[0] if ending.plan.reach is Reach.LAST_EPOCH and followed else None


@RULES.add
def measure_after_the_steps(ending: Ending) -> Statement | None:
    """After its last step it gives a value that it never gave before."""
    measured = next(filter(ending.is_new_measure, ending.settled[:_LAST_FEW]), None) if ending.steps else None
    return measured if measured and measured.line > ending.steps[-1].line else None


@RULES.add
def sign_off_after_work(ending: Ending) -> Statement | None:
    """A script signs off after results or other work, and not straight after a step of training."""
    signoff = next(iter(ending.settled_as(Role.SIGNOFF, _LAST_FEW)), None)
    return signoff if signoff and (ending.settled_as(Role.SUMMARY) or ending.worked_until(signoff)) else None


def proof_in(ending: Ending) -> Proof | None:
    """None of the rules counts if the last words hold a complaint, or a counter is short of its total."""
    if not ending.words or ending.troubled() or ending.plan.reach is Reach.SHORT:
        return None
    return next((Proof(said, rule.name) for rule in RULES if (said := rule.test(ending))), None)
