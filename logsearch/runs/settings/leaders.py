"""`name ........ value`, as Megatron lists its arguments and DeepSpeed its configuration."""

import re

_DOTTED = re.compile(r"(?: {1,8}|(?=\w+ \.{4}))([A-Za-z_]\w{0,200}+) \.{2,100}+ +(?=\S)")
# A long name leaves room for one dot, or none.
_UNDOTTED = re.compile(r" {1,8}([A-Za-z_]\w{27,200}+) \.? (?=\S)")
_EMPTY = re.compile(r" {1,8}([A-Za-z_]\w{0,200}+) \.{4,100}+$")
_STATUS = re.compile(r"\[(?:YES|NO|OKAY|FAIL|WARNING)\]")  # DeepSpeed's table of compiled operators


def split(body: str) -> tuple[str, str] | None:
    """The key and the text of its value."""
    if " ." not in body and not body.startswith(" "):
        return None
    found = _DOTTED.match(body) or _UNDOTTED.match(body) or _EMPTY.match(body)
    if not found or _STATUS.match(body, found.end()):
        return None
    return found[1], body[found.end() :]
