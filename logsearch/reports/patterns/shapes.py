"""The shape of a message: what is left when the numbers are taken out."""

from collections.abc import Iterable
from functools import lru_cache

from logsearch.credentials import masked
from logsearch.formats.remembering import ZEROED
from logsearch.lazy_regex import lazy_regex

LONGEST = 240  # characters of a shape
BAR = "%|*|"  # a progress bar, in a shape
_READ = 1000  # characters of a record that decide its shape
_REMEMBERED = 50_000
_shapes: dict[bytes, str] = {}  # by template

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# These see text in which each run of digits is one 0. Each is tried only where its first part is found, which is quick.
_RULES = [
    (lazy_regex(sign), lazy_regex(pattern), replacement)
    for sign, pattern, replacement in (
        (r":0:0 \[", r"(?<![\w.-])[\w.-]+:0:0 \[0\] ", ""),  # NCCL's host, process, thread and device
        # A bar ends in no line feed, so another message is often glued to it.
        (r"%\|", r"^[^|]{0,80}%\|[^|]*\|[^\[]{0,40}\[[^\]]{0,200}\](?= ?\S.{15})", ""),
        ("", r"%\|[^|]*\|", "%|*|"),  # a progress bar
        (
            r"[ADFJMNOPSTW](?:M|[a-z]{2}[ ,/-])",
            rf"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?=,? (?:0|{_MONTH} +0))|\b{_MONTH}(?=[ /-]+0)|(?<=:0 )[AP]M\b",
            "*",
        ),
        (r"0(?:[a-fx]|(?<=[a-f]0))", r"(?<![A-Za-z0])(?:0x[0a-fA-F]+|(?=[a-f]*0)[0a-f]+)(?![A-Za-z0])", "*"),
        ("", "0", "*"),
        (r"\*:[a-f]", r"(?<=\*:)[a-f]{1,4}(?=:\*)", "*"),  # a part of an IPv6 address
        ("", r"[-+](?<![\w*].)\*", "*"),
        ("", r"\s(?:\s+|(?<! ))", " "),
        ("", r"\*(?:(?:, |[Ee][-+]?|[-+.,:/_ T])?\*)+", "*"),  # decimals, clocks, addresses and lists
        ("", r"\*(?:it/s|s/it)", "*"),
        ("", r" \*(?<=[\[(]..)", "*"),  # padding
    )
]


def _outlines(texts: Iterable[str]) -> list[bytes]:
    """Each text with every run of digits made one 0, which takes a few passes over the whole batch.

    A credential with digits counts as one id, since what would be left of it could no longer be recognised.
    """
    joined = "\n".join([text[:_READ] for text in texts]).encode("utf-8", "replace").translate(ZEROED)
    joined = masked(joined, b"0")
    for run in (b"00000000", b"0000", b"00"):
        while run in joined:
            joined = joined.replace(run, b"0")
    return joined.split(b"\n")


@lru_cache(_REMEMBERED)
def _shape_of_outline(outline: bytes, cut: bool) -> str:
    text = outline.decode()
    for sign, pattern, replacement in _RULES:
        text = pattern.sub(replacement, text) if sign.search(text) else text
    text = text.strip()
    if len(text) > LONGEST:
        return text[:LONGEST].rstrip(" *") + "*"
    # Where a record full of numbers was cut depends on their length, so less of it is kept.
    return text[: LONGEST // 4].rstrip(" *") + "*" if cut else text


def shape(text: str) -> str:
    """What a program wrote, with `*` for each number, address and id."""
    return _shape_of_outline(_outlines([text.replace("\n", " ")])[0], len(text) > _READ)


def shapes(texts: list[bytes]) -> list[str]:
    """The regexes run once per outline, not once per record."""
    if len(_shapes) > _REMEMBERED:
        _shapes.clear()
    keys = [text[: 4 * _READ + 4].translate(ZEROED) for text in texts]
    known = dict(zip(keys, map(_shapes.get, keys), strict=True))
    if new := [key for key, shape in known.items() if shape is None]:
        decoded = [text.decode(errors="replace") for text in new]
        for key, text, outline in zip(new, decoded, _outlines(decoded), strict=True):
            known[key] = _shapes[key] = _shape_of_outline(outline, len(text) > _READ)
    return [known[key] or "" for key in keys]
