"""Extractors against cuDF's own regex compiler, which runs on the host and so needs no GPU."""

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from logsearch.indexer.build.extractors.patterns import portable

plc = pytest.importorskip("pylibcudf", exc_type=ImportError)

ATOMS = st.sampled_from(
    [
        "",
        "^",
        "$",
        *r"\b \B \A a é 語 . \d \W \S \| \{ \\ \] - [^a] [+-9é] [\x7f-\xff] [\D1] [\s\S] []^-]".split(),
    ]
)
REPEATS = st.sampled_from("* + ? ?? *? +? {1} {2} {0,2} {1,2}? {2,} {999}".split())
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({}|{}|{})".format, inner, inner, inner),
        st.builds("(?i:{})".format, inner),
        st.builds("(?:{}){}".format, inner, REPEATS),
    ),
    max_leaves=6,
)


@settings(max_examples=1500)
@given(PATTERNS, PATTERNS)
@example(r"\b|", "")
@example("a", "(?:a?|b?)" * 60)
def test_cudf_compiles_every_pattern_that_it_is_given(inner, after):
    try:
        pattern = portable(f"(?P<v>{inner}){after}")
    except ValueError:
        assume(False)
    if pattern.for_cudf:
        plc.strings.regex_program.RegexProgram.create(
            pattern.for_cudf, plc.strings.regex_flags.RegexFlags.DEFAULT
        )
