"""Finds where a program that died is run again into the same log, with no launcher to announce it."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from logsearch.runs.attempts.markers import (
    ENDED,
    EXCEPTION,
    TRAINING,
    Marker,
    Signs,
    has_words,
    shape_of,
)
from logsearch.runs.events.roles import HEAD
from logsearch.runs.events.tracebacks import Part, part_of
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import Statement

_NEAR = 300  # lines read on either side of a death
_FAR = 2000  # and for the next one
_OPENING = 40  # lines that tell one program's start from another's
_FEW = 3  # lines
_PROBES = 50  # deaths in a row that no launch follows, after which the rest are taken to be handled

_OVER = EXCEPTION | ENDED
_COUNT = re.compile(r"(?<![\d./-])(?<!\d:)(?<!/ )\d{1,9}(?![\w.%-]|:\d)")


def _raising(said: Statement) -> bool:
    return part_of(said) in (Part.HEADER, Part.FRAME)


def counts_again(last: Statement, later: list[Statement]) -> bool:
    """Whether the steps start again, and not merely within another epoch."""
    following = next((said for said in later if shape_of(said) == shape_of(last)), None)
    if not following or last.speaker != following.speaker:
        return False
    was, now = ([*map(int, _COUNT.findall(said.body[:HEAD])[:2])] for said in (last, following))
    return now < was and all(this <= that for this, that in zip(now, was, strict=False))


class Reruns:
    def __init__(self, lines: FileLines, known: Signs) -> None:
        self._lines, self._read, self._known, self._signs = lines, lines.read, known, known.of
        self._probed = self._probes = 0

    def _aftermath(self, death: Marker) -> tuple[list[Statement], bool]:
        """What follows the death's own lines, and whether it surely ended every process of the launch."""
        later: list[Statement] = []
        ended = whole = not death.text.lstrip().startswith("File ")
        for said in self._read(death.line + 1, death.line + _NEAR):
            if later and part_of(said) is Part.HEADER and part_of(later[-1]) is not Part.CHAIN:
                break  # the next traceback has a marker of its own
            over = bool(self._signs(said) & _OVER)
            if len(later) < _OPENING and (over or _raising(said)):
                self._probed, later, ended = said.line, [], over
                whole |= over and said.own.endswith("KeyboardInterrupt")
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
        if len(opening) == 1 and again and self._signs(again[0]) & TRAINING:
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
            if not raising and part_of(said) is Part.FRAME:
                if not (between and text.startswith(script) and text.endswith("in <module>")):
                    break
                raising = True
            elif text.startswith(" ") or not has_words(said):
                continue
            elif raising and not self._signs(said) & EXCEPTION:
                break
            elif raising and first:
                same = shape_of(first) == shape_of(said) or self._known.fallout.matching(text)
                return None if same else between[0]
            elif raising:
                first, raising = said, False
            elif part_of(said) not in (Part.HEADER, Part.CHAIN):
                between.append(said)
        return None

    def _last_and_next(self, following: FileLines) -> tuple[Statement | None, list[Statement]]:
        """This file's last step, and what the next file says before any error."""
        end, opening = self._lines.file.lines, following.read(1, _NEAR)
        later = list(takewhile(lambda said: not (self._signs(said) & _OVER or _raising(said)), opening))
        return self._known.last_with(TRAINING, self._lines, max(1, end - _NEAR), end), later

    def ends_before(self, following: FileLines, deaths: Iterable[Marker]) -> bool:
        """Whether the next part of a rotated log starts with another launch."""
        last, later = self._last_and_next(following)
        died = any(death.line > (last.line if last else self._lines.file.lines - _NEAR) for death in deaths)
        return died and any(self._signs(said) & TRAINING for said in later)

    def goes_on_in(self, following: FileLines, markers: Iterable[Marker]) -> bool:
        """Whether the text that overwrote this file is the same launch's, as when a log is only truncated.

        It is if this launch had not ended, and that text opens with more of what it printed last.
        """
        (last, later), end = self._last_and_next(following), self._lines.file.lines
        if any(each.starts and each.line <= _NEAR for each in markers) or (
            last and counts_again(last, later)
        ):
            return False
        tail = list(self._lines.read(end - _NEAR, end))
        if any(
            self._signs(said) & _OVER or self._known.ends(said)
            for said in tail
            if not last or said.line > last.line
        ):
            return False
        if not (first := next(filter(has_words, following.read(1, _OPENING)), None)):
            return True
        opened = next(filter(has_words, self._read(1, _OPENING)), first)
        alike = [said for said in tail if shape_of(said) == shape_of(first)]
        if shape_of(opened) == shape_of(first):
            return len(alike) > 1 and not counts_again(alike[-1], [first]) and first.body != opened.body
        return bool(alike) or _raising(first) or any(self._signs(said) & TRAINING for said in later[:_FEW])

    def after(self, death: Marker, start: int, launched: bool) -> Statement | None:
        """The next launch's first record. The dead one began at `start`, and with a launcher if `launched`."""
        if death.line < self._probed or self._probes == _PROBES:
            return None
        later, whole = self._aftermath(death)
        found = self._opens_again(range(start, death.line), later, whole) if later else None
        anew = None if found or launched or whole else self._fails_anew(death)
        if not found and (later or anew):
            last = self._known.last_with(TRAINING, self._lines, max(start, death.line - _NEAR), death.line)
            found = anew if last is None else later[0] if counts_again(last, later) else None
        self._probes = 0 if found else self._probes + 1
        return found
