"""No report gives a credential unless it is asked to."""

import base64
import random

import pytest

from logsearch.credentials import masked, masked_setting
from tests.reports.logs import traceback

TOKEN = "hf_" + "aBcDeFgHiJkLmNoPqRsTuVwXyZaBcDeFgH"
BODY = base64.b64encode(random.Random(0).randbytes(48 * 3 + 21)).decode()
LINES = [BODY[at : at + 64] for at in range(0, len(BODY), 64)]
KEY = "".join(
    f"[rank0]: {line}\n" for line in ["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"]
)
LOGS = {
    "a.log": f"Namespace(lr=0.1, password='opensesame')\nWARNING using {TOKEN}\n"
    + traceback(f"OSError: bad {TOKEN}", "[rank0]: "),
    "b.log": "Namespace(lr=0.1, password='other')\n",
    "c.log": KEY,
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory, index_of):
    folder = tmp_path_factory.mktemp("logs")
    for name, text in LOGS.items():
        (folder / name).write_text(text)
    return index_of(folder)


@pytest.mark.parametrize(
    "command",
    [
        "why", "why --json", "why --by message --csv", "show a", "show --json", "tail --run a",
        "tail --per-rank --json", "ranks --json", "patterns", "config --json", "config --csv", "diff a b --json",
        "runs --columns password --json",
    ],
)  # fmt: skip
def test_commands(archive, cli, command):
    hidden, revealed = (cli(archive, *command.split(), *more).stdout for more in ([], ["--reveal"]))
    assert hidden and TOKEN not in hidden and "opensesame" not in hidden
    assert TOKEN in revealed or "opensesame" in revealed


@pytest.mark.parametrize("method", ["why", "show", "tail", "ranks", "patterns", "config"])
def test_methods(archive, method):
    hidden, revealed = (str(getattr(archive, method)(**more).to_pylist()) for more in ({}, {"reveal": True}))
    assert TOKEN not in hidden and "opensesame" not in hidden and hidden != revealed


def test_a_private_key(archive):
    said = str(
        [archive.tail(run="c", n=3).to_pylist(), archive.patterns(run="c").to_pylist(), masked(KEY.encode())]
    )
    assert not any(BODY[at : at + 10] in said for at in range(len(BODY) - 10))
    assert archive.count(LINES[0], fixed=True) == 1


def test_checksums_and_paths_are_no_keys():
    text = b"sha256: " + b"9f86d081" * 8 + b"\n/data/" + b"Run/AbCdE/" * 5 + b"MODELxyz\n"
    assert masked(text) == text


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("lr", 0.1, 0.1),
        ("betas", [0.9, 0.95], [0.9, 0.95]),
        ("password", 123456, "********"),
        ("password", [12, 34], "********"),
        ("password", None, None),
        ("urls", [1, "://:1@"], '[1, "://:*@"]'),
    ],
)
def test_a_setting_keeps_its_type_unless_it_is_masked(key, value, shown):
    assert masked_setting(key, value) == shown
