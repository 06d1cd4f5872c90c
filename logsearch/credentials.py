"""Finds credentials in log text, by the name before them or by their shape, and masks them.

A mask has the length of what it hides, and no rule looks past a record. So any whole records are masked alike, alone or
in their file, and every other byte keeps its place.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

_KEY = (
    r"pass(?:word|wd|phrase)|[_.-](?:pass|pwd|pat)|secret|token|credentials?|authorization|"
    r"(?:api|access|secret|private|auth|account|license|app|wandb|openai|ngc|encryption|signing)[_. -]?key(?:[_-]?id)?"
)
_COLOURS = r"(?:\x1b\[[0-9;]*m)*"
_GAP = rf"[ \t]*{_COLOURS}[ \t]*"
_QUOTE = r"\\*[\"']"
_NAMED = rf"(?:{_KEY}){_COLOURS}(?:{_QUOTE})?{_GAP}(?:=>|[=:]|\.{{3,}})"
_FLAG = rf"--[\w.-]*(?:{_KEY}|key)(?:[ \t]|{_QUOTE}, ?)"
_VALUE = r"""\\*"([^"\r\n\0]*)|\\*'([^'\r\n\0]*)|([^\s\0\x1b"',\\]+)"""
_SHAPES = (
    r"(?:hf|api_org|gh[pousr]|npm|gsk|r8)_[A-Za-z0-9]{20,}",
    r"(?:sk|glpat|nvapi|pypi|xox[abprs])-[\w-]{20,}",
    r"(?:github_pat|wandb_v1|[sr]k_live)_\w{20,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    r"AIza[\w-]{30,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
)
_AFTER = (
    r"://[^\s\0/:@]*:([^\s\0@\"']+)@",  # a URL's password
    r"://([\w-]{20,})@",
    r"(?i:[?&](?:sig|signature|x-amz-signature|x-goog-signature|key))=([\w%+/=.-]{16,})",
    r"hooks\.slack\.com/services/([\w/]{16,})",
    r"(?i:bearer)[ \t]+([\w.+/=~-]{16,})",
    r"wandb[ .]login[ (]+(?:--\w+ +|key=)?[\"']?((?:local-)?[0-9a-f]{40})",
    r"PRIVATE KEY-----([^\r\n\0-]{16,})",
)
_RULES = "|".join(
    [rf"(?i:({_NAMED}|{_FLAG}){_GAP}(?:{_VALUE}))", rf"(?:\b|\\n|\[[0-9;]*m)({'|'.join(_SHAPES)})", *_AFTER]
)

_NO_VALUE = re.compile(
    rb"(?i)none|null|nil|true|false|yes|no|undefined|default|not|n/a|\**|-+\w*|\$[A-Z_{(].*|<[^<>]*>|\[[A-Z]*\]|[{\[]\}?"
)
_OF_A_MODEL = re.compile(  # the tokens that are text
    rb"(?i)(?:\b|_)(?:eos|bos|pad|unk|sep|cls|mask|eod|eot|start|end|stop|special|image|video|audio|max|min|per|next|"
    rb"first|last|num|unexpected|invalid|placeholder|instance|prefix|suffix|middle)[_. -]?token\W*\Z"
)
_OFTEN_OTHER = re.compile(
    rb"(?i)(?:token|credentials?|authorization|pass|pwd|pat|--[\w.-]*(?<!api.)key)\W*\Z"
)
_OF_A_SERVICE = re.compile(
    rb"(?i)(?:hf|hub|face|api|auth|access|session|git(?:hub|lab)|bot|slack)[_.-]?token\W*\Z"
)
_NUMBER_OR_PATH = re.compile(rb"[-+]?[\d.]+(?:e[-+]?\d+|[a-z%/]{1,5})?\W*|[~.]*/(?:[\w.-]+/)*[\w.-]*")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token) +(?=\S)")
_ENDS_IN_KEY = re.compile(rf"(?i)(?:{_KEY})\Z".encode())
_BARE = re.compile(rb"""[^\s\0\x1b"',\\]+""")
_NAME_BEFORE = 24  # bytes that tell what kind of key it is


@cache
def _rules() -> Any:
    """RE2 reads text at one pace, whatever it holds."""
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(_RULES.encode(), options)


def _is_secret(key: bytes, value: bytes) -> bool:
    """`key` ends in one of _KEY, and perhaps a separator."""
    if _NO_VALUE.fullmatch(value) or _OF_A_MODEL.search(key := re.sub(_COLOURS.encode(), b"", key)):
        return False
    if not _OFTEN_OTHER.search(key):
        return True
    if _NUMBER_OR_PATH.fullmatch(value) or b" " in value or len(value) < 6:
        return False
    return bool(
        _OF_A_SERVICE.search(key) or len(value) >= 16 or (len(value) >= 8 and re.search(rb"\d", value))
    )


def _spans(text: bytes) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _rules().search(text, position):
        (start, end), (name_start, name_end) = (
            max(map(found.span, range(2, found.re.groups + 1))),
            found.span(1),
        )
        position = found.end()
        if name_start >= 0:
            if (scheme := _SCHEME.match(text, start)) and (bare := _BARE.match(text, scheme.end())):
                start, end = bare.span()
            end = start + len(text[start:end].rstrip(b";)]}\\" if found.start(4) >= 0 else b"\\"))
            key = re.split(rb"[\r\n\0]", text[max(name_start - _NAME_BEFORE, 0) : name_end])[-1]
            if not _is_secret(key, text[start:end]):
                position = name_end  # the value may hold one
                continue
        position = max(position, end)
        yield start, end


def masked(text: bytes) -> bytes:
    """With a `*` for each byte of a credential."""
    parts, done = list[bytes](), 0
    for start, end in _spans(text):
        parts += text[done:start], b"*" * (end - start)
        done = end
    return b"".join([*parts, text[done:]]) if parts else text


def masked_value(key: str, value: str) -> str:
    """For a setting, or with no key for any text, as a table shows it."""
    name, text = (each.encode("utf-8", "backslashreplace") for each in (key, value))
    if _ENDS_IN_KEY.search(name) and _is_secret(name, _SCHEME.sub(b"", text)):
        return "*" * 8
    return value if (hidden := masked(text)) is text else hidden.decode()
