"""Shortens long names where they are alike, so that what tells them apart stays visible."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_WORD = re.compile(r"(?s)(?:\de-\d|\d\.\d|[^/_\-. ])+[/_\-. ]*|[/_\-. ]+")  # `1e-4` and `0.9` stay whole
_ROUNDS = 3
_STUB = 6  # characters, the fewest that are worth keeping of a word


def _cut(words: list[str], shared: Counter[str], names: int, width: int) -> str:
    """Leaves out the words that most names have. The one before a rarer word goes late, since it says what that is."""
    counts = [shared[word] for word in words]
    order = sorted(range(len(words)), key=lambda at: (-counts[at], -min(counts[at : at + 2]), at))
    kept = list(words)

    def text() -> str:
        return re.sub("…+", "…", "".join(kept))

    for at in order[:-1]:
        if len(text()) <= width:
            break
        last, kept[at] = at, "…"
    if len(text()) > width:
        return "…" + text().rstrip("…")[1 - width :].lstrip("…")
    room = width - len(text()) - 1
    if (
        kept != words and counts[last] < names and room >= _STUB
    ):  # the last to go told something, and its end fits
        kept[last] = "…" + words[last][-min(room, len(words[last])) :]
    return text()


def shortened(names: Iterable[str], width: int, rounds: int = _ROUNDS) -> dict[str, str]:
    """Each name within `width` characters. Those that come out the same are cut anew, among themselves."""
    words = {name: _WORD.findall(name) for name in names}
    shared = Counter(word for own in words.values() for word in set(own))
    groups = defaultdict(list)
    for name, own in words.items():
        groups[_cut(own, shared, len(words), width)].append(name)
    result: dict[str, str] = {}
    for short, alike in groups.items():
        again = rounds and 1 < len(alike) < len(words)
        result |= shortened(alike, width, rounds - 1) if again else dict.fromkeys(alike, short)
    return result
