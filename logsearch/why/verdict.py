"""Applies the three lists of rules to an attempt, and lists them for the manual."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from logsearch.formats.messages import Role
from logsearch.runs.events.event import Event
from logsearch.runs.statements import Statement
from logsearch.why import finished, first_cause, last_words, survived
from logsearch.why.case import Case
from logsearch.why.causes import BY_ACCOUNTING, BY_NODE_LOG
from logsearch.why.rules import Default, Rule


class Verdict(NamedTuple):
    """An attempt with neither a cause nor a finish has an unknown outcome."""

    rule: str
    cause: Event | None = None
    finish: Statement | None = None


def judge(case: Case) -> Verdict:
    if case.finish and case.finish.role is Role.RESULT:
        return Verdict(finished.RESULT.name, finish=case.finish.said)
    survivals = survived.judge_survival(case)
    if cause := first_cause.first_cause(case, survivals):
        return Verdict(cause.rule, cause=cause.event)
    said, rule = finished.judge_finish(case, survivals)
    return Verdict(rule, finish=said)


def _table(heading: str, groups: dict[str, Iterable[Rule[Any] | Default]]) -> Iterator[str]:
    yield f"| {heading} | Rule | It holds if |\n|---|---|---|"
    for about, rules in groups.items():
        for number, rule in enumerate(rules):
            yield f"| {'' if number else about} | `{rule.name}` | {rule.reason} |"


def rule_tables() -> list[str]:
    """The three lists in Markdown, in the order in which their rules are tried."""
    causes: dict[str, Iterable[Rule[Any] | Default]] = {
        "Each file": [first_cause.FIRST_ERROR],
        "Each later error of the file": first_cause.EXPLANATIONS,
        "The file's answer so far": first_cause.IN_A_FILE,
        "The answers of all files": first_cause.ACROSS_FILES,
        "An attempt with no answer": first_cause.WITHOUT_AN_ERROR,
    }
    finishes: dict[str, Iterable[Rule[Any] | Default]] = {
        "`ok`, even with a cause": [finished.RESULT],
        "`unknown`": finished.DOUBTS,
        "`ok`": [finished.KNOWN_FINISH, finished.REPORTED_SUCCESS],
        "`ok`, by a file's last words": last_words.RULES,
        "`unknown`, at last": [finished.NO_EVIDENCE],
        "By [other sources](cluster.md)": [BY_ACCOUNTING, BY_NODE_LOG],
    }
    survivals: dict[str, Iterable[Rule[Any] | Default]] = {stage.about: stage for stage in survived.STAGES}
    return [
        "\n".join(_table(*each))
        for each in (("Asked of", survivals), ("Asked of", causes), ("Outcome", finishes))
    ]
