"""A query: which stretches can match it, what the kernels are to look for, and what is left for Python to decide."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import islice
from typing import Literal

from logsearch.errors import LogsearchError
from logsearch.search import plan
from logsearch.search.matchers import Matcher, Terms
from logsearch.search.program import Condition, Program, compile_program, names_digits
from logsearch.store.needs import Need, for_segment
from logsearch.words import WRAPPED

Mode = Literal["terms", "fixed", "regex", "operators"]
IS_WRAPPED = Need("word", WRAPPED)
_FEW = 8  # alternatives, which cost less to try on every stretch than to look up one by one


def _matcher(query: str, mode: Mode, match_case: bool) -> Matcher:
    if mode == "regex":
        from logsearch.search.regex import Regex

        return Regex(query, not match_case)
    if mode == "operators":
        from logsearch.search.operators import parse_query

        return parse_query(query, not match_case)
    if mode == "fixed" and ("\n" in query or "\r" in query):
        raise LogsearchError("a record never holds a line end; give each line with its own -e")
    return Terms(query, not match_case, mode == "fixed")


def _decisive(wanted: Sequence[Matcher], unwanted: Sequence[Matcher]) -> Need | None:
    if any(matcher.decisive is None for matcher in (*wanted, *unwanted)):
        return None
    yes, no = (tuple(matcher.decisive for matcher in each if matcher.decisive) for each in (wanted, unwanted))
    return for_segment(Need("all", parts=(Need("any", parts=yes), *[Need("not", parts=no)] * bool(no))), True)


class Query:
    """Records that match any of `any_of` (every record, if it is empty) and none of `none_of`.

    If `spoken`, a wrapped record also matches if one of its statements does. Reports ask that way.
    """

    def __init__(
        self,
        any_of: Sequence[str],
        none_of: Sequence[str] = (),
        mode: Mode = "terms",
        match_case: bool = False,
    ) -> None:
        self.spoken, self.is_empty = False, not any_of and not none_of
        self._wanted = [_matcher(query, mode, match_case) for query in any_of] or [Terms("", True, False)]
        self._unwanted = [_matcher(query, mode, match_case) for query in none_of]
        self._required: Condition = []
        self.points: Sequence[tuple[bytes, int]] = ()
        needs = [matcher.need for matcher in self._wanted]
        self.alternatives = list(map(plan.without_walks, needs)) if needs[_FEW:] else []
        """What each of `any_of` needs, if they are many."""
        self.need = plan.any_of(self.alternatives or needs)
        matchers = *self._wanted, *self._unwanted
        self.exact = all(matcher.exact for matcher in matchers)
        """Whether the kernels decide alone."""
        self.blind = all(matcher.blind for matcher in matchers)
        """Whether all the records of a template match alike."""
        self.decisive = _decisive(self._wanted, self._unwanted)
        """The need that just the matching records' word sets satisfy, if there is one."""

    def _changed(self) -> "Query":
        changed = copy(self)
        vars(changed).pop("programs", None)
        changed.decisive = None
        return changed

    def among(self, alternatives: Sequence[int]) -> "Query":
        """For text in which only these can match."""
        fewer = self._changed()
        fewer._wanted = [self._wanted[number] for number in alternatives]
        return fewer

    def as_spoken(self) -> "Query":
        """For rules, which check what they are given: any digit then stands for every other."""
        spoken = self._changed()
        spoken.blind |= self.exact
        spoken.spoken, spoken.need = True, plan.any_of([self.need, IS_WRAPPED])
        return spoken

    def requiring(self, condition: Condition, need: Need, points: Sequence[tuple[bytes, int]]) -> "Query":
        """Only for records that also meet this condition, which names no digit, and that have each of these
        points: words of its key, and the way to screen for it."""
        assert not names_digits(condition)
        narrowed = self._changed()
        narrowed._required, narrowed.need = condition, plan.all_of([self.need, need])
        narrowed.points = points
        return narrowed

    @cached_property
    def programs(self) -> tuple[Program, Program]:
        """For first records, and for records."""
        wanted = [matcher.formula for matcher in self._wanted]
        unwanted = [matcher.formula for matcher in self._unwanted]
        loose = compile_program(wanted, unwanted, self._required, any_digit=True)
        return loose, loose if self.blind else compile_program(wanted, unwanted, self._required)

    def keep(self, records: list[bytes]) -> list[int]:
        """The indices of those that match, among records that the kernels have let through."""
        every = list(range(len(records)))
        kept = sorted({n for matcher in self._wanted for n in matcher.keep(records, every)})
        for matcher in self._unwanted:
            dropped = set(matcher.keep(records, kept))
            kept = [n for n in kept if n not in dropped]
        return kept

    def keep_templates(self, firsts: list[bytes]) -> list[int]:
        """Likewise for first records: those whose templates may have a match."""
        if self.blind:
            return self.keep(firsts)
        return sorted({n for matcher in self._wanted for n in matcher.keep_templates(firsts)})

    def spans(self, record: bytes) -> list[tuple[int, int]]:
        """What to highlight in a record: the first few matches of each query, in order."""
        return sorted(span for matcher in self._wanted for span in islice(matcher.spans(record), 200))

    def parts(self, record: bytes) -> Iterator[tuple[int, int]]:
        """Every match that is not empty. Of two that overlap, the earlier counts, and then the longer."""
        spans, done = (span for matcher in self._wanted for span in matcher.spans(record)), 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if done <= start < end:
                yield start, (done := end)
