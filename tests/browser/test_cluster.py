"""The views of hosts, of chains and of like failures say what the command line says, served and in a report."""

import json
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from bench.browsing import serving
from bench.cluster_year import write_year
from tests.browser.actions import cells, drawn, enter, part, position, settle, state, visit
from tests.browser.conftest import ZONE
from tests.web.cluster_logs import BAD_HOST, CHAIN, HOSTILE_CHAIN, HOSTILE_HOST
from tests.web.logs import MARKUP, SECRETS


@pytest.fixture(scope="module", params=["cluster_server", "cluster_report"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def printed(cli, cluster):
    return lambda *words: list(map(json.loads, cli(cluster, *words, "--json").stdout.splitlines()))


def local(time):
    return f"{datetime.fromisoformat(time).astimezone(ZoneInfo(ZONE)):%Y-%m-%d %H:%M}" if time else ""


def place(row):
    return f"{Path(row['file']).name}:{row['line']}" if row["file"] else ""


def facts(region):
    settle(region.page)
    pairs = region.locator(".facts > div").evaluate_all(
        "all => all.map(it => [...it.children].map(each => each.textContent))"
    )
    return dict(pairs)


def citations(region):
    return region.locator(".citations li").evaluate_all(
        "all => all.map(it => [...it.children].map(each => each.textContent))"
    )


def other_evidence(row):
    return [[place(each), each["text"].strip()] for each in row["evidence"] if place(each) != place(row)]


def test_the_hosts_are_those_of_the_command(page, site, printed):
    visit(page, site.url)
    page.get_by_role("navigation").get_by_text("Hosts").click()
    assert cells(part(page, "Hosts")) == [
        [
            row["host"],
            str(row["attempts"]),
            str(row["failures"]),
            ", ".join(row["causes"]),
            str(row["events"]),
        ]
        + [local(row["last_failure"]), row["text"] or "", place(row)]
        for row in printed("hosts")
    ]
    enter(page, "host", "GPU-7")
    assert [row[0] for row in cells(part(page, "Hosts"))] == ["gpu-70", "gpu-71", "gpu-72"]


def test_a_host_has_its_failures_their_evidence_and_its_attempts(page, site, printed):
    visit(page, site.at("hosts"))
    page.get_by_role("link", name=BAD_HOST, exact=True).click()
    rows = sorted(printed("why", "--host", BAD_HOST), key=lambda row: row["end_time"], reverse=True)
    shown = cells(part(page, "Attempts that ran there"))
    assert [each[:4] for each in shown] == [
        [row["run"], row["job_id"], row["user"], local(row["start_time"])] for row in rows
    ]
    blamed = [row for row in rows if BAD_HOST in row["blamed_hosts"]]
    assert len(blamed) == len(cells(part(page, "Faults in its own log"))) == 3
    assert citations(part(page, "Failures blamed on it")) == [
        line for row in blamed for line in [[place(row), row["message"].strip()], *other_evidence(row)]
    ]
    part(page, "Attempts that ran there").get_by_title(rows[0]["run"], exact=True).click()
    expect(page.locator(".verdict h2")).to_contain_text(rows[0]["cause"])


def test_each_line_of_evidence_opens_its_log_there(page, cluster_server):
    visit(page, cluster_server.at("host", host=BAD_HOST))
    lines = citations(part(page, "Failures blamed on it"))
    assert {name.partition(":")[0] for name, _ in lines} >= {"sacct.txt", f"{BAD_HOST}.log"}
    for name, text in lines:
        part(page, "Failures blamed on it").get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".log .marked")).to_have_attribute("data-line", name.partition(":")[2])
        expect(page.locator(".log .marked")).to_contain_text(text)
        page.go_back()


def test_a_nodes_lines_stay_text_and_hide_credentials(page, site):
    for view, values in ("hosts", {}), ("host", {"host": HOSTILE_HOST}), ("run", {"run": HOSTILE_CHAIN}):
        visit(page, site.at(view, **values))
        expect(page.locator("main")).to_contain_text(f"{MARKUP} password=")
        assert SECRETS[1] not in page.locator("main").inner_html()


def test_the_chains_are_those_of_goodput(page, site, printed):
    def known(number, form):
        return "unknown" if number is None else format(number, form)

    visit(page, site.url)
    page.keyboard.press("g")
    rows = printed("goodput")
    assert [row["goodput"] is None for row in rows] == [False, True]
    assert cells(part(page, "Chains")) == [
        [row["chain"], str(row["attempts"]), str(row["failures"]), known(row["gpu_hours"], ",.1f")]
        + [known(row["lost_gpu_hours"], ",.1f"), f"{row['redone_steps']:,}", known(row["goodput"], ".1%")]
        for row in rows
    ]
    enter(page, "run", "52188")
    assert [row[0] for row in cells(part(page, "Chains"))] == [CHAIN]


@pytest.mark.parametrize("name", [CHAIN, HOSTILE_CHAIN])
def test_a_chain_is_one_curve(page, site, printed, name):
    visit(page, site.at("chains"))
    page.get_by_title(name, exact=True).click()
    points = printed("metrics", "loss", "--chain", "--run", name)
    assert drawn(page, "loss") == [[[row["step"] for row in points], [row["value"] for row in points]]]
    [row] = printed("goodput", "--run", name)
    assert [each[0] for each in cells(part(page, "Attempts"))] == row["runs"][::-1]
    assert facts(page.locator("main"))["Redone steps"] == f"{row['redone_steps']:,}"


