"""Follows `docs/adding-formats.md`: what it adds, what its commands print, and what its reference promises."""

import json
import re
from pathlib import Path

import pytest

from logsearch import Archive, LogsearchError
from logsearch.formats.checking import SAMPLE_KEYS, check
from logsearch.formats.files import built_in
from logsearch.search.hits import STATED

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/adding-formats.md").read_text("utf-8")
LOG, TOML = (re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[0] for kind in ("text", "toml"))
BARE = re.sub("<.*> ", "", LOG)
FAILURE = LOG.splitlines()[-1]


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "index")


@pytest.fixture
def written(tmp_path):
    def write(text, name="acme.toml"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


def rows(table, *names):
    return [tuple(row.values()) for row in table.select(names).to_pylist()]


def ranks(archive):
    return [(hit.host, hit.rank) for hit in archive.search("lease")]


def causes(archive):
    return [cause for cause in archive.why()["cause"].to_pylist() if cause]


def points(archive):
    return rows(archive.metrics("speed"), "step", "value", "unit")


def test_the_page_shows_the_example_files():
    assert [(ROOT / "examples" / name).read_text() for name in ("acme.log", "acme.toml")] == [LOG, TOML]


@pytest.mark.parametrize(
    ("kind", "log", "ask", "before", "after"),
    [
        ("prefix", LOG, ranks, [(None, None)], [("oak-3", 12)]),
        ("message", BARE, causes, [], ["storage"]),
        ("measure", BARE, points, [], [(100, 9100, "tok/s"), (200, 9250, "tok/s")]),
    ],
    ids=["prefix", "message", "table"],
)
def test_each_takes_one_new_file(archive, written, kind, log, ask, before, after):
    [entry] = [each for each in TOML.split("\n\n") if each.startswith(f"[[{kind}]]")]
    archive.index(written(log, "a.log"))
    assert ask(archive) == before
    archive.reindex(stale=True, formats=written(entry))
    assert ask(archive) == after


def test_it_nests_in_built_in_wrappers_and_rows_need_their_header(archive, written):
    lines = ["<oak-1/0> 1 2 3", *LOG.splitlines()]
    wrapped = "".join(json.dumps({"log": f" 0: {line}\n"}) + "\n" for line in lines)
    archive.index(written(wrapped, "a.log"), formats=written(TOML))
    assert points(archive) == [(100, 9100, "tok/s"), (200, 9250, "tok/s")]
    assert rows(archive.why(), "cause", "rank", "host") == [("storage", 12, "oak-3")]


def test_explain(archive, written, cli):
    path = written(TOML)
    heading, *lines = cli(archive, "explain", FAILURE, "--formats", path).stdout.splitlines()
    assert heading == FAILURE
    assert {("rank", "12"), ("formats", "acme"), ("cause", "storage")} <= {
        tuple(line.split()) for line in lines
    }
    done = cli(archive, "explain", "-", "--json", "--formats", path, input=LOG)
    header, row, _, failure = map(json.loads, done.stdout.splitlines())
    assert (header["metrics"], row["line"], row["step"], failure["roles"]) == ([], 2, 100, ["crash"])
    assert row["metrics"][1] == {"name": "speed", "value": 9100, "unit": "tok/s"}
    assert not Path(archive.path).exists()


def test_check_places_a_wrong_sample(archive, written, cli):
    done = cli(archive, "formats", "--check", written(TOML.replace("rank = 12", "rank = 13")))
    assert done.returncode == 2
    line = TOML.splitlines().index("rank = 12") + 1
    assert f"acme.toml:{line}: the sample gives 12 as its `rank`, not 13" in done.stderr


@pytest.mark.parametrize(
    "command",
    [("formats", "--check"), ("explain", "a", "--formats"), ("index", ROOT / "examples", "--formats")],
)
def test_a_mistake_has_no_traceback(archive, written, cli, command):
    done = cli(archive, *command, written("[[sample]]\nline = 'a'\nrnak = 3"))
    assert done.returncode == 2
    assert "acme.toml:3: [[sample]] has no key 'rnak'" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("kind", "last", "reason"),
    [
        ("prefix", "pattern = '<{rank'", "a { is not closed"),
        ("prefix", "pattern = '{rnak}'", "{rnak} is unknown"),
        ("prefix", "pattern = '{node:word}'", "'node' is no field"),
        ("prefix", "pattern = '{rank:word}'", "rank is a number"),
        ("prefix", "pattern = '{spaces}'", "no text at all"),
        ("prefix", "pattern = 'a{text}'", "needs literal text"),
        ("prefix", "pattern = '{[z-a]}'", "runs backwards"),
        ("prefix", "pattern = []", "the list is empty"),
        ("prefix", "pattern = 3", "must be a string or a list"),
        ("prefix", f"pattern = '{'{' * 3000}'", "too deeply"),
        ("prefix", f"pattern = '{'{*' * 30}a{'}' * 30}b'", "too deeply"),
        ("prefix", f"pattern = 'a{'{{digit}|}' * 64}'", "too many choices"),
        ("prefix", "pattern = 'a'\ntrailer = '\\'", "for a backslash"),
        ("prefix", "pattern = 'a'\nkind = 'loger'", "is one of speaker"),
        ("measure", "pattern = 'a'\nheading = 'b'", "has no key 'heading'"),
        ("measure", "pattern = 'a'\nheader = []", "the list is empty"),
        ("sample", "line = 'a'\nrank = '3'", "must be a whole number"),
        ("sample", "line = 'a'\nrole = [3]", "must hold strings"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_has_its_file_line_and_reason(archive, written, kind, last, reason):
    text = f"about = 'a'\n[[{kind}]]\n{last}\n"
    with pytest.raises(LogsearchError, match=f"acme.toml:{len(text.splitlines())}: .*{re.escape(reason)}"):
        archive.explain("a", formats=written(text))


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("v1", "v7", False),
        ("v17", "v17", True),
        ("v{digit}", "v7", True),
        ("{[1-3]}", "9", True),
        (r"\{{a\|b|\}}\\", "{a|b\\", True),
        ("{word}_x", "a_x", False),
        ("{{letters}|a1}c", "a1c", False),
        ("{a|ab}c", "abc", True),
        ("{=a}{!ab}{word}", "ac", True),
        ("{=a}{!ab}{word}", "ab", False),
        ("{*a|b}", "ababab", True),
        ("{*a|b}", "abababa", False),
        ("{text};", "a" * 199 + ";", True),
        ("{text};", "a" * 200 + ";", False),
        ("{word}", "a" * 320, True),
        ("{word}", "a" * 321, False),
        ("{{digit}|}" * 63, "7", True),
        ("{a" * 5 + "{b|c}" + "|}" * 5, "aaaaac", True),
    ],
    ids=lambda value: str(value)[:16],
)
def test_the_pattern_language(archive, written, pattern, text, matches):
    [row] = archive.explain(f"@{text}@ hello", formats=written(f"[[prefix]]\npattern = '@{pattern}@ '"))
    assert ("acme" in row["formats"]) == matches


def test_a_sample_can_state_any_field_and_the_page_names_each():
    assert set(STATED) <= set(SAMPLE_KEYS)
    assert [key for key in SAMPLE_KEYS if f"`{key}`" not in PAGE] == []


def test_the_built_in_formats_pass_the_checks_of_a_user_s():
    for file in built_in():
        check(file)
