"""The answers about hosts, chains and like failures agree with `Archive`, are bounded, and hold no credentials."""

import json
from datetime import datetime

import pytest

from bench.cluster_year import write_year
from logsearch.web import report_cluster
from logsearch.web.questions import cluster as questions
from logsearch.web.questions import paging, reply, run
from logsearch.web.questions.asked import Asked
from logsearch.web.report import report
from tests.web.cluster_logs import BAD_HOST, CHAIN, HOSTILE_CHAIN, HOSTILE_HOST, XID
from tests.web.logs import SECRETS
from tests.web.test_questions import answer_of
from tests.web.test_report import answers_in


@pytest.fixture
def ask(cluster):
    return lambda question, **values: answer_of(cluster, question, **values)


def column(answer, name):
    return [row[name] for row in answer["rows"]]


def text_at(archive, place):
    [row] = answer_of(archive, "log", **{**place, "text": None}, before=0, after=0)["rows"]
    return "".join(row["pieces"])


@pytest.mark.parametrize("since", [None, "2025-06-11T12:00Z"])
def test_a_hosts_lists_are_as_long_as_its_counts(ask, cluster, since):
    rows = cluster.hosts(since=since).to_pylist()
    assert column(ask("hosts", since=since), "host") == [row["host"] for row in rows] != []
    for row in rows:
        own, visits = (ask(question, host=row["host"], since=since) for question in ("host", "visits"))
        assert (own["blamed"]["total"], own["faults"]["total"]) == (row["failures"], row["events"])
        assert sorted(column(own["blamed"], "run")) == row["runs"]
        assert sorted(column(visits, "run")) == cluster.why(host=row["host"], since=since)["run"].to_pylist()
        assert column(visits, "end_time") == sorted(column(visits, "end_time"), reverse=True)


@pytest.mark.parametrize(
    ("typed", "hosts"),
    [
        (" GPU-7", ["gpu-70", "gpu-71", "gpu-72"]),
        ("gpu-[02-03,69]", ["gpu-03", "gpu-02", "gpu-69"]),
        ("x", []),
    ],
)
def test_hosts_are_filtered_by_a_part_of_their_name_or_by_a_list(ask, typed, hosts):
    assert column(ask("hosts", host=typed), "host") == hosts


def test_every_line_that_a_verdict_cites_opens(ask, cluster):
    cited = []
    for name in set(cluster.why()["run"].to_pylist()):
        [row] = ask("attempts", run=name)["rows"]
        cited += [{**row["place"], "text": row["text"]}] * bool(row["line"]) + row["evidence"]["rows"]
    assert {"sacct", f"nodes/{BAD_HOST}", CHAIN} <= {place["run"] for place in cited}
    for place in cited:
        # A flight recorder's dump is one line, of which the evidence is a summary.
        assert place["text"] in text_at(cluster, place) or place["file"].endswith(".json")


def test_evidence_opens_the_version_that_has_it(tmp_path, index_of):
    header, row = (
        "JobID|State|Start|End|NodeList\n",
        "{}|NODE_FAIL|2025-06-15T01:00:00|2025-06-15T01:05:00|n1\n",
    )
    logs = tmp_path / "logs"
    logs.mkdir()
    (logs / "slurm-4001.out").write_text("2025-06-15 01:01:00 step 1 | loss 2.0\n")
    (logs / "sacct.txt").write_text(header + "".join(map(row.format, range(4001, 4020))))
    (logs / "n1.log").write_text(f"2025-06-15T01:04:30+0000 n1 {XID}\n" * 9)
    archive = index_of(logs, timezone="UTC")
    (logs / "sacct.txt").write_text(header + "".join(map(row.format, range(50002, 50030))))
    (logs / "n1.log").write_text("2025-06-16T00:00:00+0000 n1 systemd[1]: Rotated the log.\n" * 9)
    archive.index(logs)
    [verdict] = answer_of(archive, "attempts", run="slurm-4001")["rows"]
    assert text_at(archive, verdict["place"]).startswith("4001|NODE_FAIL")
    assert XID in text_at(archive, verdict["evidence"]["rows"][0])


@pytest.mark.parametrize("name", [CHAIN, HOSTILE_CHAIN])
def test_a_chain_has_the_costs_of_goodput_and_the_points_of_metrics(ask, cluster, name):
    [row] = [row for row in cluster.goodput().to_pylist() if row["chain"] == name]
    own = ask("chain", chain=name)
    assert column(own["links"], "run") == row["runs"]
    assert column(ask("chains", run=row["runs"][-1][-5:]), "chain") == [name]
    for key in "attempts", "failures", "gpu_hours", "lost_gpu_hours", "redone_steps", "goodput":
        assert own[key] == row[key]
    assert "loss" in ask("chain_metrics", chain=name)["rows"][0]["metrics"]
    points = cluster.metrics("loss", run=name, chain=True)
    [line] = ask("curve", chain=name, name="loss")["rows"]
    assert (line["points"]["x"], line["points"]["y"]) == (
        points["step"].to_pylist(),
        points["value"].to_pylist(),
    )
    assert [line["files"][number]["file"] for number in line["points"]["file"]] == points["file"].to_pylist()
    assert "closest: loss" in ask("curve", chain=name, name="losss")["hint"]