def test_a_point_of_a_chain_opens_the_log_of_its_own_job(page, cluster_server):
    visit(page, cluster_server.at("chain", chain=HOSTILE_CHAIN))
    page.mouse.click(*position(page, "loss", 40, 2.25))
    expect(page.locator(".log .marked")).to_contain_text("step 40 | loss 2.250")
    assert state(page)["file"][0].endswith("61002.out")


@pytest.mark.parametrize("job", ["52140", "52188", "52231", "52312"])
def test_a_verdict_says_what_it_points_at_as_why_does(page, site, printed, cli, cluster, job):
    [row] = printed("why", "--job", job)
    visit(page, site.at("run", run=row["run"]))
    verdict, words = part(page, "Verdict"), cli(cluster, "why", "--job", job).stdout
    sentences = verdict.locator(".suspects, .points").all_text_contents()
    assert len(sentences) == 1 + bool(row["suspects"])
    for sentence in sentences:
        assert f"  {sentence.lower().removesuffix('.')}\n" in words
    assert citations(verdict) == other_evidence(row) != []
    shown = facts(verdict)
    assert [shown.get(name) for name in ("Job", "User", "Started", "Hosts", "Chain")] == [
        *(job, row["user"], local(row["start_time"]), ", ".join(row["hosts"]), row["chain"])
    ]
    expect(verdict.locator(".marked")).to_contain_text(row["text"])
    expect(page.locator(".host.blamed > span")).to_have_text(row["blamed_hosts"])


def test_all_hosts_of_an_attempt_can_be_seen(page, site):
    visit(page, site.at("run", run=HOSTILE_CHAIN.replace("61001", "61002")))
    part(page, "Verdict").get_by_role("button", name="2 more").click()
    part(page, "Verdict").get_by_role("link", name="gpu-72").click()
    expect(page.locator("h1")).to_have_text("gpu-72")


def test_a_failure_says_whether_it_was_seen_before(page, site, printed):
    first, second, last = (row["run"] for row in printed("why", "--like", "sft-32k-52274"))
    [group] = printed("why", "--like", last, "--by", "message")
    visit(page, site.at("run", run=last))
    seen = part(page, "Seen before")
    expect(seen).to_contain_text("Yes, 2 times before this one.")
    assert facts(seen) == {
        "In all": f"{group['count']} attempts of {group['runs']} runs",
        "First seen": local(group["first_seen"]),
        "Last seen": local(group["last_seen"]),
    }
    assert [row[1] for row in cells(seen)] == [second, first]
    seen.get_by_title(first, exact=True).click()
    expect(seen).to_contain_text("This was the first time")
    visit(page, site.at("run", run=CHAIN))
    expect(seen).to_contain_text("No other attempt has failed in this way.")
    visit(page, site.at("run", run="jobs/llama-7b-52290"))
    expect(seen).to_have_count(0)


def test_like_failures_lead_to_their_runs(page, cluster_server, printed):
    visit(page, cluster_server.at("run", run="jobs/sft-32k-52274"))
    page.get_by_role("link", name="Show the 3 runs").click()
    runs = [row["run"] for row in printed("why", "--like", "sft-32k-52274")]
    assert sorted(row[1] for row in cells(part(page, "Runs"))) == runs


def test_a_run_that_is_no_job_does_not_look_like_one(page, site, printed):
    words = {"node": "node log", "accounting": "accounting", "other": "other files"}
    visit(page, site.at("runs", sort="run"))
    rows = printed("runs", "--columns", "outcome")
    assert [row[1:3] for row in cells(part(page, "Runs"))] == [
        [row["run"], words.get(row["kind"], row["outcome"])] for row in rows
    ]
    page.get_by_label("Kind").select_option("accounting")
    assert [row[1] for row in cells(part(page, "Runs"))] == ["more-sacct", "sacct"]
    visit(page, site.at("compare", run=["sacct", CHAIN]))
    assert [row[2] for row in cells(part(page, "Runs"))] == ["accounting", "failed"]
    visit(page, site.at("run", run=f"nodes/{BAD_HOST}"))
    expect(part(page, "No job")).to_contain_text("a node's own log")
    expect(page.locator(".outcome, .chart")).to_have_count(0)
    page.get_by_role("link", name=BAD_HOST, exact=True).click()
    expect(part(page, "Failures blamed on it")).to_contain_text("Xid")


def test_many_hosts_come_in_pages(page, tmp_path, index_of):
    write_year(tmp_path / "year", groups=3, nodes=120, seed=1)
    archive = index_of(tmp_path / "year", timezone="UTC")
    with serving(archive.path) as server:
        visit(page, server.at("hosts"))
        page.get_by_role("button", name="Next").click()
        expect(page.locator(".pager")).to_contain_text("101–120 of 120 hosts")
        assert [row[0] for row in cells(part(page, "Hosts"))] == archive.hosts()["host"].to_pylist()[100:]
        page.get_by_label("When it ended").select_option("24h")
        expect(part(page, "Hosts")).to_have_text("No host matches.")
        page.goto("about:blank")
