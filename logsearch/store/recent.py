"""A cache of what was last used, bounded by size."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Threads may share it. The newest value stays, however large."""

    def __init__(self, room: int) -> None:
        self._room, self._lock = room, threading.Lock()
        self._held: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if (held := self._held.pop(key, None)) is None:
                return None
            self._held[key] = held
            return held[0]

    def put(self, key: Hashable, value: Value, size: int = 1) -> Value:
        with self._lock:
            self._room += self._held.pop(key, (value, 0))[1] - size
            while self._room < 0 and self._held:
                self._room += self._held.popitem(last=False)[1][1]
            self._held[key] = value, size
        return value
