"""Finds where the launches in one file begin.

Every rank or node may print a start marker, so a repeated marker proves nothing by itself. It opens a new
launch only when the text since shows that the current one had got under way, or had ended.
"""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from logsearch.formats.messages import Message, Role
from logsearch.runs.attempts.markers import (
    AFTERMATH,
    ENDED,
    EXCEPTION,
    FILLED_BAR,
    HYPERPARAMETER,
    TOGETHER,
    TRAINING,
    Marker,
    Signs,
    has_words,
    shape_of,
)
from logsearch.runs.attempts.reruns import Reruns, counts_again
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import Statement
from logsearch.runs.tools import torchrun

WINDOW = 2000  # lines read on either side of a marker
PREAMBLE = 300  # lines that a launch may print before its first marker
_LOOP = 5  # launches in a row, from which on they are taken for the programs of a script

# Seconds between two markers of a kind.
SETTLED = 30  # enough for a rank that died, or logged its hyper-parameters, to have been started again
SILENCE = 1800  # longer than ranks wait for each other

_UNDER_WAY = TRAINING | ENDED


class Launch(NamedTuple):
    line: int
    time: float | None
    is_new_job: bool = False


def trains_anew(last: Statement, step: Statement) -> bool:
    """Whether a step after a job's end is no late output of that job: it counts again, or comes long after."""
    return counts_again(last, [step]) or bool(step.clock and last.clock and step.clock - last.clock > SILENCE)


class _Seen:
    """The markers of one kind in the current launch, and what the text after the first of them showed."""

    def __init__(self, first: Marker) -> None:
        self.first = self.last = first
        self.tasks = set(first.tasks)
        self.read_to = self.quiet_to = first.line  # how far it has looked back, and ahead
        self.signs = 0
        self.latest: float | None = None  # the time of the last progress or end


