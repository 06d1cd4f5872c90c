"""Rewrites a regex in the syntax that cuDF and RE2, which pyarrow uses, both read in the same way.

cuDF's behaviour on an invalid pattern is undefined, so the user's text never reaches it. Classes and case are
spelled out, since the two disagree on what `\\d`, `\\w` and `\\s` hold. Here they hold ASCII only.
"""

import re
import string
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from logsearch.indexer.build.extractors.cudf_limits import suits_cudf

MOST_REPEATS = 999  # cuDF's limit
LONGEST_PATTERN = 2000

_ASCII = frozenset(map(chr, range(1, 128)))
_CATEGORIES = {
    "DIGIT": string.digits,
    "SPACE": string.whitespace,
    "WORD": string.digits + string.ascii_letters + "_",
}
_RANGES = {"0-9": string.digits, "a-z": string.ascii_lowercase, "A-Z": string.ascii_uppercase}
_ANCHORS = {
    "AT_BEGINNING": "^", "AT_BEGINNING_STRING": "^", "AT_END": "$", "AT_END_STRING": "$",
    "AT_BOUNDARY": r"\b", "AT_NON_BOUNDARY": r"\B",
}  # fmt: skip
_UNSUPPORTED = {
    "ASSERT": "lookahead or lookbehind", "ASSERT_NOT": "lookahead or lookbehind", "FAILURE": "lookahead or lookbehind",
    "GROUPREF": "a backreference", "GROUPREF_EXISTS": "a conditional group",
    "ATOMIC_GROUP": "an atomic group", "POSSESSIVE_REPEAT": "a possessive repeat",
}  # fmt: skip


class Pattern(NamedTuple):
    groups: tuple[str, ...]
    for_cudf: str | None  # None if only pyarrow can run it
    for_arrow: str


def _character(character: str) -> str:
    if character == "\0" or "\ud800" <= character <= "\udfff":
        raise ValueError(f"cuDF cannot match the character {character!a}")
    return character if character.isalnum() or not character.isascii() else f"\\x{ord(character):02x}"


def _class(items: Any, caseless: bool) -> str:
    members: set[str] = set()
    others, all_others, negated = "", False, False  # of characters that are not ASCII
    for kind, value in items:
        if kind is _parser.NEGATE:
            negated = True
        elif kind is _parser.CATEGORY:
            held, opposite = set(_CATEGORIES[value.name.rpartition("_")[2]]), "_NOT_" in value.name
            members |= _ASCII - held if opposite else held
            all_others |= opposite
        else:
            low, high = value if kind is _parser.RANGE else (value, value)
            members |= {member for member in _ASCII if low <= ord(member) <= high}
            if high >= 128:
                others += f"{_character(chr(max(low, 128)))}-{_character(chr(high))}"
    if caseless:
        members |= {member.swapcase() for member in members}
    if all_others:
        members, others, negated = set(_ASCII - members), "", not negated
    # cuDF takes no escape as the end of a range, so only letters and digits form ranges.
    spans = [span for span, held in _RANGES.items() if members.issuperset(held)]
    members.difference_update(*(_RANGES[span] for span in spans))
    body = "".join([*spans, *map(_character, sorted(members)), others])
    if not body and not negated:
        raise ValueError("a character class matches nothing")
    return f"[{'^' * negated}{body}]" if body else "."


class _Writer:
    def __init__(self, names: dict[int, str], named: bool) -> None:
        self._names, self._named = names, named

    def write(self, nodes: Any, flags: int, repeated: bool = False) -> str:
        return "".join(self._node(kind.name, value, flags, repeated) for kind, value in nodes)

    def _node(self, kind: str, value: Any, flags: int, repeated: bool) -> str:
        caseless = bool(flags & re.IGNORECASE)
        match kind:
            case "LITERAL" if not (caseless and chr(value) in string.ascii_letters):
                return _character(chr(value))
            case "LITERAL" | "NOT_LITERAL":
                return _class(
                    [(_parser.NEGATE, None)] * (kind != "LITERAL") + [(_parser.LITERAL, value)], caseless
                )
            case "IN":
                return _class(value, caseless)
            case "ANY":
                return "."
            case "AT":
                return _ANCHORS[value.name]
            case "BRANCH":
                return self._branches([self.write(branch, flags, repeated) for branch in value[1]])
            case "SUBPATTERN":
                number, added, removed, nodes = value
                return self._group(number, self.write(nodes, (flags | added) & ~removed, repeated), repeated)
            case "MAX_REPEAT" | "MIN_REPEAT":
                low, high, nodes = value
                lazy = kind == "MIN_REPEAT" and low != high
                return self._repeat(low, high, nodes, flags, repeated) + "?" * lazy
        raise ValueError(f"neither cuDF nor pyarrow can run {_UNSUPPORTED.get(kind, kind)}")

    def _branches(self, branches: list[str]) -> str:
        """Python makes an empty branch of `ab|abc`. cuDF takes none, so the rest become optional."""
        if "" not in branches:
            return f"(?:{'|'.join(branches)})"
        first = branches.index("")
        before, after = "|".join(branches[:first]), "|".join(filter(None, branches[first:]))
        if after:
            return f"(?:{before}|(?:{after})??)" if before else f"(?:{after})??"
        return f"(?:{before})?" if before else ""

    def _group(self, number: int | None, body: str, repeated: bool) -> str:
        if not body:
            raise ValueError("cuDF cannot run an empty group")
        if number not in self._names:
            return f"(?:{body})"
        if repeated:
            raise ValueError(f"cuDF cannot repeat the named group {self._names[number]}")
        return f"(?P<g{number}>{body})" if self._named else f"({body})"

    def _repeat(self, low: int, high: int, nodes: Any, flags: int, repeated: bool) -> str:
        endless = high == _parser.MAXREPEAT
        if not high or max(low, 0 if endless else high) > MOST_REPEATS:
            raise ValueError(f"cuDF repeats from 1 to {MOST_REPEATS} times")
        if not nodes.getwidth()[1] or (high > 1 and not nodes.getwidth()[0]):
            raise ValueError("cuDF cannot repeat what may match no text")
        body = self.write(nodes, flags, repeated or high > 1)
        single = len(nodes) == 1 and nodes[0][0].name in ("LITERAL", "NOT_LITERAL", "IN", "ANY", "SUBPATTERN")
        counted = f"{{{low}}}" if low == high else f"{{{low},{'' if endless else high}}}"
        mark = {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(counted, counted)
        return (body if single else f"(?:{body})") + mark


def portable(source: str) -> Pattern:
    """Takes Python's syntax. Raises a ValueError that says why, if it is not one that both engines can run."""
    if len(source) > LONGEST_PATTERN:
        raise ValueError(f"it is longer than {LONGEST_PATTERN} characters")
    try:
        with warnings.catch_warnings(action="error"):  # as for [[:digit:]], which Python would misread
            nodes = _parser.parse(source)
        names = {number: name for name, number in nodes.state.groupdict.items()}
        cudf, arrow = (_Writer(names, named).write(nodes, nodes.state.flags) for named in (False, True))
        suitable = suits_cudf(nodes)
    except (re.error, Warning, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not a regular expression in Python's syntax: {error}") from None
    if not names:
        raise ValueError("it has no named group, such as (?P<loss>[0-9.]+)")
    return Pattern(tuple(names[number] for number in sorted(names)), cudf if suitable else None, arrow)
