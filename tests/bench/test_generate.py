import json
import re

from bench.generate import generate


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.out")}


def test_a_seed_fixes_the_bytes(tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        generate(tmp_path / name, 500_000, seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_writes_every_family_and_about_the_size(tmp_path):
    written = generate(tmp_path, 4_000_000)
    text = b"".join(contents(tmp_path).values())
    assert 4_000_000 <= written == len(text) < 4_400_000
    for mark in b"- Init COMPLETE", b"lm loss: ", b"\r{'loss': ", b"\x1b[32mloss:", b"opCount":
        assert mark in text
    events = [json.loads(event) for event in re.findall(rb":::MLLOG (.*)", text)]
    losses = [event["value"] for event in events if event["key"] == "train_loss"]
    assert len(set(losses)) == len(losses) > 100
