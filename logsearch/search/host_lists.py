"""Slurm's host lists, such as `gpu-[01-03,07]`. They are matched without being expanded."""

import re

_BRACKETS = r"\[([0-9]{1,18}(?:-[0-9]{1,18})?(?:,[0-9]{1,18}(?:-[0-9]{1,18})?)*)\]"
_NUMBER = "[0-9]{1,18}"
_MOST_BRACKETS = 8


def split_names(text: str) -> list[str]:
    """At the commas that stand outside brackets."""
    return [name.strip() for name in re.findall(r"(?:\[[^][]*\]|[^,])+", text)] or [""]


def _in_ranges(digits: str, ranges: str) -> bool:
    """A range's first number gives the width to which all are padded."""
    bounds = (each.split("-") for each in ranges.split(","))
    return any(
        int(own[0]) <= int(digits) <= int(own[-1]) and digits == str(int(digits)).zfill(len(own[0]))
        for own in bounds
    )


def _matches(host: str, parts: list[str]) -> bool:
    """`parts` are text and ranges by turns."""
    if len(parts) == 1 or not host.startswith(parts[0]):
        return parts == [host]
    rest = host[len(parts[0]) :]
    digits = number[0] if (number := re.match(_NUMBER, rest)) else ""
    sizes = range(1, len(digits) + 1)
    return any(_in_ranges(digits[:size], parts[1]) and _matches(rest[size:], parts[2:]) for size in sizes)


def in_host_list(host: str, host_list: str) -> bool:
    return _matches(host, re.split(_BRACKETS, host_list, maxsplit=_MOST_BRACKETS))
