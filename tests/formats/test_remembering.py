import itertools
import re

import pytest

from logsearch.formats.remembering import for_any_digits, is_blind, template_of


@pytest.mark.parametrize("pattern", [r"\d{1,3}\.\d+", "[0-9a-f]{12}", r"[^\]0-9]x", r"(?P<n>\w+) \[\d\]"])
def test_blind(pattern):
    assert is_blind(pattern)


@pytest.mark.parametrize(
    "pattern", ["[1-9]", "code 0", "ranks 0-9", r"\[0-9\]", r"(\d)\1", r"(?P<a>.)(?P=a)", r"\x30"]
)
def test_not_blind(pattern):
    assert not is_blind(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        r"f1\b",
        "x[1-4]+y",
        "x[^3]y",
        r"x(?!0\b)\d",
        r"(?<!1)\dy",
        r"(?i)(?:X2|Y7)(?=3)",
        r"(\d)\1",
        r"x(?>2*)\d",
    ],
)
def test_a_widened_regex_matches_whatever_other_digits_would(pattern):
    exact, wide = re.compile(pattern), for_any_digits(pattern)
    texts = ["".join(each) for each in itertools.product("fxy01237 ", repeat=3)]
    matched = {template_of(text) for text in texts if exact.search(text)}
    assert matched and all(wide.search(text) for text in texts if template_of(text) in matched)


def test_a_widened_regex_still_needs_its_words():
    assert not for_any_digits(r"f1 score(?! 0)").search("g1 score 5")