class _Finder:
    def __init__(self, lines: FileLines, known: Signs) -> None:
        self._lines, self._known, self._signs = lines, known, known.of
        self.launches = [Launch(1, None)]
        self._seen: dict[tuple[Message, str | None], _Seen] = {}
        self._first_marker = 0
        self._restart: Marker | None = None  # what opened the current launch, if torchrun did
        self._job: str | None = None
        self._reruns = Reruns(lines, known)

    def _shows(self, sign: int, first: int, last: int) -> bool:
        return any(self._signs(said) & sign for said in self._lines.read(first, last, self._signs))

    def _open(self, line: int, time: float | None) -> None:
        self.launches.append(Launch(line, time))
        self._seen = {key: seen for key, seen in self._seen.items() if seen.first.line >= line}
        self._restart = None

    def _look_back(self, seen: _Seen, marker: Marker) -> None:
        """Reads what lies before a marker, and if that shows no launch under way, what follows the last one."""
        start, end = seen.read_to + 1, marker.line - 1
        seen.read_to = marker.line
        for first, last in ((max(start, end - WINDOW + 1), end), (start, min(start + WINDOW, end - WINDOW))):
            for said in self._lines.backwards(first, last, self._signs):
                seen.signs |= (signs := self._signs(said))
                if (
                    signs & _UNDER_WAY
                ):  # Slurm's clock, which tells of an end, may be in another zone than the program's
                    seen.latest = said.clock if signs & TRAINING else None
                    if not signs & ENDED and marker.role is Role.HINT:  # for which the rest still matter
                        seen.signs |= reduce(
                            or_, map(self._signs, self._lines.read(first, said.line, self._signs))
                        )
                    break
            if seen.signs & _UNDER_WAY:
                break

    def _begins_anew(self, seen: _Seen, marker: Marker) -> bool:
        role = marker.role
        roles = {each.first.role for each in self._seen.values()}
        if role is Role.HINT and roles & {Role.START, Role.BENCHMARK}:
            return False
        if role is Role.START and Role.BENCHMARK in roles:
            return False  # a benchmark may set up another trainer to evaluate, but says when it starts again
        gap, known = None, not marker.tasks.isdisjoint(seen.tasks)
        if marker.time is not None and seen.first.time is not None and seen.last.time is not None:
            if abs(marker.time - seen.first.time) <= TOGETHER:
                return False
            gap = abs(marker.time - seen.last.time)
            if gap > SILENCE and role is not Role.HINT and known:
                return True
        self._look_back(seen, marker)
        if not known:
            return False
        if marker.time is not None and seen.latest is not None and 0 < seen.latest - marker.time < SILENCE:
            return False  # written in time, but flushed late
        raised, settled = bool(seen.signs & EXCEPTION), gap is not None and gap > SETTLED
        if role is Role.HINT:
            died = bool(seen.signs & ENDED) or (raised and settled)
            if died or not seen.signs & TRAINING:
                return died
            first, seen.quiet_to = max(marker.line, seen.quiet_to) + 1, marker.line + WINDOW
            return self._shows(AFTERMATH, first, seen.quiet_to)
        if seen.signs & _UNDER_WAY:
            return True
        if role is Role.COMMAND:
            alone = torchrun.runs_alone(marker.text, (kind for kind, _ in self._seen))
            traced = "+ " in marker.text[:16]  # `set -x` repeats a command on every node
            return raised or alone or (bool(seen.signs & FILLED_BAR) and not traced)
        return (raised or bool(seen.signs & HYPERPARAMETER)) and settled

    def _opening(self, last: int) -> Counter[str]:
        """The shapes of what the file's first launch printed up to a line."""
        shapes: Counter[str] = Counter()
        for said in self._lines.read(max(1, last - PREAMBLE), last):
            if self._signs(said) & AFTERMATH:
                break
            shapes[shape_of(said)] += 1
        return shapes

    def _start_of(self, marker: Marker, seen: _Seen) -> int:
        """Walks back from a marker over the lines that the first launch also began with."""
        shapes = self._opening(self._first_marker - 1)
        opening, start, misses = set(shapes), marker.line, 0
        for said in self._lines.backwards(
            max(seen.last.last_line + 1, marker.line - PREAMBLE), marker.line - 1
        ):
            if self._signs(said) & AFTERMATH or misses > 4:
                break
            shapes[shape := shape_of(said)] -= 1
            # A line more than the first launch had still belongs here if it adjoins the others.
            known = shapes[shape] >= 0 or (shape in opening and not misses)
            start, misses = (said.line, 0) if known else (start, misses + 1)
        return start

    def _restarted(self, marker: Marker) -> None:
        """Every node announces a restart, each after its own errors, so the last of them is the start."""
        previous = self._restart
        again = previous is not None and previous.detail == marker.detail
        if previous and again:
            if not self._shows(TRAINING, max(previous.line + 1, marker.line - WINDOW), marker.line - 1):
                self.launches.pop()
        self._open(marker.line, marker.time)
        self._restart = marker

    def _trains_anew(self, end: Marker, step: Statement) -> bool:
        last = self._known.last_with(TRAINING, self._lines, max(1, end.line - PREAMBLE), end.line)
        return last is not None and trains_anew(last, step)

    def _named_job(self, marker: Marker) -> None:
        """Another id is another job, unless it stands in the report at a job's end."""
        before, self._job = self._job, marker.detail
        since = max(self.launches[-1].line, marker.line - WINDOW)
        if before not in (None, marker.detail) and self._shows(AFTERMATH, since, marker.line - 1):
            if self._shows(AFTERMATH, marker.line + 1, marker.line + WINDOW):
                self._open(marker.line, marker.time)
        if before not in (None, marker.detail):
            self.launches[-1] = self.launches[-1]._replace(is_new_job=True)

    def _requeued(self, marker: Marker) -> None:
        """Looks for the job's first lines again; after a requeue, more training is proof enough."""
        shapes = self._opening(20)
        start = None
        for said in self._lines.read(marker.line + 1, marker.line + WINDOW):
            if self._signs(said) & (ENDED | EXCEPTION):
                start = None
                continue
            start = start or said.line
            if self._signs(said) & TRAINING:
                if "REQUEUE" in marker.text or self._trains_anew(marker, said):
                    self._open(start, said.clock)
                    return
            elif shape_of(said) in shapes and has_words(said):
                self._open(said.line, said.clock)
                return

    def _crashed(self, marker: Marker) -> None:
        """Training that goes on is a restart, unless torchrun then gives up: that was output flushed late."""
        start, trained = None, False
        for said in self._lines.read(marker.line + 1, marker.line + WINDOW):
            if self._known.tells_of_a_death(said):
                break
            if self._known.tells_of_a_decision(said):
                return
            if not trained:
                found = self._signs(said)
                start = None if found & (ENDED | EXCEPTION) else start or Launch(said.line, said.clock)
                trained = bool(found & TRAINING)
        if start and trained:
            self._open(start.line, start.time)

    def _died(self, marker: Marker) -> None:
        launched = any(seen.first.role is Role.LAUNCH for seen in self._seen.values())
        if start := self._reruns.after(marker, self.launches[-1].line, launched):
            self._open(start.line, start.clock)

    def take(self, marker: Marker) -> None:
        role = marker.role
        if marker.last_line < self.launches[-1].line:
            return
        marker = marker._replace(line=max(marker.line, self.launches[-1].line))
        if role is Role.REQUEUE:
            return self._requeued(marker)
        if role is Role.JOB:
            return self._named_job(marker)
        if role is Role.DEATH:
            return self._died(marker)
        if role is Role.WORKER_DIED:
            return self._crashed(marker)
        if role is Role.RESTART:
            return self._restarted(marker)
        self._first_marker = self._first_marker or marker.line
        key = (marker.kind, marker.detail)
        seen = self._seen.get(key)
        if seen and marker.line > seen.last.last_line and self._begins_anew(seen, marker):
            self._open(self._start_of(marker, seen), marker.time)
        seen = self._seen.get(key) or self._seen.setdefault(key, _Seen(marker))
        seen.last = marker
        seen.tasks |= marker.tasks
        if self.launches[-1].time is None:
            self.launches[-1] = self.launches[-1]._replace(time=marker.time)


