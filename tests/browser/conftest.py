"""These tests drive the page in a headless Chromium. `make test-browser` runs them, and `make test` does not."""

import pytest
from playwright.sync_api import expect

from bench.browsing import chromium
from tests.web.conftest import served_archive, server  # noqa: F401

PATIENCE = 60_000  # milliseconds; only a test that fails waits so long

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def tab():
    """One for all tests, since each new one would load Plotly again."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(PATIENCE)
        yield page


@pytest.fixture
def complaints(tab):
    """What the console shows. A test must take out what it expects."""
    said = []
    listeners = {
        "console": lambda message: said.append(message.text),
        "pageerror": lambda error: said.append(error.stack),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield said
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert said == []


@pytest.fixture
def page(tab, complaints):
    yield tab
    assert tab.evaluate("[window.hacked, document.images.length]") == [None, 0]
