"""The charts of the page and of a report draw the points that the command line prints, and say which they do not."""

from playwright.sync_api import expect

from tests.browser.actions import chart, drawn, enter, figure, part, position, visit
from tests.browser.mixed_logs import ATTEMPTS, RELAUNCHED


def labels(page, name):
    return [float(text.replace("−", "-")) for text in chart(page, name).locator(".ytick").all_text_contents()]


def test_a_chart_draws_the_metric_of_its_title(page, site, printed):
    runs = ["validated-first", "sft-baseline"]
    visit(page, site.at("compare", run=runs))
    points = [
        [row for row in printed("metrics", "loss", "--run", run) if row["name"] == "loss"] for run in runs
    ]
    assert drawn(page, "loss") == [[[row[key] for row in own] for key in ("step", "value")] for own in points]
    assert drawn(page, "val/loss") == [[[0, 3], [9, 8]]]
    expect(figure(page, "val/loss")).to_contain_text("No points in sft-baseline")


def test_beside_a_run_without_steps_all_are_drawn_by_point(page, site, mixed):
    runs = ["stepless", "sft-baseline"]
    visit(page, site.at("compare", run=runs, metric="loss"))
    assert "by point" in mixed.plot("loss", run=runs)
    expect(figure(page, "loss").locator("h3")).to_have_text("loss by point")
    assert [x[:3] for x, _ in drawn(page, "loss")] == [[1, 2, 3], [1, 2, 3]]


def test_a_curve_goes_through_the_attempts_in_order(page, site):
    visit(page, site.at("run", run=RELAUNCHED))
    assert drawn(page, "loss")[0][0] == list(range(1, 10 * ATTEMPTS + 1))


def test_a_run_with_only_constants_has_a_chart(page, site):
    visit(page, site.at("run", run="only-constants"))
    assert drawn(page, "queue_depth")[0][1] == [4.5] * 5


def test_a_small_constant_has_an_axis_of_its_own_size(page, site):
    visit(page, site.at("run", run="constant"))
    ticks = labels(page, "lr")
    assert 0 < min(ticks) <= 1e-5 <= max(ticks) < 2e-5


def test_a_log_scale_counts_what_it_drops_and_spells_its_ticks_out(page, site, mixed):
    visit(page, site.at("run", run="signed", log=1))
    assert "3 not above 0" in mixed.plot("reward", run="signed", log=True)
    expect(figure(page, "reward")).to_contain_text("not drawn: 3 not above 0")
    assert labels(page, "reward") == [100, 200, 500]


def test_one_ranks_spike_shows_beside_the_median(page, site):
    visit(page, site.at("run", run="one-rank-spikes"))
    median, lowest, highest = (y for _, y in drawn(page, "loss"))
    assert max(lowest) < max(median) < 3 and max(highest) == 50
    expect(figure(page, "loss")).to_contain_text("median of 8 ranks, with the lowest and the highest")
    page.mouse.move(*position(page, "loss", 12, 50))
    expect(figure(page, "loss").locator(".readout")).to_contain_text("50 · step 12 · line 94 · rank 5")


def test_some_ranks_can_be_drawn_alone(page, mixed_server, printed):
    visit(page, mixed_server.at("run", run="one-rank-spikes"))
    enter(page, "rank", "5")
    points = printed("metrics", "loss", "--run", "one-rank-spikes", "--rank", "5")
    assert [y for _, y in drawn(page, "loss")] == [[row["value"] for row in points]]
    enter(page, "rank", "9")
    expect(part(page, "Curves")).to_contain_text("It has no points of rank 9.")


def test_a_mistyped_metric_gets_the_closest(page, mixed_server):
    visit(page, mixed_server.at("run", run="sft-baseline", metric="grad_nrom"))
    expect(part(page, "Curves")).to_contain_text("No metric is named grad_nrom; the closest: grad_norm")


def test_a_report_says_which_curves_it_lacks(page, mixed_report):
    visit(page, mixed_report.at("run", run="sft-baseline", metric="epoch"))
    expect(part(page, "Curves")).to_contain_text("This report leaves out epoch.")
