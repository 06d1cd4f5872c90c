"""Starts `logsearch serve` and a headless Chromium, for the benchmark and the tests."""

import importlib.util
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from bench.results import BenchError
from bench.timing import environment, python

SETTLED = "() => document.querySelector('main > *') && !document.querySelector('[aria-busy], .loading')"
"""True in a page that waits for no answer."""

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server(NamedTuple):
    url: str
    process: subprocess.Popen[str]

    def at(self, view: str, **values: object) -> str:
        """The URL of a view."""
        return f"{self.url}#/{view}?{urlencode(values, doseq=True)}"

    def path(self, question: str, **values: object) -> str:
        return f"/api/{question}?{urlencode(values, doseq=True)}&{urlsplit(self.url).query}"

    def reply(self, question: str, **values: object) -> tuple[int, Any]:
        """The status and the JSON."""
        try:
            response = _DIRECT.open(f"http://{urlsplit(self.url).netloc}{self.path(question, **values)}")
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, json.load(response)

    def ask(self, question: str, **values: object) -> Any:
        status, answer = self.reply(question, **values)
        if status != 200:
            raise BenchError(f"the server answered {question} with {status}: {answer}")
        return answer


@contextmanager
def serving(index: object, *arguments: object, **options: Any) -> Iterator[Server]:
    command = python("logsearch", "serve", "--port", 0, "--index", index, *arguments)
    command.insert(1, "-P")  # as an installed command would, it imports nothing from the working directory
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=environment(), **pipes, **options) as process:
        try:
            assert process.stdout
            if url := process.stdout.readline().strip():
                yield Server(url, process)
        finally:
            process.terminate()
            said = process.communicate()[1]  # which waits for every worker too
        if not url or "Traceback" in said:
            raise BenchError(f"`logsearch serve` failed: {said[-1500:]}")


def find_chromium() -> str | None:
    """$LOGSEARCH_CHROMIUM, or the one on PATH. None without Playwright too."""
    names = os.environ.get("LOGSEARCH_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    return (
        next(filter(None, map(shutil.which, names)), None) if importlib.util.find_spec("playwright") else None
    )


@contextmanager
def chromium() -> Iterator[Any]:
    """A Playwright `Browser`."""
    if not (program := find_chromium()):
        raise BenchError(
            'this needs Chromium on PATH or in $LOGSEARCH_CHROMIUM, and `pip install ".[web,browser]"`'
        )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        yield browser
