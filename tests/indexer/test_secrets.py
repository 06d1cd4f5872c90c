"""Credentials are masked in tables and by `--redact`, and a private log does not become a public one."""

import gzip
import json
import os
import stat
import tempfile
from pathlib import Path

import pytest

from logsearch.credentials import masked
from logsearch.indexer.sources import masking
from tests.indexer.conftest import Site

FAKE = "Fake0Fake0Fake0Fake0Fake0Fake0Fake"
SECRETS = [  # «» stand around what must be masked
    f"hf_token=«hf_{FAKE}» lr=0.1",
    f"logging in with «hf_{FAKE}»",
    f"export WANDB_API_KEY=«{'fa4e' * 10}»",
    f"wandb login «{'fa4e' * 10}»",
    f"AWS_SECRET_ACCESS_KEY: «{FAKE}/+Fake»",
    f"using «AKIA{'FAKE' * 4}» in us-east-1",
    "tracking_uri = postgresql://mlflow:«fake/pass»@db:5432/runs",
    f"git clone https://«ghp_{FAKE}»@example.org/x.git",
    "Namespace(db_password='«fake pass word»', seed=1)",
    '{"api_key": "«fake»", "password":null,"n":3}',
    '{"log":"{\\"client_secret\\": \\"«fake-1»\\"}\\n"}',
    f"Authorization: Bearer «{FAKE}»",
    f"python train.py --hub_token «{FAKE}» --api-key=«fake» --max_tokens 5",
    f"['train.py', '--token', '«{FAKE}»']",
    f"  wandb_key ............ «{'fa4e' * 10}»",
    f"\x1b[1mOPENAI_API_KEY\x1b[0m=\x1b[32m«sk-{FAKE}»\x1b[0m",
    f"GET https://example.org/o?X-Amz-Signature=«{FAKE}»&part=2",
    "Config(password=«12345678»)",
]
HARMLESS = """max_tokens=4096 tokenizer=meta-llama/Llama-3-8B eos_token='<|endoftext|>' pad_token=[PAD] bos_token_id=1
hub_token=<HUB_TOKEN> token=None use_auth_token=True 12.5 ms/token: 13.25 eos_token=endoftext12 password=$PASSWORD
Unexpected token: something12 https://example.org:8080/a@b sort_key=validation_loss_1 --json-key text
forward_pass: 0.123s first_token_latency=0.5 task-0123456789012345678901 credentials=/etc/app/key.json""".splitlines()


def plain(line):
    return line.replace("«", "").replace("»", "")


def hidden(line):
    before, *rest = line.replace("»", "«").split("«")
    return before + "".join(part if n % 2 else "*" * len(part) for n, part in enumerate(rest))


def joined(shown):
    return "".join(f"{shown(line)}\n" for line in SECRETS + HARMLESS).encode()


@pytest.mark.parametrize("line", SECRETS + HARMLESS)
def test_the_rules(line):
    assert masked(plain(line).encode()).decode() == hidden(line)


def test_tables_mask_unless_revealed(site, cli):
    for run in "ab":
        settings = f"hf_token='hf_{FAKE}{run}', uri='s3://me:Fake{run}@host', max_tokens=7, eos_token='</s>'"
        site.write(
            f"{run}.log", f"Namespace({settings}, lr=0.1)\n{run * 3} says that its password: Fake{run}\n"
        )
    site.index()
    for command in ["config"], ["diff", "a", "b"], ["runs", "--varying"]:
        assert "Fake" not in (shown := cli(site.archive, *command).stdout) and "s3://me:*****@host" in shown
        assert FAKE in cli(site.archive, *command, "--reveal").stdout
    assert (
        json.loads(cli(site.archive, "config", "hf_token", "--run", "a", "--json", "--reveal").stdout)[
            "value"
        ]
        == f"hf_{FAKE}a"
    )


@pytest.mark.parametrize("name", ["job.log", "job.log.gz"])
def test_redaction_is_remembered_as_a_log_grows_and_is_repaired(site, tiny, monkeypatch, name):
    monkeypatch.setattr(masking, "CHUNK", 50)
    text, pack = joined(plain) * 9, gzip.compress if name.endswith("gz") else bytes
    cuts = [0, 20, text.index(b"Fake0", 30) + 7, text.index(b"\n", 400), len(text)]
    for start, end in zip(cuts, cuts[1:], strict=False):
        site.append(name, pack(text[start:end]))
        assert site.index(redact=not start).problems == []
    assert site.index(checksum=True).bytes == 0
    next(Path(site.archive.path).glob("segments/*/text")).unlink()
    site.archive.repair()
    assert b"".join(site.archive.cat(name)) == joined(hidden) * 9
    assert (site.archive.count("lr=0.1"), site.holds(b"Fake0Fake0"), site.holds(b"fa4e")) == (9, False, False)


def test_redaction_says_that_it_leaves_stored_text_alone(site):
    site.write("a.log", "a\n")
    site.index()
    with pytest.warns(UserWarning, match="already is not masked"):
        site.index(redact=True)


@pytest.fixture
def open_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.mark.parametrize("mode, bits", [(0o600, 0o077), (0o640, 0o007)])
def test_a_new_index_is_as_private_as_its_logs(site, open_umask, tmp_path, mode, bits):
    site.write("a.log", "loss 1\n")
    (site / "a.log").chmod(mode)
    (own := tmp_path / "own.toml").write_text("[tag]\npattern = '(?P<own>\\d+)'\n")
    site.index(extractors=own, facts=True)
    site.write("b.log", "b\n")
    site.index(facts=True)
    for path in [root := Path(site.archive.path), *root.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if path.is_dir() else 0o644) & ~bits, path


@pytest.fixture
def public(open_umask):
    """A site in a folder that everyone can enter, as those of pytest are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Site(Path(folder))


@pytest.mark.parametrize("private", ["own/b.log", "own"])
def test_a_private_log_stays_out_of_an_open_index_unless_shared(public, cli, private):
    public.write("a.log", "a\n")
    public.index()
    public.write("own/b.log", "b\n")
    (public / private).chmod(0o700)
    for _ in range(2):
        done = cli(public.archive, "index")
        assert done.returncode == 2 and "own/b.log: more people can read the index" in done.stderr
    with open(public / "own/b.log") as file:
        assert cli(public.archive, "index", "-", stdin=file).returncode == 2
    assert list(public.runs()) == ["a"]
    assert public.index("own", share=True).files == 1 and public.index().problems == []


def test_what_is_written_from_a_private_index_is_private(public):
    public.write("own/a.log", "step 1 loss 2.5\n")
    (public / "own").chmod(0o700)
    assert public.index().problems == [] and os.stat(public.archive.path).st_mode & 0o777 == 0o700
    public.archive.export(public / "out")
    assert {path.stat().st_mode & 0o777 for path in (public / "out").iterdir()} == {0o600}
    os.chmod(public.archive.path, 0o750)
    public.archive.export(public / "out")
    assert {path.stat().st_mode & 0o777 for path in (public / "out").iterdir()} == {0o640}
