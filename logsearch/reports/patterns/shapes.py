"""The shape of a message: what is left when the numbers are taken out."""

import re
from collections.abc import Iterable

LONGEST = 240  # characters of a shape
BAR = "%|*|"  # a progress bar, in a shape
_READ = 1000  # characters of a record that decide its shape
_REMEMBERED = 200_000

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# These see text in which each run of digits is one 0.
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<![\w.-])[\w.-]+:0:0 \[0\] ", ""),  # NCCL's host, process, thread and device
        # A bar ends in no line feed, so another message is often glued to it.
        (r"^[^|]{0,80}%\|[^|]*\|[^\[]{0,40}\[[^\]]{0,200}\](?= ?\S.{15})", ""),
        (r"%\|[^|]*\|", BAR),
        (
            rf"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?=,? (?:0|{_MONTH} +0))|\b{_MONTH}(?=[ /-]+0)|(?<=:0 )[AP]M\b",
            "*",
        ),
        (r"(?<![A-Za-z0])(?:0x[0a-fA-F]+|(?=[a-f]*0)[0a-f]+)(?![A-Za-z0])", "*"),
        (r"0", "*"),
        (r"(?<=\*:)[a-f]{1,4}(?=:\*)", "*"),  # a part of an IPv6 address
        (r"(?<![\w*])[-+]\*", "*"),
        (r"\s+", " "),
        (r"\*(?:(?:, |[Ee][-+]?|[-+.,:/_ T])?\*)+", "*"),  # decimals, clocks, addresses and lists
        (r"\*(?:it/s|s/it)", "*"),
        (r"([\[(]) \*", r"\1*"),  # padding
    )
]


def _outlines(texts: Iterable[str]) -> list[bytes]:
    """Each text with every run of digits made one 0, which takes a few passes over the whole batch."""
    joined = "\n".join([text[:_READ] for text in texts]).encode("utf-8", "replace").translate(_ZEROS)
    for run in (b"00000000", b"0000", b"00"):
        while run in joined:
            joined = joined.replace(run, b"0")
    return joined.split(b"\n")


def _shape_of_outline(outline: bytes, cut: bool) -> str:
    text = outline.decode()
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    text = text.strip()
    if len(text) > LONGEST:
        return text[:LONGEST].rstrip(" *") + "*"
    # Where a record full of numbers was cut depends on their length, so less of it is kept.
    return text[: LONGEST // 4].rstrip(" *") + "*" if cut else text


def shape(text: str) -> str:
    """What a program wrote, with `*` for each number, address and id."""
    return _shape_of_outline(_outlines([text.replace("\n", " ")])[0], len(text) > _READ)


def shapes(texts: list[bytes], known: dict[tuple[bytes, bool], str]) -> list[str]:
    """The regexes run once per outline, not once per record."""
    if len(known) > _REMEMBERED:
        known.clear()
    decoded = [text.decode(errors="replace") for text in texts]
    keys = list(zip(_outlines(decoded), (len(text) > _READ for text in decoded), strict=False))
    for key in set(keys).difference(known):
        known[key] = _shape_of_outline(*key)
    return list(map(known.__getitem__, keys))
