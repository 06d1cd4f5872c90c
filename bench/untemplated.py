"""Text in which no line repeats another but for its digits: random hex ids, and made-up prose."""

import itertools
import random
from collections.abc import Iterator

CHUNK_LINES = 1000
VOCABULARY = 50_000

_COMMON = (
    "the of and to a in is that it for as with was on be by at this from or an are not but which have we "
    "one all were can there when their if will each about how up out then so some would other into more"
).split()
_SYLLABLES = [
    onset + vowel + coda
    for onset in "b c d f g h l m n p r s t v w br ch pl sh st th tr".split()
    for vowel in "a e i o u ea ou".split()
    for coda in ["", "", "", "l", "n", "r", "s", "t"]
]


def _up_to(size: int, lines: Iterator[str]) -> Iterator[bytes]:
    while size > 0:
        chunk = "".join(itertools.islice(lines, CHUNK_LINES)).encode()
        yield chunk[: chunk.find(b"\n", size - 1) + 1 or None]
        size -= len(chunk)


def hex_ids(size: int, seed: int) -> Iterator[bytes]:
    """About `size` bytes of lines that each have a trace's id, a span's and a digest, none used twice."""
    bits = random.Random(seed).getrandbits
    lines = (
        f"trace={bits(128):032x} span={bits(64):016x} fetched blob sha1:{bits(160):040x}\n"
        for _ in itertools.count()
    )
    return _up_to(size, lines)


def prose(size: int, seed: int) -> Iterator[bytes]:
    """About `size` bytes like a language model's samples, of words whose frequencies follow Zipf's law."""
    draw = random.Random(seed)
    made_up = ("".join(draw.choices(_SYLLABLES, k=draw.randint(1, 3))) for _ in range(VOCABULARY))
    words = list(dict.fromkeys([*_COMMON, *sorted(made_up, key=len)]))
    weights = list(itertools.accumulate(1 / rank for rank in range(2, len(words) + 2)))

    def sentence() -> str:
        chosen = draw.choices(words, cum_weights=weights, k=draw.randint(5, 24))
        return " ".join(chosen).capitalize() + draw.choice("....?!")

    lines = (" ".join(sentence() for _ in range(draw.randint(1, 3))) + "\n" for _ in itertools.count())
    return _up_to(size, lines)
