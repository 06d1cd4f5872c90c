"""What the readers of each format produce, and the words by which they tell settings from results."""

import re
from collections.abc import Iterable
from typing import Any

from logsearch.vocabulary import OBJECTIVE

Found = tuple[int, str, Any, bool]
"""A setting's line, key and value, and whether it is certain.

It is not where only the shape of the text suggests a setting. Such a key must also hold still.
"""

ABOUT_SETTINGS = re.compile(
    r"(?:config(?:uration)?s?|cfg|args|arguments?|(?<!of )param(?:eter)?s|settings|options|opts|flags"
    r"|namespace|environment|\bjson)(?![a-z])",
    re.IGNORECASE,
)
WELL_KNOWN = r"(?:batch_size|seed|weight_decay|world_size|warmup_steps|(?:num|max)_steps|epochs)"
"""How the names end that mark a list as one of settings, even with no title."""
_RESULT = re.compile(
    rf"(?:^|[_./ ])(?:{OBJECTIVE}|losses|ppl|perplexity|acc\d?|accuracy|runtime|throughput|f1|bleu|elapsed"
    r"|per_second|(?<!max_)(?<!clip_)grad_norm)$",
    re.IGNORECASE,
)
_DECIMAL = re.compile(r"-?\d+\.\d+")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def guessed(leaves: Iterable[Found]) -> list[Found]:
    return [(line, key, value, False) for line, key, value, _ in leaves]


def holds_results(leaves: Iterable[Found]) -> bool:
    """Whether any of the keys is a measurement, such as a loss."""
    return any(
        (isinstance(value, float) or (isinstance(value, str) and _DECIMAL.fullmatch(value)))
        and _RESULT.search(key)
        for _, key, value, _ in leaves
    )
