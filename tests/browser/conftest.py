"""These tests drive the page in a headless browser. `make test-browser` runs them, and `make test` does not."""

import json

import pytest
from playwright.sync_api import expect

from bench.browsing import Server, chromium, serving
from tests.browser.mixed_logs import COLUMNS, write_mixed_logs
from tests.web.conftest import cluster, served_archive, server  # noqa: F401

PATIENCE = 60_000  # milliseconds; only a test that fails waits so long
ZONE = "Asia/Kathmandu"  # the reader's, which is not the server's

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def tab():
    """One for all tests, since each new one would load Plotly again."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900}, timezone_id=ZONE)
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
    tab.evaluate("scrollTo(0, 0)")  # the last test may have left the same view
    yield tab
    assert tab.evaluate("[window.hacked, document.images.length]") == [None, 0]
    tab.unroute_all()


@pytest.fixture(scope="session")
def mixed(tmp_path_factory, index_of):
    return index_of(write_mixed_logs(tmp_path_factory.mktemp("mixed") / "logs"), timezone="UTC")


@pytest.fixture(scope="session")
def mixed_server(mixed):
    with serving(mixed.path) as started:
        yield started


@pytest.fixture(scope="session")
def mixed_report(mixed, cli, tmp_path_factory):
    """It has the `url` and `at` of a server."""
    file = tmp_path_factory.mktemp("report") / "mixed.html"
    done = cli(mixed, "report", "--columns", ",".join(COLUMNS), "-o", file)
    assert done.returncode == 0, done.stderr
    return Server(file.as_uri(), None)


@pytest.fixture(scope="module", params=["mixed_server", "mixed_report"])
def site(request):
    """The page of the mixed runs, served and as a report."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def cluster_server(cluster):  # noqa: F811
    with serving(cluster.path) as started:
        yield started


@pytest.fixture(scope="session")
def cluster_report(cluster, cli, tmp_path_factory):  # noqa: F811
    file = tmp_path_factory.mktemp("report") / "cluster.html"
    done = cli(cluster, "report", "-o", file)
    assert done.returncode == 0, done.stderr
    return Server(file.as_uri(), None)


@pytest.fixture
def printed(cli, mixed):
    """The rows that a command prints about the mixed runs."""
    return lambda *words: list(map(json.loads, cli(mixed, *words, "--json").stdout.splitlines()))
