"""What the readers of each format produce, and the words by which they tell settings from results."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple


class Found(NamedTuple):
    line: int
    key: str
    value: Any
    certain: bool = True
    """False where only the shape of the text suggests a setting. Such a key must also hold still."""


ABOUT_SETTINGS = re.compile(
    r"(?:config(?:uration)?s?|cfg|args|arguments?|(?<!of )param(?:eter)?s|settings|options|opts|flags"
    r"|namespace|environment|\bjson)(?![a-z])",
    re.IGNORECASE,
)
WELL_KNOWN = r"(?:batch_size|seed|weight_decay|world_size|warmup_steps|(?:num|max)_steps|epochs)"
"""How the names end that mark a list as one of settings, even with no title."""
_RESULT = re.compile(
    r"(?:^|[_./ ])(?:loss|losses|ppl|perplexity|acc\d?|accuracy|reward|runtime|throughput|f1|bleu|elapsed"
    r"|per_second|(?<!max_)(?<!clip_)grad_norm)$",
    re.IGNORECASE,
)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def holds_results(pairs: Iterable[tuple[str, Any]]) -> bool:
    """Whether any of the keys is a measurement, such as a loss."""
    return any(
        _RESULT.search(key) and (isinstance(value, float) or re.fullmatch(r"-?\d+\.\d+", str(value)))
        for key, value in pairs
    )
