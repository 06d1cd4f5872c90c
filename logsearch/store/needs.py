"""What a query asks of the word index."""

from functools import lru_cache
from typing import Literal, NamedTuple


class Need(NamedTuple):
    """What a record's words must satisfy.

    - "word", "regex": it has this word, or one that matches.
    - "number": it has this number, which only its stretch's filter knows.
    - "walk": a regex that has to be tried on every word. Its first part is a cheap need that implies it. A second
      takes its place in a segment with word sets.
    - "escaped": a regex for a word that follows a JSON escape. Only segments without word sets lack that word itself.
    - "all", "any", "not": of its parts. Only word sets can tell that a record lacks a word.
    """

    kind: Literal["word", "number", "regex", "walk", "escaped", "all", "any", "not"]
    text: str = ""
    parts: tuple["Need", ...] = ()


ANYTHING = Need("all")


@lru_cache(maxsize=4096)
def for_segment(need: Need, has_sets: bool) -> Need:
    """The need with nothing "escaped", as a segment with word sets or one without is to be asked."""
    if need.kind == "escaped":
        return Need("regex", need.text)
    if need.kind == "walk":
        return need.parts[1] if has_sets and need.parts[1:] else need
    parts = [for_segment(part, has_sets) for part in need.parts if not (has_sets and part.kind == "escaped")]
    parts = [
        inner
        for part in dict.fromkeys(parts)
        for inner in (part.parts if part.kind == need.kind != "not" else [part])
    ]
    return parts[0] if len(parts) == 1 and need.kind != "not" else need._replace(parts=tuple(parts))


@lru_cache(maxsize=4096)
def is_plain(need: Need) -> bool:
    """Whether it names only whole words without digits, which word sets hold."""
    if need.kind == "word":
        return need.text.isascii() and need.text.isalpha()
    return need.kind in ("all", "any", "not") and all(map(is_plain, need.parts))
