import re

import pytest

from logsearch.formats.remembering import is_blind


@pytest.mark.parametrize("pattern", [r"\d{1,3}\.\d+", "[0-9a-f]{12}", r"[^\]0-9]x", r"(?P<n>\w+) \[\d\]"])
def test_blind(pattern):
    assert is_blind(re.compile(pattern))


@pytest.mark.parametrize(
    "pattern", ["[1-9]", "code 0", "ranks 0-9", r"\[0-9\]", r"(\d)\1", r"(?P<a>.)(?P=a)", r"\x30"]
)
def test_not_blind(pattern):
    assert not is_blind(re.compile(pattern))
