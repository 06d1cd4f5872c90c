"""What the reader has chosen stays, and what failed comes back."""

from playwright.sync_api import expect

from tests.browser.actions import cells, part, settle, state, visit
from tests.browser.mixed_logs import ATTEMPTS, RELAUNCHED


def slow_click(page, target):
    """As a hand does it: the answer to what was typed arrives while the button is down."""
    box = target.bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.wait_for_timeout(500)
    page.mouse.up()


def test_choosing_runs_keeps_the_table_and_the_charts(page, site):
    visit(page, site.at("runs", run="sweep-1", sort="loss", tick=["sweep-1", "sweep-10"]))
    page.get_by_role("link", name="Compare 2").click()
    page.get_by_label("Smoothing").select_option("0.9")
    page.reload()
    page.get_by_role("link", name="Choose runs").click()
    assert (state(page)["run"], state(page)["sort"]) == (["sweep-1"], ["loss"])
    page.get_by_label("Tick sweep-11").check()
    page.get_by_role("link", name="Compare 3").click()
    expect(page.locator("h1")).to_have_text("Comparing 3 runs")
    expect(page.get_by_label("Smoothing")).to_have_value("0.9")


def test_a_click_just_after_typing_counts(page, site):
    for name, view in ("Compare 1", "Comparing 1 run"), ("sft-high-lr", "sft-high-lr"):
        visit(page, site.at("runs", run="sf", tick="sft-baseline"))
        page.locator("input[name=run]").press("End")
        page.keyboard.type("t")
        slow_click(page, page.get_by_role("link", name=name, exact=True))
        expect(page.locator("h1")).to_have_text(view)
        page.go_back()
        expect(page.locator("input[name=run]")).to_have_value("sft")


def test_back_finds_a_verdict_as_it_was(page, mixed_server):
    visit(page, mixed_server.at("run", run=RELAUNCHED))
    page.locator(".marked a.line").click()
    expect(page.locator(".log .marked")).to_be_visible()
    page.go_back()
    for place in "pre.boxed mark", ".marked":
        expect(page.locator(place)).to_be_in_viewport()


def test_choosing_an_attempt_keeps_the_list_open_and_the_keyboard_in_it(page, site):
    visit(page, site.at("run", run=RELAUNCHED))
    cells(part(page, "Attempts"))
    (button := page.get_by_role("button", name="Attempt 23")).click()
    expect(page.locator(".message")).to_contain_text("bad batch 23")
    expect(button).to_be_focused()
    expect(button).to_have_attribute("aria-current", "true")
    page.reload()
    expect(part(page, "Attempts").locator("tbody tr")).to_have_count(ATTEMPTS)


def test_errors_go_with_one_click_or_when_the_server_is_back(page, mixed_server, complaints):
    def refuse(route):
        route.fulfill(status=500, content_type="application/json", body='{"error": "out of order"}')

    visit(page, mixed_server.url)
    page.route(curves := "**/api/curve?*", refuse)
    visit(page, mixed_server.at("run", run="sft-baseline"))
    assert page.get_by_role("alert").count() > 1
    page.unroute(curves)
    page.get_by_role("button", name="Try again").first.click()
    settle(page)
    expect(page.get_by_role("alert")).to_have_count(0)

    page.route(everything := "**/api/**", lambda route: route.abort())
    visit(page, mixed_server.at("search", q="loss"))
    expect(part(page, "Hits").get_by_role("alert")).to_contain_text("The server does not answer.")
    page.unroute(everything)
    expect(page.locator(".total")).to_contain_text("hits")
    expect(page.locator(".failure")).to_have_count(0)
    complaints[:] = [text for text in complaints if "Failed to load resource" not in text]
