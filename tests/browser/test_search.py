"""An empty search gives the command line's reasons, and times are the reader's."""

import shlex
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from bench.timing import environment
from tests.browser.actions import enter, part, settle, visit
from tests.browser.conftest import ZONE
from tests.conftest import ROOT


def command(page):
    return shlex.split(page.locator(".command code").text_content())[1:]


@pytest.mark.parametrize(
    "values",
    [
        {"q": "KeyError", "host": "gpu-07"},
        {"where": "lss>1"},
        {"q": "loss", "file": "nowhere"},
        {"q": "signed"},
    ],
)
def test_an_empty_search_gives_the_command_lines_reason(page, mixed_server, mixed, cli, values):
    visit(page, mixed_server.at("search", **values))
    reasons = cli(mixed, *command(page)).stderr.splitlines()
    assert page.locator(".reason").all_text_contents() == reasons != []


@pytest.mark.parametrize("typed", ["OutOfMem", "KeyError OR ValueError", r"batch \d+"])
def test_the_search_that_was_meant_is_one_click_away(page, mixed_server, mixed, cli, typed):
    visit(page, mixed_server.at("search", q=typed))
    _, *meant = shlex.split(cli(mixed, typed, "-c").stderr.splitlines()[0].partition("Try: ")[2])
    page.locator(".reason button").first.click()
    expect(page.locator(".total")).to_have_text(f"{int(cli(mixed, *meant).stdout)} hits")


def test_times_are_shown_in_the_readers_zone(page, site, printed):
    [row] = printed("show", "pretrain-4217")
    visit(page, site.at("run", run="pretrain-4217"))
    start = datetime.fromisoformat(row["start"]).astimezone(ZoneInfo(ZONE))
    expect(page.locator(".verdict .facts")).to_contain_text(f"Started{start:%Y-%m-%d %H:%M}")


def test_times_are_typed_and_counted_in_the_readers_zone(page, mixed_server, mixed, cli):
    def count(*words):
        variables = {**environment(ROOT), "LOGSEARCH_INDEX": mixed.path, "TZ": ZONE}
        return int(cli(mixed, *words, "-c", env=variables).stdout)

    visit(page, mixed_server.at("search", q="loss", run="relaunched"))
    enter(page, "until", "2025-03-01")
    hits = count("loss", "--run", "relaunched", "--until", "2025-03-01")
    assert hits != mixed.count("loss", run="relaunched", until="2025-03-01T23:59Z")
    expect(page.locator(".total")).to_have_text(f"{hits} hits")
    assert int(cli(mixed, *command(page), "-c").stdout) == hits  # in the server's zone
    settle(page)
    (bar := part(page, "Hits over time").get_by_role("button").first).wait_for()
    expect(bar).to_have_attribute("title", "2025-03-01 05:40: 4 hits")
    bar.click()
    expect(page.locator(".total")).to_have_text("4 hits")
