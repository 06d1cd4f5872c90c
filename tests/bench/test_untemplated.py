import re

import pytest

from bench.untemplated import hex_ids, prose


@pytest.mark.parametrize("make", [hex_ids, prose])
def test_seeded_lines_of_which_none_share_a_template(make):
    text, again, other = (b"".join(make(300_000, seed)) for seed in (1, 1, 2))
    assert text == again != other
    assert 300_000 <= len(text) < 301_000 and text.endswith(b"\n")
    templates = re.sub(rb"\d", b"0", text).splitlines()
    assert len(set(templates)) == len(templates)
