"""Finds credentials in log text, by the name before them or by their shape, and masks them.

A mask has the length of what it hides, so every other byte keeps its place. Only the rule for a private key's short
last line looks past a record. So any other whole records are masked alike, alone or in their file.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from logsearch.lazy_regex import lazy_regex

_KEY = (
    r"pass(?:word|wd|phrase)|[_.-](?:pass|pwd|pat)|secret|token|credentials?|authorization|"
    r"(?:api|access|secret|private|auth|account|license|app|wandb|openai|ngc|encryption|signing)[_. -]?key(?:[_-]?id)?"
)
_COLOURS = r"(?:\x1b\[[0-9;]*m)*"
_GAP = rf"[ \t]*{_COLOURS}[ \t]*"
_QUOTE = r"\\*[\"']"
_NAMED = rf"(?:{_KEY}){_COLOURS}(?:{_QUOTE})?{_GAP}(?:=>|[=:]|\.{{3,}})"
_FLAG = rf"--[\w.-]*(?:{_KEY}|key)(?:[ \t]|{_QUOTE}, ?)"
_SHAPES = (
    r"(?:hf|api_org|gh[pousr]|npm|gsk|r8)_[A-Za-z0-9]{20,}",
    r"(?:sk|glpat|nvapi|pypi|xox[abprs])-[\w-]{20,}",
    r"(?:github_pat|wandb_v1|[sr]k_live)_\w{20,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    r"AIza[\w-]{30,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
)
_AFTER = (
    r"://[^\s\0/:@]*:(\d+|\d*[^\d/\s\0@\"'][^\s\0@\"']*)@",  # a URL's password, and not its port
    r"://([\w-]{20,})@",
    r"(?i:[?&](?:sig|signature|x-amz-signature|x-goog-signature|key))=([\w%+/=.-]{16,})",
    r"hooks\.slack\.com/services/([\w/]{16,})",
    r"(?i:bearer)[ \t]+([\w.+/=~-]{16,})",
    r"wandb[ .]login[ (]+(?:--\w+ +|key=)?[\"']?((?:local-)?[0-9a-f]{40})",
    r"PRIVATE KEY-----([^\r\n\0-]{16,})",
)
# The lines of a private key: the last one by what follows it, and any other by its shape.
_LAST_LINE = r"(?m:^|[ \t:])([A-Za-z0-9+/]{2,70}={0,2})\r?\n[^\n]{0,200}-----END [A-Z ]*PRIVATE KEY"
_LINE = r"(?m:^|[ \t:])(?P<line>[A-Za-z0-9+/]{62}[A-Za-z0-9+/=]{2}(?:[A-Za-z0-9+/=]{6})?)(?m:\r|$)"
_NEVER = r"([^\x00-\xff])"  # stands in for either, so that the groups keep their numbers
_BASE64 = bytes(chr(byte) in "+/" or bytes([byte]).isalnum() for byte in range(256))  # a table of 0s and 1s
_RULES = "|".join(
    [rf"(?i:({_NAMED}|{_FLAG}){_GAP})", rf"(?:\b|\\n|\[[0-9;]*m)({'|'.join(_SHAPES)})", *_AFTER]
)

_NO_VALUE = lazy_regex(
    rb"(?i)none|null|nil|true|false|yes|no|undefined|default|not|n/a|\**|-+\w*|\$[A-Z_{(].*|<[^<>]*>|\[[A-Z]*\]?|\{\}?"
)
_OF_A_MODEL = lazy_regex(  # the tokens that are text
    rb"(?i)(?:\b|_)(?:eos|bos|pad|unk|sep|cls|mask|eod|eot|start|end|stop|special|image|video|audio|max|min|per|next|"
    rb"first|last|num|unexpected|invalid|placeholder|instance|prefix|suffix|middle)[_. -]?token\W*\Z"
)
_OFTEN_OTHER = lazy_regex(
    rb"(?i)(?:token|credentials?|authorization|pass|pwd|pat|--[\w.-]*(?<!api.)key)\W*\Z"
)
_OF_A_SERVICE = lazy_regex(
    rb"(?i)(?:hf|hub|face|api|auth|access|session|git(?:hub|lab)|bot|slack)[_.-]?token\W*\Z"
)
_NUMBER_OR_PATH = lazy_regex(rb"[-+]?[\d.]+(?:e[-+]?\d+|[a-z%/]{1,5})?\W*|[~.]*/(?:[\w.-]+/)*[\w.-]*")
_SCHEME = lazy_regex(rb"(?i:bearer|basic|token) +")
_ENDS_IN_KEY = lazy_regex(rf"(?i)(?:{_KEY})\Z".encode())
_VALUE = lazy_regex(
    rb"""(?:\\*"(?:%b)?([^"\r\n\0]*)|\\*'(?:%b)?([^'\r\n\0]*)|(?:%b)?([^\s\0\x1b"',\\]*))"""
    % ((_SCHEME.pattern,) * 3)
)
_CASES = bytes(range(65, 91)), bytes(range(97, 123))
_PLACES = frozenset(("run", "runs", "file", "a_file", "b_file"))  # by which the user finds the text again
_AT_ONCE = 256  # rows
_JUDGED = 256  # bytes of a value that tell whether it is a secret
_NAME_BEFORE = 24  # bytes that tell what kind of key it is


@cache
def _rules(last_line: bool, line: bool) -> Any:
    """RE2 reads text at one pace, whatever it holds. The rules for a key's lines make it slow to start."""
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 64 << 20  # with the default there is no room for the DFA, and it is five times as slow
    rules = _RULES, _LAST_LINE if last_line else _NEVER, _LINE if line else _NEVER
    return re2.compile("|".join(rules).encode(), options)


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


def _value(text: bytes, start: int, stop: int) -> tuple[int, int]:
    """In quotes, or up to a space or a comma."""
    found = _VALUE.match(text, start, stop)
    assert found and found.lastindex
    value = found[found.lastindex].rstrip(b";)]}" if found.lastindex == 3 else b"\\")
    return (start := found.start(found.lastindex)), start + len(value)


def _is_random(line: bytes) -> bool:
    """Whether a line in base64's letters is no checksum in hex, path or word."""
    return (
        min(len(line) - len(line.translate(None, letters)) for letters in _CASES) >= 8
        and line.count(b"/") < 8
    )


def _spans(text: bytes) -> Iterator[tuple[int, int]]:
    position, rules = 0, _rules(b"PRIVATE KEY" in text, b"\1" * 62 in text.translate(_BASE64))
    while found := rules.search(text, position):
        span, position = found.span(found.lastindex), found.end()
        if found.lastindex == 1:
            key = re.split(rb"[\r\n\0]", text[max(span[0] - _NAME_BEFORE, 0) : span[1]])[-1]
            if not _is_secret(key, text[slice(*_value(text, position, position + _JUDGED))]):
                continue
            span = _value(text, position, len(text))
        elif found.lastindex == rules.groups and not _is_random(text[slice(*span)]):
            continue
        elif found.lastindex >= rules.groups - 1:
            position = span[1]
        position = max(position, span[1])
        yield span


def masked(text: bytes, holding: bytes = b"") -> bytes:
    """With a `*` for each byte of every credential, or of those `holding` some text."""
    parts, done = list[bytes](), 0
    for start, end in (span for span in _spans(text) if holding in text[slice(*span)]):
        parts += text[done:start], b"*" * (end - start)
        done = end
    return b"".join([*parts, text[done:]]) if parts else text


def masked_value(key: str, value: str) -> str:
    """For a setting, or with no key for any text, as a table shows it."""
    name, text = (each.encode("utf-8", "backslashreplace") for each in (key, value))
    if _ENDS_IN_KEY.search(name) and _is_secret(name, _SCHEME.sub(b"", text)):
        return "*" * 8
    return value if (hidden := masked(text)) is text else hidden.decode()


@lru_cache(1 << 14, typed=True)
def _masked_setting(key: str, value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value)
    return value if (hidden := masked_value(key, text)) == text else hidden


def masked_setting(key: str, value: Any) -> Any:
    """A setting's value in its own type, or as text if it holds a credential."""
    if isinstance(value, list | dict):
        text = json.dumps(value, ensure_ascii=False)
        return value if (hidden := masked_value(key, text)) == text else hidden
    return value if value is None or isinstance(value, bool) else _masked_setting(key, value)


def _texts(value: Any, found: list[tuple[Any, Any]]) -> None:
    """Adds the container and the key of each string within a row."""
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) is str:
            if len(item) > 5 and key not in _PLACES:
                found.append((value, key))
        elif (
            item
            and (type(item) is dict or type(item) is list and type(item[0]) in (str, dict))
            and key not in _PLACES
        ):
            _texts(item, found)


def _mask_rows(rows: list[dict[str, Any]]) -> None:
    """The texts of each column are read as the lines of one, so that a key is known across rows."""
    places: list[tuple[Any, Any]] = []
    for row in rows:
        _texts(row, places)
    places.sort(key=lambda place: place[1] if type(place[1]) is str else "")
    texts = [holder[key].encode("utf-8", "surrogatepass") for holder, key in places]
    if (hidden := masked(whole := b"\n".join(texts))) is not whole:
        start = 0
        for (holder, key), text in zip(places, texts, strict=True):
            holder[key] = hidden[start : start + len(text)].decode("utf-8", "surrogatepass")
            start += len(text) + 1


def shown(rows: Iterable[dict[str, Any]], reveal: bool) -> Iterator[dict[str, Any]]:
    """The rows of any report, with the credentials in all their texts masked in place, unless `reveal` is true."""
    rows = iter(rows)
    while batch := list(islice(rows, _AT_ONCE)):
        if not reveal:
            _mask_rows(batch)
        yield from batch
