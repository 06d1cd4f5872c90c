import json
import math
import pprint

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logsearch.runs.settings.literals import leading_literal, literal, spaced_keywords

KEYS = st.text("abc_ .:'\"{", min_size=1, max_size=6)
LEAVES = st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.floats(allow_nan=False)
LEAVES |= st.text("ab 1,:=()[]{}'\"\\\né", max_size=30)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
)


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_reads_back_what_json_and_python_print(value):
    for text in (
        json.dumps(value),
        json.dumps(value, indent=2),
        repr(value),
        pprint.pformat(value, width=30),
    ):
        assert leading_literal(text) == value


@given(st.text("ab1 ,:=()[]{}<>'\"\\\n", max_size=40))
def test_any_text_gives_a_value(text):
    for read in (literal, leading_literal, spaced_keywords):
        json.dumps(read(text))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("12,000,000", 12_000_000),
        ("0,1,2,3", "0,1,2,3"),
        ("007", "007"),
        ("3e-4", 3e-4),
        ("1234e567", "1234e567"),
        ("2.1.0", "2.1.0"),
        ("none", "none"),
        ("None", None),
        ("'16'", "16"),
        ("(0.9, 0.95)", [0.9, 0.95]),
        ("[a]b", "[a]b"),
        ("torch.bfloat16", "torch.bfloat16"),
        ("<pkg.Timer object at 0x7f00aa>", "<pkg.Timer object>"),
        ("<Schedule.COSINE: 'cosine'>", "cosine"),
        ("<Kernel.fused: 2>", "fused"),
        ("Limits(low=1, high=Range(to=2))", {"low": 1, "high": {"to": 2}}),
    ],
)
def test_values(text, value):
    assert literal(text) == value
    assert type(literal(text)) is type(value) or isinstance(value, dict)


def test_non_finite_numbers():
    assert math.isnan(literal("nan")) and literal("-inf") == -math.inf


def test_unquoted_keyword_values_may_hold_commas():
    assert leading_literal("Args(name=a,b, size=1,000, hook=partial(f, 1), empty=) done") == {
        "name": "a,b",
        "size": 1000,
        "hook": "partial(f, 1)",
        "empty": "",
    }


def test_deep_nesting_is_no_error():
    assert isinstance(literal("[" * 50_000), list)
