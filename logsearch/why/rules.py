"""Ordered lists of named rules."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

Test = TypeVar("Test", bound=Callable[..., Any])


class Default(NamedTuple):
    """A rule that has no test, since it is where a list begins or what is left at its end."""

    name: str
    reason: str


class Rule(NamedTuple, Generic[Test]):
    name: str
    reason: str
    test: Test


class Rules(Generic[Test]):
    """`@rules.add` appends a function. Its name, with dashes, is the rule's, and its docstring is the reason."""

    def __init__(self) -> None:
        self._rules: list[Rule[Test]] = []

    def add(self, test: Test) -> Test:
        self._rules.append(
            Rule(test.__name__.replace("_", "-"), " ".join((test.__doc__ or "").split()), test)
        )
        return test

    def __iter__(self) -> Iterator[Rule[Test]]:
        return iter(self._rules)
