"""Decides when a run is worth a verdict, which reads all of it and is wrong about a half-written failure."""

import math
from collections import deque
from collections.abc import Set
from statistics import median

from logsearch.following.pulse import Pulse
from logsearch.formats.messages import FINISHES, Role
from logsearch.runs.events.classify import FATAL

# In seconds.
SETTLE = 2  # of silence after a message that ends a job, in which other ranks may have their say
LATEST = 10  # after such a message, if the logs do not fall silent
LEAST_PATIENCE, MOST_PATIENCE = 5, 300  # for the step that shows that a job survived an error
SILENCE = 30  # after which its last words may be its last

_SURVIVED = 3  # looks that found new steps and no error
_SHARE = 10  # verdicts on one run are spaced to take a tenth of the time at most,
_BURST = 3  # but for this many in a row, as when a failure follows a stall
_DECISIVE = frozenset((*FATAL, *FINISHES, Role.DIVERGED))


class Watch:
    """Times are seconds since 1970."""

    def __init__(self, stall: float | None, changed: float) -> None:
        self._stall = math.inf if stall is None else stall
        self._grew = self.moved = changed
        self._paces: deque[float] = deque(maxlen=9)  # between the looks that found new steps
        self._pauses: deque[float] = deque(maxlen=9)  # and between those that found any text
        self._decided: float | None = None  # when the first message came that ends a job
        self._doubted: float | None = changed  # when the last error or planned step came
        self._at_total = self._finished = self._failed = self._diverged = False
        self._silence_judged = self._stall_judged = False
        self._calm, self._rest_until = 0, 0.0

    def hear(self, now: float, moved: bool, pulse: Pulse, roles: Set[Role]) -> bool:
        """Takes the news of one look. Returns True once the run has gone on past all that came before."""
        self._pauses.append(now - self._grew)
        self._grew, self._silence_judged, self._at_total = now, False, pulse.at_total
        if moved:
            self._paces.append(now - self.moved)
        if self._failed:  # the wait for a relaunch says nothing of its pace
            self._paces.clear()
            self._pauses.clear()
            self._failed = not moved
        if moved or not pulse.lines:  # until its first step, any line shows that a job is alive
            self.moved, self._stall_judged = now, False
        news = roles - {Role.DIVERGED} if self._diverged else roles
        if not _DECISIVE.isdisjoint(news):
            self._decided = self._decided or now
            self._finished |= not news.isdisjoint(FINISHES)
        if news or (moved and pulse.at_total):
            self._doubted = now
        self._calm = 0 if roles or (moved and pulse.at_total) else self._calm + moved
        if self._calm >= _SURVIVED:
            self._doubted, self._diverged = None, False
        return moved and self._calm == _SURVIVED

    def stalled(self, now: float) -> bool:
        return now - self.moved >= self._stall

    def _silent(self, now: float) -> bool:
        return now - self._grew >= max(SILENCE, 3 * max(self._pauses, default=0))

    def _doubt_stands(self, now: float) -> bool:
        patience = min(max(2 * median(self._paces or [0]), LEAST_PATIENCE), MOST_PATIENCE)
        return self._doubted is not None and now - self._doubted >= patience

    def due(self, now: float) -> bool:
        decided = self._decided is not None and (now - self._grew >= SETTLE or now - self._decided >= LATEST)
        return now >= self._rest_until and (
            decided
            or self._doubt_stands(now)
            or (self._silent(now) and not self._silence_judged)
            or (self.stalled(now) and not self._stall_judged)
        )

    def may_have_finished(self, now: float) -> bool:
        """The last words of a running job often look like a result."""
        return self._finished or self._at_total or self._silent(now) or self.stalled(now)

    def judged(self, now: float, took: float, cause: str | None) -> None:
        self._failed, self._diverged = cause is not None, cause == "divergence"
        self._decided, self._doubted, self._finished = None, None, False
        self._silence_judged, self._stall_judged = self._silent(now), self.stalled(now)
        self._rest_until = max(self._rest_until, now - _BURST * _SHARE * took) + _SHARE * took
