import re

from playwright.sync_api import expect

from bench.browsing import serving
from logsearch import Archive
from tests.browser.actions import chart, drag, drawn, enter, part, position, settle, state, visit
from tests.web.logs import HOSTILE_RUN, LONG_LINES, MARKUP, SECRETS, SPIKE


def test_runs_are_filtered_sorted_and_restored(page, server):
    visit(page, server.url)
    names = part(page, "Runs").locator("a.run")
    expect(names).to_have_count(7)
    part(page, "Failures by host").get_by_role("button", name="gpu-07").click()
    expect(names).to_have_count(2)
    expect(part(page, "Failures by message")).to_contain_text("2 failed attempts")
    page.get_by_role("button", name="host: gpu-07").click()
    expect(names).to_have_count(7)
    page.get_by_title("Only the runs with this message").first.click()
    expect(names).to_have_count(1)
    page.go_back()
    enter(page, "run", "sft")
    page.get_by_label("Add a setting or metric").fill("eval_loss")
    page.keyboard.press("Enter")
    page.get_by_title("Sort by eval_loss").click()
    expect(names).to_have_text(["sft-high-lr", "sft-baseline"])
    page.get_by_title("Sort by eval_loss").click()
    expect(names).to_have_text(["sft-baseline", "sft-high-lr"])
    page.go_back()
    page.reload()
    expect(names).to_have_text(["sft-high-lr", "sft-baseline"])
    expect(part(page, "Runs")).to_contain_text("0.9903")
    enter(page, "run", "nothing like it")
    expect(part(page, "Runs")).to_contain_text("No run matches.")


def test_going_back_from_a_table_that_has_only_its_names_restores_the_last(page, server):
    visit(page, server.at("runs", run="sft"))
    held = []
    page.route(
        slow := lambda url: "api/runs?run=pre" in url and "bare" not in url, lambda route: held.append(route)
    )
    enter(page, "run", "pre")
    expect(part(page, "Runs")).to_contain_text("working…")
    enter(page, "run", "sft")
    expect(part(page, "Runs").locator("a.run")).to_contain_text(["sft", "sft"])
    page.unroute(slow)


def test_runs_are_compared_by_keyboard_alone(page, server):
    visit(page, server.at("runs", run="sft", sort="run"))
    page.evaluate("document.activeElement.blur()")
    for key in "jxjxc":
        page.keyboard.press(key)
    expect(part(page, "Settings that differ")).to_contain_text("learning_rate")
    expect(part(page, "Settings that differ")).not_to_contain_text("seed")
    assert [y[-1] for _, y in drawn(page, "eval_loss")] == [1.0792, 0.9903]
    chart(page, "eval_loss").focus()
    for key in "ArrowDown", "End", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".marked")).to_contain_text("'eval_loss': 0.9903")


