"""Remembers alerts in the index, so that following again does not repeat them. It holds no text of the logs.

An alert is a small file, named by digests of its run and its kind. They are read only at the start, so followers that
run side by side each raise their own.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from xxhash import xxh3_64_hexdigest

FOLDER = "alerts"
_OUTLIVED = "+"
_UNSENT = "unsent"  # ends the name of an empty file, which is there until the command has succeeded


def _digest(*parts: object) -> str:
    return xxh3_64_hexdigest(ascii(parts).encode())


def _names(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) else []


def forget(root: str, runs: Iterable[str]) -> None:
    doomed, folder = set(map(_digest, runs)), os.path.join(root, FOLDER)
    for name in _names(folder):
        if name.partition("-")[0] in doomed:
            os.unlink(os.path.join(folder, name))


class Told:
    """What was only printed is still news to a follower that is `acting`, with a command."""

    def __init__(self, root: str, paths: Sequence[str], acting: bool) -> None:
        self._folder, self._suffix = os.path.join(root, FOLDER), "acted" if acting else "shown"
        self._clock = os.path.join(
            self._folder, f"{_digest(*sorted(map(os.path.abspath, paths)))}.{self._suffix}"
        )
        self._places: dict[str, dict[str, str]] = defaultdict(dict)  # by run and kind
        self._unsent: dict[str, set[str]] = defaultdict(set)  # what an earlier follower left so
        os.makedirs(self._folder, exist_ok=True)
        stored = [name for name in _names(self._folder) if name.count("-") == 2]
        for name in sorted(stored, key=lambda name: name.endswith(self._suffix)):
            run, kind, suffix = name.split("-")
            if suffix == _UNSENT and acting:
                self._unsent[run].add(kind)
            elif suffix in ("acted", self._suffix):
                with (
                    contextlib.suppress(FileNotFoundError),
                    open(os.path.join(self._folder, name), "rb") as file,
                ):
                    self._places[run][kind] = file.read(64).decode("ascii", "replace")

    def last_look(self) -> float | None:
        """When these paths were last followed."""
        return os.path.getmtime(self._clock) if os.path.exists(self._clock) else None

    def looked(self, now: float) -> None:
        with open(self._clock, "w"):
            os.utime(self._clock, (now, now))

    def _keep(self, run: str, kind: str, place: str) -> None:
        self._places[run][kind] = place
        with open(os.path.join(self._folder, f"{run}-{kind}-{self._suffix}"), "w") as file:
            file.write(place)

    def is_unsent(self, run: str, kind: object = None) -> bool:
        """Whether an earlier follower's command never succeeded for this alert, or for any of the run."""
        kinds = self._unsent.get(_digest(run), ()) if self._unsent else ()
        return bool(kinds) if kind is None else _digest(kind) in kinds

    def mark_unsent(self, run: str, kind: object) -> str:
        """Returns the path of the mark."""
        self._unsent[_digest(run)].discard(_digest(kind))
        with open(path := os.path.join(self._folder, f"{_digest(run)}-{_digest(kind)}-{_UNSENT}"), "w"):
            return path

    def drop_unsent(self, run: str) -> None:
        """Those that a new verdict has not raised again."""
        for kind in self._unsent.pop(name := _digest(run), ()):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self._folder, f"{name}-{kind}-{_UNSENT}"))

    def is_new(self, run: str, kind: object, place: object) -> bool:
        """Later lines may give a failure another cause. It is a second one only if the run outlived the first."""
        if self.is_unsent(run, kind):
            return True
        known = self._places.get(_digest(run), {}).get(_digest(kind))
        return known is None or (known.endswith(_OUTLIVED) and known != _digest(place) + _OUTLIVED)

    def add(self, run: str, kind: object, place: object) -> None:
        self._keep(_digest(run), _digest(kind), _digest(place))

    def outlive(self, run: str) -> None:
        for kind, place in self._places.get(name := _digest(run), {}).items():
            if not place.endswith(_OUTLIVED):
                self._keep(name, kind, place + _OUTLIVED)
