"""The main paths in Firefox, which Playwright drives only in a build of its own. Mozilla's Marionette drives any."""

import os
import shutil
import subprocess
import time

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from bench.browsing import SETTLED
from tests.browser.conftest import PATIENCE
from tests.web.cluster_logs import BAD_HOST
from tests.web.logs import LONG_LINES

SECONDS = PATIENCE / 1000


class Firefox:
    def __init__(self, driver: Marionette) -> None:
        self.driver = driver

    def value(self, expression: str, *arguments: object) -> object:
        return self.driver.execute_script(f"return {expression}", arguments, sandbox=None)

    def until(self, expression: str, *arguments: object) -> None:
        Wait(self.driver, SECONDS, 0.05).until(
            lambda _: self.value(f"Boolean({expression})", *arguments), message=expression
        )

    def visit(self, url: str) -> None:
        self.driver.navigate(url)
        self.until(f"({SETTLED})()")

    def find(self, selector: str):
        self.until(f"({SETTLED})() && document.querySelector(arguments[0])", selector)
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def shows(self, selector: str, text: str) -> None:
        """Waits until such an element has that text, and is on the screen."""
        self.until(
            """[...document.querySelectorAll(arguments[0])].some((it) => it.textContent.includes(arguments[1])
            && it.getBoundingClientRect().bottom > 0 && it.getBoundingClientRect().top < innerHeight)""",
            selector,
            text,
        )


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        assert not os.environ.get("CI"), "Firefox is not on PATH"
        pytest.skip("Firefox is not on PATH")
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')  # so it picks one, and notes it
    command = [
        program,
        "--headless",
        "--marionette",
        "--no-remote",
        "--profile",
        profile,
        "--window-size=1400,900",
    ]
    variables = {**os.environ, "HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            noted, deadline = profile / "MarionetteActivePort", time.monotonic() + 3 * SECONDS
            while not (noted.exists() and noted.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            driver = Marionette("127.0.0.1", int(noted.read_text()))
            driver.start_session()
            driver.set_window_rect(width=1400, height=900)
            yield Firefox(driver)
            driver.delete_session()
        finally:
            process.terminate()


def test_runs_are_filtered_and_compared(firefox, site):
    firefox.visit(site.url)
    firefox.find("input[name=run]").send_keys("SFT", Keys.ENTER)
    firefox.shows(".pager", "2 runs")
    for name in "sft-baseline", "sft-high-lr":
        firefox.find(f"[aria-label='Tick {name}']").click()
    firefox.find("a.compare").click()
    firefox.find("[aria-label='Chart of eval_loss'] .scatterlayer path")
    ends = "document.querySelector('[aria-label=\"Chart of eval_loss\"]').data.map((line) => line.y.at(-1))"
    assert firefox.value(ends) == [1.0792, 0.9903]
    assert "learning_rate" in firefox.find("[aria-label='Settings that differ']").text


def test_a_verdict_opens_its_line_and_is_there_again_on_back(firefox, server):
    firefox.visit(server.at("run", run="pretrain-4217"))
    firefox.shows(".verdict h2", "ecc on rank 9 (gpu-07)")
    firefox.find(".verdict a.place").click()
    firefox.shows(".log .marked", "uncorrectable ECC error")
    firefox.driver.go_back()
    firefox.shows(".verdict .marked", "uncorrectable ECC error")


def test_a_host_leads_to_its_evidence_and_to_the_curve_of_a_chain(firefox, cluster_server):
    firefox.visit(cluster_server.at("hosts"))
    firefox.find("[aria-label=Hosts] a[data-row]").click()
    firefox.shows("h1", BAD_HOST)
    firefox.find(f".citations a[title*='{BAD_HOST}.log']").click()
    firefox.shows(".log .marked", "Xid")
    firefox.driver.go_back()
    firefox.find(".blamed-on a.attempt").click()
    firefox.shows(".points", f"This points at the node {BAD_HOST}.")
    firefox.find(".verdict a[href^='#/chain']").click()
    firefox.shows(".facts", "83.7%")
    assert firefox.find("[aria-label='Chart of loss'] .scatterlayer path").get_attribute("d").count("M") == 1


def test_a_hit_opens_in_a_log_that_scrolls(firefox, server, served_archive):
    firefox.visit(server.at("search"))
    firefox.find("input[name=q]").send_keys("step 19000 even", Keys.ENTER)
    firefox.shows(".total", f"{served_archive.count('step 19000 even')} hit")
    firefox.find("a.record").click()
    firefox.shows(".marked", "step 19000 is even")
    firefox.until(f"(scrollBy(0, 1e6), document.querySelector('[data-line=\"{LONG_LINES}\"]'))")
    lines = firefox.value("[...document.querySelectorAll('.record')].map((row) => Number(row.dataset.line))")
    assert lines == list(range(lines[0], LONG_LINES + 1))