def _follows_on(lines: FileLines, before: Launch, launch: Launch, known: Signs) -> bool:
    """Whether a launch came straight after one that neither failed nor broke off among its steps."""
    tail = list(lines.read(max(before.line, launch.line - PREAMBLE), launch.line - 1))
    steps = [said for said in tail if known.of(said) & TRAINING]
    since = steps[-1].line if steps else 0
    if any(known.of(said) & (ENDED | EXCEPTION) or known.fails(said) for said in tail if said.line > since):
        return False
    if steps and steps[-1] is tail[-1] and not 0 < steps[-1].says("total") <= steps[-1].says("step") + 1:
        return False
    last = next((said.clock for said in reversed(tail) if said.clock is not None), None)
    return last is None or launch.time is None or launch.time - last < SILENCE


def _without_loops(lines: FileLines, launches: list[Launch], known: Signs) -> list[Launch]:
    """Many programs that a script runs one after the other are one attempt, up to the first that fails."""
    series = [[launches[0]]]
    for before, launch in pairwise(launches):
        if not launch.is_new_job and _follows_on(lines, before, launch, known):
            series[-1].append(launch)
        else:
            series.append([launch])
    in_a_loop = max(map(len, series)) >= _LOOP
    return [own[0] for own in series] if in_a_loop else launches


def find_launches(lines: FileLines, found: Iterable[Marker], known: Signs) -> list[Launch]:
    """The launches of a file with these markers. The first begins at line 1."""
    finder = _Finder(lines, known)
    for marker in found:
        finder.take(marker)
    return _without_loops(lines, finder.launches, known) if len(finder.launches) >= _LOOP else finder.launches