def test_a_long_table_keeps_its_buttons_in_sight(page, archive_of):
    logs = {f"job{number}.log": "started\n" for number in range(130)}
    logs["job0.log"] = f"srun: error: {'long-' * 12}name: task 3: Segmentation fault (core dumped)\n"
    with serving(archive_of(logs).path) as server:
        visit(page, server.at("runs", sort="run"))
        expect(part(page, "Failures by host").get_by_text("Causes")).to_be_in_viewport(ratio=1)
        page.get_by_role("checkbox").last.check()
        expect(page.get_by_role("link", name="Compare 1")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Next")).to_be_in_viewport()
        page.get_by_role("button", name="Next").click()
        expect(page.get_by_role("checkbox")).to_have_count(30)
        expect(page.get_by_role("checkbox").first).to_be_in_viewport()
        page.goto("about:blank")


def test_what_tells_runs_ranks_and_attempts_apart_is_shown(page, archive_of):
    def log(name, ranks):
        lines = (
            f"[rank{rank}]: step {step} | loss {rank + 1 / step}\n" for step in range(1, 9) for rank in ranks
        )
        return f"Namespace(seed=1, output='{'/a/long/path' * 20}/{name}')\n" + "".join(lines)

    logs = {f"{name}.log": log(name, [0, 1]) for name in ("first", "second")}
    logs |= {f"t/none_k2j4h5g6/attempt_{n}/0/stdout.log": log("t", [0]) for n in (2, 3, 10)}
    with serving(archive_of(logs).path) as server:
        visit(page, server.at("compare", run=["first", "second"]))
        expect(part(page, "Settings that differ").locator("td.shares")).to_have_text(
            ["…ng/path/first", "…ng/path/second"]
        )
        expect(page.locator(".remark:has(.stroke)")).to_have_text(["rank 0", "rank 1"])
        visit(page, server.at("run", run="t/none_k2j4h5g6"))
        chart(page, "loss").press("End")
        expect(page.locator(".chart .readout")).to_contain_text(re.compile("attempt [123]"))
        expect(part(page, "Files").locator(".folders")).to_contain_text(["_2/", "_3/", "_10/"])
        visit(page, server.at("search", q="output", run="second"))
        expect(page.locator(".group")).to_have_text("second")
        page.goto("about:blank")


def test_a_chart_that_was_out_of_sight_takes_the_new_theme(page, server):
    visit(page, server.at("run", run="long"))
    paper = chart(page, "loss").locator(".main-svg").first
    before = paper.evaluate("it => getComputedStyle(it).backgroundColor")
    for key in "rt":
        page.keyboard.press(key)
        settle(page)
    page.go_back()
    expect(paper).not_to_have_css("background-color", before)


def test_a_failed_run(page, server):
    visit(page, server.at("run", run="pretrain-4217"))
    expect(part(page, "Verdict").get_by_role("heading").first).to_have_text("ecc on rank 9 (gpu-07)")
    expect(part(page, "Verdict").locator("pre.boxed")).to_contain_text(
        "loss.backward()\nRuntimeError: CUDA error"
    )
    expect(part(page, "NCCL communicators")).to_contain_text("16 of 16")
    enter(page, "setting", "batch")
    expect(part(page, "Settings").locator("tbody tr")).to_have_count(2)
    page.get_by_role("link", name="pretrain-4217.out:277").click()
    expect(page.locator(".marked")).to_contain_text("uncorrectable ECC error")
    expect(page.locator(".marked")).to_be_in_viewport()


def test_the_suspect_of_a_hang_stands_out_in_both_themes(page, server):
    visit(page, server.at("run", run="pretrain-4242"))
    expect(page.locator(".host.blamed > span")).to_have_text("gpu-07")
    expect(page.locator(".cell.suspect")).to_have_text("5")
    colours = set()
    for _ in range(2):
        page.keyboard.press("t")
        colours.update(
            page.locator(".cell").evaluate_all("all => all.map(it => getComputedStyle(it).backgroundColor)")
        )
    assert len(colours) == 4
    page.locator(".cell.suspect").click()
    expect(page.locator(".about")).to_contain_text("rank5.log")


def test_a_curve_zooms_smooths_and_opens_the_line_of_its_spike(page, server):
    visit(page, server.at("run", run="long"))
    [(x, y)] = drawn(page, "loss")
    assert len(x) < LONG_LINES // 8 and max(y) == 99
    drag(page, position(page, "loss", 12_000, 50), position(page, "loss", 13_000, 50))
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    page.get_by_label("Smoothing").select_option("0.9")
    (x, raw), (_, smoothed) = drawn(page, "loss")
    assert x == list(range(x[0], x[-1] + 1, 2)) and x[0] > 11_900 and max(smoothed) < 20 < max(raw)
    page.mouse.move(*position(page, "loss", SPIKE, 99))
    expect(page.locator(".chart .readout").first).to_contain_text(f"99 · step {SPIKE}")
    page.mouse.click(*position(page, "loss", SPIKE, 99))
    expect(page.locator(".marked")).to_contain_text(f"step {SPIKE} | loss 99")
    page.go_back()
    assert drawn(page, "loss")[0][0] == x and state(page)["smooth"] == ["0.9"]


def test_a_search_loads_as_it_scrolls_and_narrows_on_a_click(page, server, served_archive):
    visit(page, server.at("search"))
    page.keyboard.type("nccl\n")
    total, hits = served_archive.count("nccl"), part(page, "Hits").locator(".record")
    expect(page.locator(".total")).to_have_text(f"{total} hits")
    expect(hits.first.locator("mark").first).to_have_text("NCCL")
    assert hits.count() < total
    while (loaded := hits.count()) < total:
        hits.last.scroll_into_view_if_needed()
        expect(hits).not_to_have_count(loaded)
    assert list(map(int, hits.locator(".line").all_inner_texts())) == [
        hit.line for hit in served_archive.search("nccl")
    ]
    filters = {}
    for name, value in ("run", "pretrain-4217"), ("host", "gpu-05"), ("rank", "1"), ("level", "error"):
        filters[name] = value
        part(page, f"Hits by {name}").get_by_title(re.compile(f"^{value}")).first.click()
        settle(page)
        expect(page.locator(".total")).to_contain_text(f"{served_archive.count('nccl', **filters)} hit")
    expect(page.locator(".command")).to_contain_text(
        "logsearch search nccl --rank 1 --host gpu-05 --level error"
    )
    part(page, "Hits over time").get_by_role("button").first.click()
    expect(page.locator(".command")).to_contain_text("--since 2025-06-03T")
    hits.first.click()
    expect(page.locator(".marked")).to_contain_text("[rank1]")


def test_errors_and_empty_results_are_explained(page, server, complaints):
    visit(page, server.at("search", q="nowhere"))
    expect(part(page, "Hits")).to_contain_text("No record matches.")
    enter(page, "rank", "x")
    expect(part(page, "Hits").get_by_role("alert")).to_contain_text("--rank takes numbers")
    settle(page)
    visit(page, server.at("run", run="gone"))
    expect(page.get_by_role("alert")).to_contain_text("no run is named 'gone'")
    for url in server.at("compare", run=["gone", "lost"]), server.at("runs", where="<"):
        visit(page, url)
        expect(page.get_by_role("alert")).to_have_count(1)
    complaints[:] = [text for text in complaints if "status of 400" not in text]


def lines_shown(page):
    return page.locator(".record").evaluate_all("rows => rows.map(row => Number(row.dataset.line))")


def test_a_log_scrolls_both_ways_and_its_link_keeps_the_place(page, server):
    visit(page, server.at("log", file="long.log", line=10_000))
    expect(page.locator(".marked")).to_be_in_viewport()
    for edge, reached in (-1, lambda lines: lines[-1] > 12_000), (0, lambda lines: lines[0] < 9_500):
        while not reached(lines := lines_shown(page)):
            page.locator(".record").nth(edge).evaluate("row => row.scrollIntoView()")
            expect(page.locator(".record").nth(edge)).not_to_have_attribute("data-line", str(lines[edge]))
            expect(page.locator(f'[data-line="{lines[edge]}"]')).to_be_in_viewport()
        assert lines == list(range(lines[0], lines[-1] + 1)) and len(lines) < 2000
    page.get_by_role("button", name="End").click()
    expect(page.locator(f'[data-line="{LONG_LINES}"]')).to_be_in_viewport()
    page.wait_for_url(re.compile(r"top=199\d\d"))
    page.reload()
    expect(page.locator(f'[data-line="{state(page)["top"][0]}"]')).to_be_in_viewport()
    enter(page, "line", "100")
    enter(page, "rank", "1")
    expect(page.locator('[data-line="101"] + [data-line="103"]')).to_be_in_viewport()
    assert {line % 2 for line in lines_shown(page)} == {1}


def test_a_log_folds_bars(page, server):
    visit(page, server.at("log", file="bars.log"))
    expect(page.locator(".record .text")).to_contain_text(
        ["before", re.compile("100/100.*99 redraws folded"), "after"]
    )


def test_hostile_text_stays_text(page, server):
    visit(page, server.at("runs", column=["note", "__proto__", "hf_token"]))
    expect(part(page, "Runs")).to_contain_text("<b onclick=x>bold</b>")
    seen = [page.content()]
    page.get_by_role("link", name=HOSTILE_RUN, exact=True).click()
    expect(page.locator("h1")).to_have_text(HOSTILE_RUN)
    expect(part(page, "Verdict")).to_contain_text(MARKUP)
    expect(part(page, "Curves")).to_contain_text("1 NaN or infinite, first at step 30")
    seen.append(page.content())
    page.get_by_role("link", name="Search this run").click()
    enter(page, "q", "hostile")
    expect(part(page, "Hits")).to_contain_text(r"hostile \u202ereversed\x07 javascript:")
    part(page, "Hits").locator(".record").first.click()
    expect(page.locator(".marked")).to_contain_text(MARKUP)
    seen.append(page.content())
    visit(page, server.at("compare", run=[HOSTILE_RUN, "long"]))
    expect(part(page, "Settings that differ")).to_contain_text("<b onclick=x>bold</b>")
    assert [secret for secret in SECRETS if secret in "".join([*seen, page.content()])] == []


def test_new_commits_show_without_a_reload(page, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (archive := Archive(tmp_path / "index")).index(logs)
    with serving(archive.path) as server:
        visit(page, server.url)
        expect(part(page, "Runs")).to_contain_text("The index has no runs.")
        (logs / "job.log").write_text("step 1 loss 2.0\n")
        archive.index(logs)
        page.get_by_role("link", name="job", exact=True).click()
        part(page, "Files").get_by_role("link").click()
        expect(page.locator(".record")).to_have_count(1)
        (logs / "job.log").write_text("step 1 loss 2.0\nstep 2 loss 1.0\n")
        archive.index(logs)
        expect(page.locator(".record")).to_have_count(2)
        page.goto("about:blank")
