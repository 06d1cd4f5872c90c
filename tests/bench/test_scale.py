import re

import pytest

from bench.scale import scale

KEPT = [
    "\x1b[38;2;180;160;100mred\x1b[0m",
    "2025-03-09 17:45:59",
    "[Sun Mar  9 17:45:59 2025]",
    "W0309 17:45:59 [E309 17:45:59",
    "20250309_174559",
    "[1741542359]",
    "[rank13]: lr=1e-05 bf16",
]


def copies(tmp_path, text, count):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.log").write_text(text)
    assert scale(tmp_path / "in", tmp_path / "out", count * len(text)) == count * len(text)
    return [path.read_text() for path in sorted((tmp_path / "out").rglob("a.log"))]


@pytest.mark.parametrize("text", KEPT)
def test_escapes_times_and_small_numbers_stay(tmp_path, text):
    assert copies(tmp_path, text, 5) == [text] * 5


def test_long_numbers_differ_between_copies_and_agree_within_one(tmp_path):
    text = "job 4815162 loss 0.69314 time_ms 1741542359123 job 4815162\n"
    made = copies(tmp_path, text, 8)
    assert made[0] == text
    found = [re.fullmatch(r"job (4\d{6}) loss 0\.6\d{4} time_ms 1741542359\d{3} job \1\n", c) for c in made]
    assert len({match[1] for match in found}) == 8


def test_a_folder_without_text_is_refused(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"PK\0\0")
    with pytest.raises(ValueError, match="no plain-text logs"):
        scale(tmp_path, tmp_path / "out", 100)
