"""Reads `vocabulary.toml`: the words that name a loss, a step, an epoch and an evaluation.

`LOSS`, `STEP` and their like are parts of regexes. Each matches any of its words, in lower case, and captures nothing.
"""

import os
from collections.abc import Iterable

import rtoml

with open(os.path.join(os.path.dirname(__file__), "vocabulary.toml"), encoding="utf-8") as _file:
    WORDS: dict[str, dict[str, list[str]]] = rtoml.loads(_file.read())


def _any_of(choices: Iterable[str]) -> str:
    return f"(?:{'|'.join(choices)})"


EVALUATION_WORDS = [word for spellings in WORDS["evaluation"].values() for word in spellings]
PHASES = ("", *WORDS["evaluation"])
"""What a metric may be measured in, with training first. All but training's can start a metric's name."""

LOSS = _any_of(WORDS["loss"]["words"])
OBJECTIVE = _any_of(WORDS["loss"]["words"] + WORDS["loss"]["objectives"])
STEP = _any_of(WORDS["step"]["words"])
EPOCH = _any_of(WORDS["epoch"]["words"])
TRAINING = _any_of(WORDS["training"]["words"])
EVALUATION = _any_of(EVALUATION_WORDS)

LOSS_GLOBS = [
    "*" + "".join(f"[{each}{each.upper()}]" for each in word) + "*" for word in WORDS["loss"]["words"]
]
"""Globs for the names that hold such a word, in any case."""
