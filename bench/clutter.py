"""Made-up lines of the kinds that make real logs uneven: warnings, dumps, tables and wide rows of metrics.

They are a few in a hundred lines, but most of the templates, and their lengths differ a hundredfold.
"""

import itertools
import random
from collections.abc import Iterator

_WORDS = (
    "actor attention backward bias block bucket buffer cache clip critic data decoder dense embedding encoder "
    "entropy expert forward fused gate group head hidden input kernel layer length linear memory mixer model norm "
    "offload optimizer output parallel policy pool prefetch projection query reward rollout router sampler scale "
    "shard state stream tensor timing token value weight window worker"
).split()
_PREFIXES = "", "", "[rank0]: ", " 3: ", "INFO:root:", "[2025-03-01 12:00:00,123] [INFO] [setup.py:40:run] "
_LONGEST = 7000  # bytes of a line


def _name(draw: random.Random, joiner: str) -> str:
    return joiner.join(draw.choices(_WORDS, k=draw.randint(1, 4)))


def _count(draw: random.Random, most: int) -> int:
    """Mostly few, and now and then very many."""
    return min(int(draw.paretovariate(1.1)), most)


def _warning(draw: random.Random) -> str:
    names = [f"{_name(draw, '.')}.{n}.weight" for n in range(_count(draw, 250))]
    place = f"/opt/lib/{_name(draw, '/')}.py:{draw.randrange(2000)}"
    return f"{place}: UserWarning: {' '.join(draw.choices(_WORDS, k=draw.randint(3, 20)))}: {names}"


def _setting(draw: random.Random) -> str:
    value = draw.choice([None, True, draw.randrange(4096), round(draw.random(), 3), _name(draw, "-")])
    return f"  {_name(draw, '_') + ' ':.<48} {value}"


def _metrics(draw: random.Random) -> str:
    pairs = (
        f"{_name(draw, '/')}:{draw.random():.{draw.randint(1, 9)}f}" for _ in range(2 + _count(draw, 45))
    )
    return f"(Runner pid={draw.randrange(99_999)}) {' - '.join(pairs)}"


def _table(draw: random.Random) -> str:
    cells = (f"{draw.uniform(0, 10 ** draw.randrange(4)):8.2f}" for _ in range(1 + _count(draw, 60)))
    return f"| {_name(draw, '_'):30} | {' | '.join(cells)} |"


def _token(draw: random.Random) -> str:
    number, word = draw.randrange(10 ** draw.randrange(1, 9)), draw.choice(_WORDS)
    others = (
        f"{number}",
        f"{word}={number}",
        f"({number}ms)",
        f"{word}{number:x}",
        f"'{word}',",
        f"{word}:",
        "(1.5 GB)",
    )
    return draw.choice([word] * 12 + [*others])


def _prose(draw: random.Random) -> str:
    return " ".join(_token(draw) for _ in range(4 * _count(draw, 50))).capitalize()


def cluttered(lines: Iterator[str], seed: str) -> Iterator[str]:
    """The lines, with a burst of clutter after every few hundred."""
    draw = random.Random(seed)
    while True:
        yield from itertools.islice(lines, draw.randrange(100, 500))
        kind = draw.choice([_warning, _setting, _metrics, _table, _prose, _prose, _prose])
        yield "\n" + "".join(
            f"{draw.choice(_PREFIXES)}{kind(draw)[:_LONGEST]}\n" for _ in range(draw.randrange(1, 30))
        )
