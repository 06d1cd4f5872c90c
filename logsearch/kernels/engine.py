"""Choosing an engine."""

from collections.abc import Callable

PADDING = 256


class Engine:
    name = "cpu"
    reason = "no GPU engine yet"


def choose_engine(
    requested: str, size: int, announce: Callable[[str], None] = lambda message: None
) -> Engine:
    """The engine for `auto`, `cpu` or `gpu` and about `size` bytes of text. `announce` hears of a compile."""
    return Engine()
