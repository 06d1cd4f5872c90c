"""Finds where a program that died is run again into the same log, with no launcher to announce it."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import takewhile

from logsearch.runs.launch_markers import HEAD, Marker, Markers, Sign, has_words, shape_of
from logsearch.runs.lines import last_of_each, read_lines
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Snapshot

_NEAR = 300  # lines read on either side of a death
_FAR = 2000  # and for the next one
_OPENING = 40  # lines that tell one program's start from another's
_PROBES = 50  # deaths in a row that no launch follows, after which the rest are taken to be handled

_OVER = Sign.EXCEPTION | Sign.ENDED
_COUNT = re.compile(r"(?<![\d./-])(?<!\d:)(?<!/ )\d{1,9}(?![\w.%-]|:\d)")
_HEADER, _FRAME = "Traceback (most", '  File "'
_CHAINED = ("During handling of", "The above exception")


def _raising(said: Statement) -> bool:
    return _HEADER in said.own[:HEAD] or said.own.startswith(_FRAME)


def _counts_again(last: Statement, later: list[Statement]) -> bool:
    """Whether the steps start again, and not merely within another epoch."""
    following = next((said for said in later if shape_of(said) == shape_of(last)), None)
    if not following or last.speaker != following.speaker:
        return False
    was, now = ([*map(int, _COUNT.findall(said.body[:HEAD])[:2])] for said in (last, following))
    return now < was and all(this <= that for this, that in zip(now, was, strict=False))


class Reruns:
    def __init__(self, snapshot: Snapshot, file: File, markers: Markers) -> None:
        self._snapshot, self._file = snapshot, file
        self._markers, self._signs = markers, markers.signs
        self._read = partial(read_lines, snapshot, file)
        self._shown = partial(last_of_each, snapshot, file, markers.signs)
        self._probed = self._probes = 0

    def _aftermath(self, death: Marker) -> tuple[list[Statement], bool]:
        """What follows the death's own lines, and whether it surely ended every process of the launch."""
        later: list[Statement] = []
        ended = whole = not death.text.lstrip().startswith("File ")
        for said in self._read(death.line + 1, death.line + _NEAR):
            if later and _HEADER in said.own[:HEAD] and not later[-1].own.startswith(_CHAINED):
                break  # the next traceback has a marker of its own
            over = bool(self._signs(said) & _OVER)
            if len(later) < _OPENING and (over or _raising(said)):
                self._probed, later, ended = said.line, [], over
                whole |= said.own.endswith("KeyboardInterrupt")
            elif ended and (later or not said.own.startswith(" ")):
                later.append(said)
        return later, whole

    def _opens_again(self, lines: range, later: list[Statement], whole: bool) -> Statement | None:
        """Where the launch's first lines come again. A rank that starts late prints them too, but not it alone."""
        head = filter(has_words, self._read(lines.start, min(lines.stop - 1, lines.start + _OPENING)))
        first = list(takewhile(lambda said: not _raising(said), head))
        counts = Counter(map(shape_of, first))
        opening = [shape for shape in list(counts)[:8] if whole or counts[shape] == 1]
        crowded = 2 * len(opening) < min(len(counts), 8) or any(said.speaker for said in first)
        if not opening or (crowded and not whole):
            return None
        again = [said for said in later[:_OPENING] if shape_of(said) in opening]
        if len(opening) == 1 and again and Sign.PROGRESS in self._signs(again[0]):
            return None  # the steps may only have gone on
        return again[0] if len(set(map(shape_of, again))) >= min(2, len(opening)) else None

    def _fails_anew(self, death: Marker) -> Statement | None:
        """The start of other work that ends in another exception of the same script.

        One process has one uncaught exception. Other ranks have the same one, lose their connection, or mix their
        frames with its.
        """
        script = death.text.partition(", line ")[0]
        first: Statement | None = None
        between: list[Statement] = []
        raising = True
        for said in self._read(death.line + 1, death.line + _FAR):
            text = said.own[:HEAD]
            if said.speaker:
                break
            if not raising and text.startswith(_FRAME):
                if not (between and text.startswith(script) and text.endswith("in <module>")):
                    break
                raising = True
            elif text.startswith(" ") or not has_words(said):
                continue
            elif raising and Sign.EXCEPTION not in self._signs(said):
                break
            elif raising and first:
                same = shape_of(first) == shape_of(said) or self._markers.fallout.matching(text)
                return None if same else between[0]
            elif raising:
                first, raising = said, False
            elif not text.startswith((_HEADER, *_CHAINED)):
                between.append(said)
        return None

    def _last_progress(self, first: int, last: int) -> Statement | None:
        earlier = reversed(self._shown(first, last).items())
        return next((said() for signs, said in earlier if Sign.PROGRESS in signs), None)

    def ends_before(self, following: File, deaths: Iterable[Marker]) -> bool:
        """Whether the file that took this one's place starts with another launch, and is no mere rotation."""
        end, overwritten = self._file.lines, following.path == self._file.path
        last = self._last_progress(max(1, end - _NEAR), end)
        opening = read_lines(self._snapshot, following, 1, _NEAR)
        later = list(takewhile(lambda said: not (self._signs(said) & _OVER or _raising(said)), opening))
        if any(death.line > (last.line if last else end - _NEAR) for death in deaths):
            return overwritten or any(Sign.PROGRESS in self._signs(said) for said in later)
        return overwritten and last is not None and _counts_again(last, later)

    def after(self, death: Marker, start: int, launched: bool) -> Statement | None:
        """The next launch's first record. The dead one began at `start`, and with a launcher if `launched`."""
        if death.line < self._probed or self._probes == _PROBES:
            return None
        later, whole = self._aftermath(death)
        found = self._opens_again(range(start, death.line), later, whole) if later else None
        anew = None if found or launched or whole else self._fails_anew(death)
        if not found and (later or anew):
            last = self._last_progress(max(start, death.line - _NEAR), death.line)
            found = anew if last is None else later[0] if _counts_again(last, later) else None
        self._probes = 0 if found else self._probes + 1
        return found
