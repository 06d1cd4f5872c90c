"""The view of a log shows every record or says that it is folded, and a link opens the text that it is about."""

import pytest
from playwright.sync_api import expect

from bench.browsing import serving
from logsearch import Archive
from tests.browser.actions import enter, part, settle, state, visit
from tests.reports.logs import traceback

STEPS = 1500


def bar(count: int, note: str = "") -> str:
    return f" 50%|#####     | {count}/9000 [00:01<00:01,  9.00it/s{note}]"


@pytest.fixture(scope="module")
def bars(tmp_path_factory, index_of):
    """`lines.log` has folds across lines, `returns.log` has but one line, and `long.log` a very long record."""
    folder = tmp_path_factory.mktemp("bars")
    steps = [
        f"{bar(3 * n)}\n\n{bar(3 * n + 1)}\r{bar(3 * n + 2)}\n[rank{n % 2}]: step {n} done\n"
        for n in range(STEPS)
    ]
    (folder / "lines.log").write_text("".join(steps))
    (folder / "returns.log").write_text("".join(steps).replace("\n", "\r"))
    (folder / "folded.log").write_text(
        "start\n" + "\r".join(bar(n, f", seen={n + 7000}") for n in range(500)) + "\n"
    )
    (folder / "long.log").write_text("start\n" + "filler é " * 5000 + "needle" + " rest" * 5000 + " finish\n")
    archive = index_of(folder)
    with serving(archive.path) as server:
        yield archive, server


ROWS = "all => all.map(({ row }) => [row.line, row.record, row.redraws, row.pieces.join('')])"


@pytest.mark.parametrize("name", ["lines.log", "returns.log"])
@pytest.mark.parametrize(("button", "direction"), [("Start", 1), ("End", -1)])
def test_scrolling_through_a_log_shows_what_view_does(page, bars, name, button, direction):
    archive, server = bars
    whole = archive.view(name, after=4 * STEPS).select(["line", "redraws", "text"]).to_pylist()
    visit(page, server.at("log", file=name))
    page.get_by_role("button", name=button).click()
    seen, before = {}, None
    while len(seen) != before:
        settle(page)
        before, rows = len(seen), page.locator(".record").evaluate_all(ROWS)
        seen |= {(line, record): [line, redraws, text] for line, record, redraws, text in rows}
        page.evaluate(f"scrollBy(0, {direction} * 1e6), new Promise(requestAnimationFrame)")
    shown = [seen[position] for position in sorted(seen)]
    assert sum(1 + redraws for _, redraws, _ in shown) == archive.count("*", file=name) == 4 * STEPS
    assert (
        shown[2:] == [list(row.values()) for row in whole][2 - len(shown) :]
    )  # the line of `view` folds apart
    assert len(rows) < len(shown)


def test_a_hit_in_a_folded_bar_opens_and_so_does_the_fold(page, bars):
    visit(page, bars[1].at("search", q="seen=7300"))
    page.locator("a.record").click()
    expect(page.locator(".marked .text")).to_have_text(bar(300, ", seen=7300"))
    expect(page.locator(".marked mark")).to_have_text("seen=7300")
    page.get_by_role("button", name="299 redraws folded").click()
    page.get_by_role("button", name="100 redraws folded").click()
    page.get_by_role("button", name="198 redraws folded").click()
    expect(page.locator(".record .text")).to_have_text(
        ["start", *(bar(n, f", seen={n + 7000}") for n in range(500))]
    )


def test_a_hit_far_into_a_record_opens_and_so_does_the_rest(page, bars):
    visit(page, bars[1].at("search", q="needle"))
    page.locator("a.record").click()
    expect(page.locator(".marked mark")).to_have_text("needle")
    expect(page.locator(".marked mark")).to_be_in_viewport()
    expect(page.locator(".marked .fold")).to_have_count(2)
    page.get_by_role("button", name="more bytes").last.click()
    expect(page.locator(".marked .text")).to_have_text(next(bars[0].search("needle")).text)


def test_clearing_the_rank_filter_keeps_the_place(page, bars):
    visit(page, bars[1].at("log", file="lines.log"))
    enter(page, "rank", "1")
    settle(page)
    page.get_by_text("step 121 done").evaluate("it => it.scrollIntoView()")
    enter(page, "rank", "")
    expect(page.get_by_text("step 122 done")).to_be_in_viewport()


def test_hits_and_links_open_their_own_version_of_an_overwritten_log(page, tmp_path):
    def write(word, lines, error):
        warning = f"WARNING the {word} disk is slow\n"
        steps = "".join(f"{word} step {n} | loss {1 / n:.4f}\n" for n in range(1, lines))
        log.write_text(warning + steps + traceback(error))
        archive.index(log)

    log, archive = tmp_path / "job.log", Archive(tmp_path / "index")
    write("old", 600, "KeyError: 'first'")
    with serving(archive.path) as server:
        visit(page, server.at("log", file="job.log", line=5))
        write("new", 900, "ValueError: second")
        expect(page.locator(".notice")).to_contain_text("This file has been overwritten.")
        page.get_by_role("button", name="End").click()
        expect(page.locator(".record").last).to_contain_text("KeyError: 'first'")
        assert state(page)["version"] == ["1"] and "new" not in page.locator(".records").text_content()
        page.get_by_label("Version").select_option("2")
        expect(page.locator(".record").first).to_contain_text("the new disk")

        visit(page, server.at("search", q="step 300"))
        expect(page.locator(".group .version")).to_have_text(["version 1 of 2", "version 2 of 2"])
        page.locator("a.record").first.click()
        expect(page.locator(".marked")).to_contain_text("old step 300")

        visit(page, server.at("run", run="job", attempt=1))
        expect(page.locator(".marked")).to_contain_text("KeyError: 'first'")
        for link, text in [
            (part(page, "Verdict").locator("a.place"), "KeyError: 'first'"),
            (page.locator("tr", has_text="the old disk").get_by_role("link"), "the old disk"),
        ]:
            link.click()
            expect(page.locator(".log .marked")).to_contain_text(text)
            page.go_back()
        page.get_by_label("Chart of loss", exact=True).press("Home")
        page.keyboard.press("Enter")
        expect(page.locator(".log .marked")).to_contain_text("old step 1 ")

        visit(page, server.at("log", file="job.log", line=7))
        expect(page.locator(".notice")).to_contain_text("does not say which of this file's 2 versions")
        page.goto("about:blank")
