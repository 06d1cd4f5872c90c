"""A user's format: how the index keeps it, what its messages change, and how a mistake is told."""

import json
import os

import pytest

from logsearch import Archive, LogsearchError

SITE = r"""about = "Our cluster"

[[message]]
role = ["crash", "ended"]
cause = "lustre"
find = "lustre evicted"
match = 'evicted from (?P<host>\w+)'

[[message]]
role = "start"
find = "acme booting"

[[message]]
role = "setting"
find = "acme knob"
match = 'knob (?P<key>\w+) turned to (?P<value>\S+)'

[[message]]
role = "setting"
key = "fabric"
find = "riding on"
match = 'riding on (?P<value>\w+)'
"""
WORK = "".join(f"step {step}/9000 loss 1.5\n" for step in range(1, 1500))
LAUNCH = f"acme booting\n{WORK}acme knob depth turned to 12\nriding on rails\n{WORK}"
LOG = f"{LAUNCH}lustre: evicted from oss7, Segmentation fault\n{LAUNCH}"


@pytest.fixture
def site(tmp_path):
    (tmp_path / "a.log").write_text(LOG)
    (tmp_path / "site.toml").write_text(SITE)
    return Archive(tmp_path / "index"), tmp_path / "a.log", tmp_path / "site.toml"


def verdicts(archive):
    return [(row["cause"], row["host"]) for row in archive.why().to_pylist()]


def test_the_index_keeps_replaces_and_removes_a_format(site):
    archive, log, path = site
    archive.index(log, formats=path)
    path.unlink()
    assert verdicts(archive) == [("lustre", "oss7"), (None, None)]
    assert archive.formats().to_pylist()[0] == {
        "name": "site",
        "source": f"{archive.path}/formats/site.toml",
        "about": "Our cluster",
    }
    path.write_text(SITE.replace('"lustre"', '"storage"'))
    archive.index(log, formats=[path])
    assert verdicts(archive)[0] == ("storage", "oss7")
    path.write_text("\n")
    archive.reindex(formats=[path])
    assert verdicts(archive) == [(None, None)]
    assert os.listdir(f"{archive.path}/formats") == []


def test_a_setting_is_found_far_from_any_other(site):
    archive, log, path = site
    archive.index(log, formats=path)
    rows = archive.config().select(["attempt", "key", "value"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        (attempt, *setting) for attempt in (1, 2) for setting in (("depth", "12"), ("fabric", "rails"))
    ]
    assert archive.config("fabric")["line"].to_pylist()[0] == 1502


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (b"about = 'a'\nnonsense", ":2: key with no value"),
        (b"about = 'a'\n\xff", ":2: not text in UTF-8"),
        (b"about = " + b"[" * 5000, ":1: "),
        (b"#" * (2 << 20), ": larger than the limit"),
        (b"# some messages\n[[messages]]", ":2: a format has"),
        (b"\n[prefix]\npattern = 'a'", ":2: write .*double brackets"),
        (b"\nprefix = [{pattern = '{zz}'}]", ":2: `pattern`"),
        (b"[[prefix]]\npattern = '<{[a-z+}>'", ":2: `pattern`: a set has no ]"),
        (b"\n[[message]]\nfind = 'a'", ":2: the role cause needs a `cause`"),
        (b"[[message]]\nrole = 'finish'", ":1: .* needs `find`"),
        (b"[[message]]\nrole = 'finish'\nfind = '*'", ":3: each query"),
        (b"[[message]]\nrole = 'finish'\nfind = [3]", ":3: `find` must hold strings"),
        (b"[[message]]\nrole = 'finish'\nfind = 'a'\nunless = '('", ":4: `unless` is not a regex"),
        (b"[[message]]\nrole = ['finish', 'result']\nfind = 'a'", ":2: a message cannot be both"),
        (b"[[message]]\nrole = 'setting'\nfind = 'a'\nmatch = '(?P<value>a)'", ":4: .* needs a group .*key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_placed_and_changes_nothing(site, text, told):
    archive, log, good = site
    (bad := good.with_name("bad.toml")).write_bytes(text)
    with pytest.raises(LogsearchError, match=f"bad.toml{told}"):
        archive.index(log, formats=[good, bad])
    assert not os.path.exists(archive.path)


def test_two_files_cannot_share_a_name(site):
    archive, log, path = site
    path.with_name("site").write_text("about = 'another'")
    with pytest.raises(LogsearchError, match="under one name"):
        archive.index(log, formats=[path, path.with_name("site")])


def test_the_commands(site, cli):
    archive, log, path = site

    def sources():
        rows = map(json.loads, cli(archive, "formats", "--json").stdout.splitlines())
        return {row["name"]: row["source"] for row in rows if row["about"]}

    assert sources()["slurm"] == "built-in"
    assert not os.path.exists(archive.path)
    cli(archive, "index", str(log), "--formats", str(path))
    assert len(sources()) == len(archive.formats())
    assert sources()["site"].endswith("formats/site.toml")
