"""The tables of the page and of a report say what the command line says."""

import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.actions import cells, enter, part, settle, visit
from tests.browser.conftest import ZONE
from tests.browser.mixed_logs import ATTEMPTS, COLUMNS, LONG_KEY, RELAUNCHED


def listed(page):
    settle(page)
    return part(page, "Runs").locator("a.run").all_text_contents()


def test_every_column_sorts_as_the_command_line_does(page, site, mixed):
    for column in [*COLUMNS, "outcome", "cause", "duration", "bytes"]:
        for reverse in False, True:
            visit(page, site.at("runs", column=COLUMNS, sort=column, **{"reverse": 1} if reverse else {}))
            assert listed(page) == mixed.runs(sort=column, reverse=reverse)["run"].to_pylist()


def test_the_name_filter_takes_any_case_and_keeps_longer_names(page, site):
    visit(page, site.at("runs", sort="run"))
    for typed, names in {
        "sweep-1": ["sweep-1", "sweep-10", "sweep-11", "sweep-12"],
        "  SFT- ": ["sft-baseline", "sft-high-lr"],
        "Sweep-[!1-7]": ["sweep-8", "sweep-9"],
        "exp/*-?/train": ["exp/lr1e-3/train", "exp/lr1e-4/train"],
    }.items():
        enter(page, "run", typed)
        assert listed(page) == names


def test_failures_are_counted_by_cause(page, site, printed):
    visit(page, site.url)
    groups = printed("why", "--by", "cause")
    assert cells(part(page, "Failures by cause")) == [[str(row["failures"]), row["cause"]] for row in groups]
    part(page, "Failures by cause").get_by_role("button", name="cuda_oom").click()
    assert [sorted(listed(page))] == [row["runs"] for row in groups if row["cause"] == "cuda_oom"]


@pytest.mark.parametrize("runs", [["sft-baseline", "sft-high-lr"], ["sweep-1", "pretrain-4217"]])
def test_two_runs_differ_as_diff_says(page, site, printed, runs):
    visit(page, site.at("compare", run=runs))
    rows = printed("diff", *runs, "--config", "--metrics")

    def text(row, side):
        if row["only_in"] not in (None, side):
            return "–"
        return row[side] if isinstance(row[side], str) else json.dumps(row[side])

    settings = {row["key"]: [text(row, "a"), text(row, "b")] for row in rows if row["part"] == "config"}
    assert {key: own for key, *own in cells(part(page, "Settings that differ"))} == settings != {}

    def rounded(values):
        return ["–" if it in (None, "–") else f"{float(it):.6g}" for it in values]

    shown = {key: rounded(own) for key, *own in cells(part(page, "Last metric values"))}
    metrics = {row["key"]: rounded([row["a"], row["b"]]) for row in rows if row["part"] == "metrics"}
    assert shown == metrics != {}


def test_compared_runs_and_long_keys_are_told_apart(page, site):
    visit(page, site.at("compare", run=["exp/lr1e-3/train", "exp/lr1e-4/train"]))
    differing = part(page, "Settings that differ")
    expect(differing.locator("th.shares")).to_have_text(["lr1e-3", "lr1e-4"])
    keys = differing.locator("td.key > *")
    expect(keys).to_contain_text([f"{LONG_KEY}.query_rate", f"{LONG_KEY}.value_rate"])
    assert keys.evaluate_all("all => all.every(it => it.scrollWidth <= it.clientWidth)")


def test_a_run_that_is_gone_does_not_block_a_comparison(page, site):
    visit(page, site.at("compare", run=["sft-baseline", "sft", "sft-high-lr"]))
    expect(part(page, "Runs").locator("tbody tr").nth(1)).to_contain_text(
        re.compile("no longer in|not in this")
    )
    expect(part(page, "Settings that differ").locator("th.shares")).to_have_text(
        ["sft-baseline", "sft-high-lr"]
    )
    page.get_by_label("Remove sft", exact=True).click()
    expect(page.locator("h1")).to_have_text("Comparing 2 runs")


