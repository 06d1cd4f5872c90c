"""Generated patterns, rewritten for pyarrow and for cuDF, against Python's own matching."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from logsearch.indexer.build.extractors.patterns import portable

ATOMS = st.sampled_from(
    [*"aB1 é-", r"\.", ".", r"\d", r"\W", r"\s", "[^a]", r"[+-9é]", r"[^\S]", r"[\D1]", "[a-c]"]
)
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({0}|{0}{1}|{2})".format, inner, inner, inner),
        st.builds("(?i:{})".format, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(["*", "+", "?", "+?", "{2}", "{1,2}?", "{2,}"])),
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(PATTERNS, st.lists(st.text("aAbB1 é-.,", max_size=8), min_size=6, max_size=6))
def test_the_rewritten_pattern_finds_what_the_original_does(inner, texts):
    source = f"(?P<v>{inner})"
    try:
        pattern = portable(source)
    except ValueError as error:
        assume("may match no text" not in str(error))
        raise

    def found(regex, group):
        return [match and match[group] for match in (re.search(regex, text, re.ASCII) for text in texts)]

    assert pc.extract_regex(pa.array(texts), pattern.for_arrow).flatten()[0].to_pylist() == found(source, "v")
    if pattern.for_cudf is None:
        return
    assert found(pattern.for_cudf, 1) == found(source, "v")
    assert not re.search(r"\\[^x]|-\\x|\(\?[^:]|\|\)|\(\?:\||\|\|", pattern.for_cudf)
