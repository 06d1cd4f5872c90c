"""Regexes that are compiled when they are first used.

Compiling one takes up to a millisecond, so a quick command would spend a tenth of its time on those it never uses.
"""

import re
from types import ModuleType
from typing import Any, AnyStr, cast


class _Uncompiled:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self.given_flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(re.compile(self.pattern, self.given_flags), name))


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Has the methods of `re.compile(pattern, flags)`. The functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Uncompiled(pattern, flags))


def compile_all(module: ModuleType) -> None:
    """Compiles a module's lazy regexes now, for a caller with time to spare. `re` keeps them."""
    for each in vars(module).values():
        if isinstance(each, _Uncompiled):
            re.compile(each.pattern, each.given_flags)
