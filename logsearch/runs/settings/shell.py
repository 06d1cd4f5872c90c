"""What job scripts echo: the flags of the training command, and environment variables."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from logsearch.formats.messages import Messages
from logsearch.runs.events.roles import HEAD
from logsearch.runs.settings.found import Found
from logsearch.runs.settings.literals import scalar

_LONGEST = 20_000  # characters of a command or an assignment

# Deeper levels of `set -x` are the insides of conda and module, but for what a sourced file exports.
_ASSIGNMENT = re.compile(
    r"(?:\+ |\+{0,2} ?export |declare -x )?([A-Z][A-Z0-9_]{1,100})=('[^']*'|\"[^\"]*\"|[^\s'\"]*)"
)
_OF_THE_SHELL = re.compile(
    r"_*(?:CONDA|LMFILES|GIT_PROMPT|LMOD|MODULE|LOADEDMODULES|BASH|SSH|XDG|LESS|LS_COLORS|LC_|HIST|PS\d|IFS|OLDPWD|SHLVL|TERM$).*"
    r"|(?:PYTHON|MAN|INFO|C|CLASS|\w*(?:LIBRARY|INCLUDE|PKG_CONFIG|CMAKE_PREFIX)_)?PATH"
    r"|[A-Z_]*(?:(?<!PAD)(?<![BE]OS)_TOKEN|_KEY|SECRET|PASSWORD)"  # and credentials, which should spread no further
)
_FLAG = re.compile(r"--([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_OVERRIDE = re.compile(r"\+{0,2}([A-Za-z_][\w.]*)=(.*)", re.DOTALL)  # Hydra


def is_of_the_shell(name: str) -> bool:
    """Whether a variable describes the login and its search paths rather than the job."""
    return bool(_OF_THE_SHELL.fullmatch(name))


def variable(body: str) -> Found | None:
    found = _ASSIGNMENT.fullmatch(body) if len(body) < _LONGEST else None
    if not found or is_of_the_shell(found[1]) or not (value := found[2].strip("'\"").strip()):
        return None
    if value.startswith(("$", "()")):  # a script's own text, not yet expanded
        return None
    return 0, found[1], scalar(value), False


def _words(command: str) -> list[str]:
    for closing in ("", '"', "'"):  # a quoted argument may go on in the next line
        try:
            return shlex.split(command.removesuffix("\\") + closing)
        except ValueError:
            continue
    return []


def may_have_flags(body: str, commands: Messages) -> bool:
    """Its digits do not matter."""
    return (" -" in body or ".py " in body) and len(body) <= _LONGEST and commands.may_match(body[:HEAD])


def flags(body: str, commands: Messages) -> Iterator[Found]:
    """`--name value`, `--name=value`, `--switch` and `name=value`, with the dashes in a name as `_`."""
    if not may_have_flags(body, commands) or not commands.matching(body[:HEAD]):
        return
    start = re.search(r"(?:torchrun|deepspeed|accelerate|python[\d.]{0,5}) ", body)
    values: dict[str, list[Any]] = {}
    taking: list[Any] | None = None  # the values of the flag before this word
    for word in _words(body[start.start() if start else 0 :]):
        if word in ("|", "||", "&&", ";") or re.match(r"\d?>", word):
            break
        if found := _FLAG.fullmatch(word) or (None if taking == [] else _OVERRIDE.fullmatch(word)):
            items = values[found[1].replace("-", "_")] = [] if found[2] is None else [scalar(found[2])]
            taking = None if items else items
        elif word.endswith(".py") or re.match(r"-[A-Za-z]", word):
            taking = None
        elif taking is not None:
            taking.append(scalar(word))
    for key, items in values.items():
        yield 0, key, items[0] if len(items) == 1 else items or True, False