def test_the_last_of_many_attempts_has_its_settings_and_what_it_changed(page, site, printed):
    visit(page, site.at("run", run=RELAUNCHED))
    own = [row for row in printed("config", "--run", RELAUNCHED) if row["attempt"] == ATTEMPTS]
    assert len(own) == 216
    assert cells(part(page, "Settings")) == [[row["key"], str(row["value"]), str(row["line"])] for row in own]
    last, *earlier = cells(part(page, "Attempts"))
    assert "lr: 0.1 → 0.05" in last and "→" not in str(earlier) and len(earlier) == ATTEMPTS - 1


def test_attempts_have_their_start_and_their_steps(page, site, printed):
    visit(page, site.at("run", run=RELAUNCHED))
    for row, shown in zip(
        printed("why", "--run", RELAUNCHED)[::-1], cells(part(page, "Attempts")), strict=True
    ):
        start = datetime.fromisoformat(row["start_time"]).astimezone(ZoneInfo(ZONE))
        assert {f"{start:%Y-%m-%d %H:%M}", "9 min", f"{row['first_step']}–{row['last_step']}"} <= set(shown)
    [row] = printed("why", "--run", "pretrain-4217")
    visit(page, site.at("run", run="pretrain-4217"))
    shown = part(page, "Verdict").locator(".facts > div").all_text_contents()
    assert {
        f"Job{row['job_id']}",
        f"Steps{row['first_step']}–{row['last_step']}",
        f"GPUs{row['gpus']}",
    } <= set(shown)


def test_a_run_of_one_attempt_has_one_duration(page, site, printed):
    [row] = printed("runs", "--run", "sft-baseline", "--columns", "duration")
    visit(page, site.at("run", run="sft-baseline"))
    durations = page.locator(".facts > div", has=page.get_by_text("Ran", exact=True))
    expect(durations).to_have_text([f"Ran{round(row['duration'] / 60)} min"])


def test_a_report_says_what_it_leaves_out_of_an_early_attempt(page, mixed_report):
    visit(page, mixed_report.at("run", run=RELAUNCHED, attempt=1))
    for name in "Settings", "Ranks", "Verdict":
        expect(part(page, name)).to_contain_text("This report leaves out this attempt's")


def test_the_errors_own_line_is_in_sight(page, site):
    visit(page, site.at("run", run=RELAUNCHED))
    for place in ".message", "pre.boxed mark", ".marked":
        expect(page.locator(place)).to_contain_text(f"ValueError: bad batch {ATTEMPTS}")
        expect(page.locator(place)).to_be_in_viewport()


def test_a_failed_rank_with_no_label_has_its_error(page, mixed_server, printed):
    [verdict] = printed("why", "--run", "unlabelled")
    visit(page, mixed_server.at("run", run="unlabelled"))
    expect(part(page, "Ranks").locator(".readout")).to_have_text(f"Rank 1 · node-1 · {verdict['message']}")
    page.locator(".cell.first").click()
    expect(page.locator(".marked")).to_have_attribute("data-line", str(verdict["line"]))


def test_a_mistyped_name_gets_the_closest(page, mixed_server):
    for values, offer in [
        ({"column": "lerning_rate"}, "learning_rate"),
        ({"where": "warmupp>1"}, "warmup"),
        ({"where": "warmupp>1", "sort": "run"}, "warmup"),  # when the test's result has been kept
        ({"run": "sft-baselime"}, "sft-baseline"),
    ]:
        visit(page, mixed_server.at("runs", **values))
        expect(part(page, "Runs")).to_contain_text(f"the closest: {offer}")


def test_a_total_can_be_a_column(page, mixed_server, printed):
    visit(page, mixed_server.at("runs", run="sft-baseline", column="lines"))
    [shown], [row] = cells(part(page, "Runs")), printed("runs", "--run", "sft-baseline")
    assert str(row["lines"]) in shown