def test_like_failures_are_those_of_why(ask, cluster, monkeypatch):
    first, second, last = (f"jobs/sft-32k-{id}" for id in (52117, 52163, 52274))
    [group] = cluster.why(like=last, by="message").to_pylist()
    for earlier, (name, others) in enumerate(
        {first: [last, second], second: [last, first], last: [second, first]}.items()
    ):
        own = ask("alike", run=name)
        assert (own["earlier"], own["count"], column(own, "run")) == (earlier, group["count"], others)
        assert datetime.fromisoformat(own["first_seen"]) == group["first_seen"]
    monkeypatch.setattr(run, "MOST_ALIKE", 1)
    assert (column(own := ask("alike", run=last), "run"), own["total"]) == ([second], 2)


def test_a_run_that_is_no_job_has_its_kind_and_no_outcome(ask, cluster):
    kinds = {row["run"]: row["kind"] for row in cluster.runs().to_pylist()}
    for kind in "node", "accounting", "other":
        rows = ask("runs", kind=kind, sort="run")["rows"]
        assert [row["run"] for row in rows] == [name for name in kinds if kinds[name] == kind] != []
        assert {(row["kind"], row["outcome"]) for row in rows} == {(kind, None)}
        assert (ask("attempts", run=rows[0]["run"])["kind"], ask("failures", kind=kind)["failed"]) == (
            kind,
            0,
        )


def test_long_tables_are_paged_or_cut(tmp_path, index_of, monkeypatch):
    write_year(tmp_path / "year", groups=5, nodes=8, seed=1)
    archive = index_of(tmp_path / "year", timezone="UTC")
    monkeypatch.setattr(paging, "PAGE", 3)
    monkeypatch.setattr(questions, "_MOST_ATTEMPTS", 2)
    for question, key, values, expected in [
        ("hosts", "host", {}, archive.hosts()),
        ("chains", "chain", {}, archive.goodput()),
        (
            "visits",
            "run",
            {"host": "gpu-0001"},
            archive.why(host="gpu-0001").sort_by([("end_time", "descending")]),
        ),
    ]:
        pages = [answer_of(archive, question, page=n + 1, **values) for n in range(-(-len(expected) // 3))]
        assert [name for page in pages for name in column(page, key)] == expected[key].to_pylist()
        assert len(pages) > 1 and answer_of(archive, question, page=99, **values) == pages[-1]
    links = answer_of(archive, "chain", chain=archive.goodput()["chain"][0].as_py())["links"]
    assert (column(links, "resumed"), links["total"]) == ([900, 1200], 5)


def test_no_answer_and_no_report_holds_a_credential(cluster):
    values = {"host": HOSTILE_HOST, "run": HOSTILE_CHAIN}
    texts = [json.dumps(answer_of(cluster, question, **values)) for question in ("hosts", "host", "attempts")]
    texts += [answers_in(report(cluster, [HOSTILE_CHAIN], None, None, False, []).html)]
    for text in texts:
        assert "password=" in text and SECRETS[1] not in text


def test_a_report_has_pages_of_the_first_hosts_and_chains_of_its_time(cluster, monkeypatch):
    monkeypatch.setattr(report_cluster, "MOST_HOSTS", 1)
    data = report_cluster.cluster_of(cluster, [], None, "2025-06-14")
    assert column(data["hosts"], "host") == cluster.hosts(until="2025-06-14")["host"].to_pylist()
    assert [list(dict(data[table]["pages"])) for table in ("hosts", "chains")] == [[BAD_HOST], [CHAIN]]


@pytest.mark.parametrize(
    ("question", "values", "message"),
    [
        ("host", {"host": "gpu-033"}, f"closest: {BAD_HOST}"),
        ("host", {"host": BAD_HOST, "since": "1h"}, "in that time"),
        ("hosts", {"since": "soon"}, "soon"),
        ("visits", {}, "gives no host"),
        ("chain", {"chain": "jobs/llama-7b-52140"}, "no chain is named"),
        ("curve", {"chain": "gone#2", "name": "loss"}, "no chain is named"),
        ("alike", {"run": "jobs/llama-7b-52290"}, "has no failure"),
    ],
)
def test_bad_parameters_are_explained(cluster, question, values, message):
    status, body = reply(cluster, question, Asked.of(**values))
    assert status == 400 and message in json.loads(body)["error"]
