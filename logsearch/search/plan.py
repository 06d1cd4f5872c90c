"""Turns text that a record must contain into what the word index can check, by the rules of `logsearch.words`.

A need may let through stretches that hold no match. It never rules out one that does.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from logsearch.lazy_regex import lazy_regex
from logsearch.store.needs import ANYTHING, Need, for_segment
from logsearch.words import (
    CROWDED,
    CUT_SHORT,
    ID_DIGITS,
    JSON_ESCAPE,
    LONG_WORD,
    SHORT_NUMBER,
    SHORTEST_RUN,
    UNIT_DIGITS,
    UNIT_LETTERS,
)

_WORD = re.compile(r"[a-z0-9]+")
_ADDRESS = lazy_regex(
    rf"(?<![a-z0-9])(?=((?:[0-9]{{1,{SHORT_NUMBER}}}\.){{3}}[0-9]{{1,{SHORT_NUMBER}}})(?![a-z0-9]))"
)
_QUANTITY = lazy_regex(rf"[0-9]{{{UNIT_DIGITS - 1},}}([0-9][a-z]{{1,{UNIT_LETTERS}}})")
_PART_OF_QUANTITY = lazy_regex(rf"[0-9]+[a-z]{{1,{UNIT_LETTERS}}}")
_RUN = lazy_regex(rf"(?=[a-f]*[g-z])[a-z]{{{SHORTEST_RUN},}}")
_SHORTEST_FRAGMENT = 3  # a shorter one is in every stretch, and costs a walk through the dictionary
_LONGEST_JOINED = 8  # beyond it, one automaton for two regexes has more states than tantivy allows
_LONGEST_ESCAPED = LONG_WORD - 5
_MOST_NEEDS = 32
_ONE_WAY_CASES = (
    "\u00b5\u03c2\u1e9e\u2126\u212b"  # micro, final sigma, ẞ, ohm, ångström: no letter maps to them
)


def all_of(needs: Iterable[Need]) -> Need:
    parts = [need for need in dict.fromkeys(needs) if need != ANYTHING][:_MOST_NEEDS]
    return parts[0] if len(parts) == 1 else Need("all", parts=tuple(parts))


def any_of(needs: Iterable[Need]) -> Need:
    parts = tuple(dict.fromkeys(needs))
    if not parts or ANYTHING in parts:
        return ANYTHING
    return parts[0] if len(parts) == 1 else Need("any", parts=parts)


@lru_cache(4096)
def without_walks(need: Need) -> Need:
    """A weaker need. Several walks through the dictionary cost more than one search of the text."""
    if need.kind in ("all", "any"):
        return (all_of if need.kind == "all" else any_of)(map(without_walks, need.parts))
    return ANYTHING if need.kind == "walk" else need


def cases_of(character: str) -> list[str]:
    """The characters that match this one when case is ignored. ASCII and other text never match each other."""
    cases = {character, character.lower(), character.upper(), character.title(), character.upper().lower()}
    cases |= {case for case in _ONE_WAY_CASES if case.upper().lower() in cases or case.lower() in cases}
    return sorted(case for case in cases if len(case) == 1 and case.isascii() == character.isascii())


def _by_runs(fragment: str, open_end: bool) -> Iterator[Need]:
    """The same for the end or the middle of a word, without a look at every id, if it has a run that is indexed."""
    if run := max(_RUN.findall(fragment), key=len, default=""):
        more = open_end or run != fragment or len(run) > 24
        plain = f"|[a-z]*{run[:24]}{'[a-z]*' * more}" * (run == fragment)
        yield Need("regex", f"{CUT_SHORT}|[A-Z]*{run[:24].upper()}{'[A-Z]*' * more}{plain}")


def _word(word: str, open_start: bool, open_end: bool) -> Need:
    if word.isdigit():
        if open_start or open_end or len(word) <= SHORT_NUMBER:
            return ANYTHING
        if len(word) not in ID_DIGITS:
            return Need("number", word)
        return any_of([Need("word", word), all_of([Need("word", CROWDED), Need("number", word)])])
    if open_start or open_end:
        if _PART_OF_QUANTITY.fullmatch(word):
            return ANYTHING
    elif quantity := _QUANTITY.fullmatch(word):
        return Need("word", quantity[1])
    word = word[:LONG_WORD]
    if not open_start and (not open_end or len(word) == LONG_WORD):
        return Need("word", word)
    if len(word) < _SHORTEST_FRAGMENT:
        return ANYTHING
    if not open_start:
        return Need("regex", f"{word}[a-z0-9]*")
    # A word that was cut short may hold the fragment in the part that is missing.
    inside = f"[a-z0-9]*{word[:24]}" + ("[a-z0-9]*" if open_end or len(word) > 24 else "")
    cut, parts = f"[a-z0-9]{{{LONG_WORD}}}", (Need("word", word), *_by_runs(word, open_end))
    if len(word) <= _LONGEST_JOINED:
        return Need("walk", f"{inside}|{cut}", parts)
    return any_of([Need("walk", inside, parts), Need("walk", cut, parts)])


def _or_escaped(need: Need, word: str) -> Need:
    """The need of a word that may follow a JSON escape, with which older segments have run it together."""
    start = f"({JSON_ESCAPE}){word[:_LONGEST_ESCAPED]}"
    return any_of(
        [need, Need("escaped", start + "[a-z0-9]*" * (need.kind == "regex" or len(word) > _LONGEST_ESCAPED))]
    )


def _needs(text: str, open_start: bool, open_end: bool) -> Iterator[Need]:
    folded = text.encode("ascii", "replace").decode().lower()
    for address in _ADDRESS.finditer(folded) if "." in folded else ():
        if not (open_start and address.start() == 0) and not (open_end and address.end(1) == len(folded)):
            need = Need("word", address[1])
            yield need if address.start() else _or_escaped(need, address[1].partition(".")[0])
    for word in _WORD.finditer(folded):
        need = _word(word[0], open_start and word.start() == 0, open_end and word.end() == len(folded))
        yield need if open_start or word.start() else _or_escaped(need, word[0])
    for character in "" if text.isascii() else text:
        if not character.isascii() and character != "\ufffd" and not "\ud800" <= character <= "\udfff":
            yield any_of(Need("word", case) for case in cases_of(character))


def _selective_first(need: Need) -> tuple[bool, int]:
    own = for_segment(need, True)
    return own.kind != "word", -len(own.text)


def containing(text: str, open_start: bool, open_end: bool) -> Need:
    """An end is open if the text may lie inside a longer word there."""
    needs = list(_needs(text, open_start, open_end))
    return all_of(sorted(needs, key=_selective_first) if needs[1:] else needs)
