import base64
import gzip
import json
import re

from logsearch.web import report as reporting
from tests.web.logs import SECRETS


def answers_in(html):
    return gzip.decompress(base64.b64decode(re.search('id="answers">(.*?)<', html)[1])).decode()


def test_since_makes_a_digest_of_that_time(cli, served_archive, tmp_path):
    done = cli(
        served_archive,
        "report",
        "--since",
        "2025-06-03",
        "--failed",
        "--run",
        "pretrain",
        "-o",
        tmp_path / "a.html",
    )
    assert (done.returncode, done.stdout) == (0, "") and "2 runs" in done.stderr
    data = json.loads(answers_in((tmp_path / "a.html").read_text("utf-8")))
    assert {row["cause"] for row in data["failures"]["messages"]["rows"]} == {"ecc", "collective_timeout"}
    [around] = dict(data["details"])["pretrain-4217"]["log"].values()
    assert [row["line"] for row in around["rows"]] == list(range(269, 286))


def test_with_no_runs_or_no_folder_nothing_is_written(cli, served_archive, tmp_path):
    assert cli(served_archive, "report", "--until", "1999-01-01", "-o", tmp_path / "a.html").returncode == 1
    done = cli(served_archive, "report", "--run", "bars", "-o", tmp_path / "none/a.html")
    assert done.returncode == 2 and "No such file" in done.stderr
    assert not list(tmp_path.iterdir())


def test_failures_get_the_details_and_credentials_stay_out(served_archive, monkeypatch):
    monkeypatch.setattr(reporting, "MOST_DETAILED", 3)
    made = reporting.report(served_archive, [], None, None, False, ["hf_token", "password"])
    text = answers_in(made.html)
    assert (made.runs, made.detailed) == (7, 3)
    assert {own["attempts"]["rows"][-1]["outcome"] for _, own in json.loads(text)["details"]} == {"failed"}
    assert "db.example" in text and [secret for secret in SECRETS if secret in text + made.html] == []
    assert "<img src=x" not in made.html
