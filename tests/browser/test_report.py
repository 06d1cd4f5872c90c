from playwright.sync_api import expect

from tests.browser.actions import drag, drawn, enter, part, position, visit
from tests.web.logs import HOSTILE_RUN, MARKUP


def test_the_report_needs_no_server_and_no_network(page, cli, served_archive, tmp_path):
    file = tmp_path / "report.html"
    assert cli(served_archive, "report", "--columns", "eval_loss", "-o", file).returncode == 0
    visit(page, file.as_uri())
    names = part(page, "Runs").locator("a.run")
    expect(names).to_have_count(7)

    for name, runs in ("message", 1), ("host, gpu-07", 2):
        page.get_by_title(f"Only the runs with this {name}").first.click()
        expect(names).to_have_count(runs)
        page.go_back()

    part(page, "Failures by message").get_by_role("link", name="uncorrectable ECC").click()
    expect(page.locator(".marked")).to_contain_text("uncorrectable ECC error")
    expect(page.locator(".cell.first")).to_have_text("9")
    assert drawn(page, "lm_loss")[0][1][-1] == 3.611675
    page.go_back()

    page.get_by_role("link", name=HOSTILE_RUN, exact=True).click()
    expect(part(page, "Verdict")).to_contain_text(MARKUP)
    page.go_back()

    enter(page, "run", "sft")
    page.get_by_title("Sort by eval_loss").click()
    expect(names).to_have_text(["sft-high-lr", "sft-baseline"])
    for name in "sft-high-lr", "sft-baseline":
        page.get_by_label(f"Tick {name}").check()
    page.get_by_role("link", name="Compare 2").click()
    expect(part(page, "Settings that differ")).to_contain_text("learning_rate")
    expect(part(page, "Settings that differ")).not_to_contain_text("hidden_size")
    whole = drawn(page, "loss")
    drag(page, position(page, "loss", 70, 1.5), position(page, "loss", 110, 1.5))
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    page.get_by_label("Smoothing").select_option("0.6")
    zoomed = drawn(page, "loss")
    assert (len(whole), len(zoomed)) == (2, 4) and len(zoomed[0][0]) < len(whole[0][0]) / 3
    assert page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)") == []
