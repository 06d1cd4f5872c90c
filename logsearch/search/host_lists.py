"""Slurm's host lists, such as `gpu-[01-03,07]`. A host is matched without expanding the list."""

import re
from itertools import product
from math import prod

_BRACKETS = r"\[([0-9]{1,18}(?:-[0-9]{1,18})?(?:,[0-9]{1,18}(?:-[0-9]{1,18})?)*)\]"
_NUMBER = "[0-9]{1,18}"
_MOST_BRACKETS = 8
_MOST_HOSTS = 100_000


def machine(host: str) -> str:
    """One name for a host, which programs print in either letter case, and with or without its domain."""
    return host.lower() if host.replace(".", "").isdigit() else host.lower().partition(".")[0]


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


def expanded(host_list: str) -> list[str]:
    """Every host of a list, or none if there are absurdly many."""
    hosts: list[str] = []
    for name in filter(None, split_names(host_list)):
        parts = re.split(_BRACKETS, name, maxsplit=_MOST_BRACKETS)
        bounds = [[each.split("-") for each in ranges.split(",")] for ranges in parts[1::2]]
        if (
            len(hosts) + prod(sum(int(own[-1]) - int(own[0]) + 1 for own in each) for each in bounds)
            > _MOST_HOSTS
        ):
            return []
        choices = [[text] for text in parts]
        choices[1::2] = [
            [str(n).zfill(len(own[0])) for own in each for n in range(int(own[0]), int(own[-1]) + 1)]
            for each in bounds
        ]
        hosts += map("".join, product(*choices))
    return hosts
