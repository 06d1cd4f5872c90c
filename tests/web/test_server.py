"""Who the server answers, what it gives out, and how it starts and ends."""

import asyncio
import http.client
import os
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from bench.browsing import serving
from logsearch import Archive
from logsearch.queries.runs import commit_of
from logsearch.web import server as serve
from logsearch.web.guard import Guard
from logsearch.web.questions.asked import Asked


def get(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, response.headers, body


def test_it_listens_on_loopback_and_demands_its_token(server):
    url = urlsplit(server.url)
    assert url.hostname == "127.0.0.1" and len(url.query) > 32
    for path in "/", "/plotly.js", "/api/index", "/api/runs":
        assert get(server, f"{path}?{url.query}")[0] == 200
        for query in "", "?token=", "?token=wrong", "?token=%C3%A9", f"?{url.query}x":
            status, _, body = get(server, path + query)
            assert (status, b"token is missing or wrong" in body) == (403, True)


def test_it_checks_the_host_header(server):
    path = server.path("index")
    for host in "localhost:9", "127.0.0.1:9", "[::1]:9", "LOCALHOST":  # a tunnel may end at any port
        assert get(server, path, Host=host)[0] == 200
    for host in "evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "192.0.2.1", "":
        assert get(server, path, Host=host)[0] == 403


def test_on_a_public_address_it_knows_addresses_and_its_own_name():
    guard = Guard("login.example", "192.0.2.1")
    assert [guard.refusal(host, guard.token) for host in ("login.example:80", "192.0.2.1:80")] == [None, None]
    assert guard.refusal("evil.example", guard.token)
    assert guard.token != Guard("login.example", "192.0.2.1").token


def test_every_response_has_a_strict_policy(server):
    for path in f"/?{urlsplit(server.url).query}", server.path("runs"), "/":
        _, headers, _ = get(server, path)
        policy = headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert (headers["Referrer-Policy"], headers["X-Content-Type-Options"]) == ("no-referrer", "nosniff")


def test_it_only_reads_and_only_from_the_index(server, tmp_path):
    (outside := tmp_path / "private.log").write_text("private\n")
    assert server.reply("log", file=outside) == (
        400,
        {"error": f"no indexed file's path ends in '{outside}'"},
    )
    for question in "sql", "rm", "export", "cat":
        assert server.reply(question, run="long")[0] == 404
    assert get(server, f"/../{outside}?{urlsplit(server.url).query}")[0] == 404
    assert [get(server, server.path("runs"), method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3


def test_ten_people_at_once_get_their_own_answers(server, served_archive):
    def count(rank):
        return server.ask("counts", q="NCCL", rank=rank, by="run")["total"]

    with ThreadPoolExecutor(10) as people:
        found = list(people.map(count, range(16)))
    assert found == [served_archive.count("NCCL", rank=rank) for rank in range(16)]


def test_it_shows_new_commits(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "a.log").write_text("step 1 loss 2.0\n")
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the working directory')")
    (archive := Archive(tmp_path / "index")).index(logs)
    with serving(archive.path, cwd=tmp_path) as server:

        def state():
            names = [row["run"] for row in server.ask("runs")["rows"]]
            return names, server.ask("curve", run="a", name="loss")["rows"][0]["points"]["y"]

        commit = server.ask("index")["commit"]
        assert state() == (["a"], [2])
        (logs / "a.log").write_text("step 1 loss 2.0\nstep 2 loss 1.0\n")
        (logs / "b.log").write_text("started\n")
        archive.index(logs)
        assert state() == (["a", "b"], [2, 1])
        assert server.ask("index")["commit"] != commit


@pytest.fixture
def stuck(archive_of):
    """An index whose catalog is a pipe, so that whoever reads it waits for ever. Gives both."""
    archive = archive_of({"a.log": "hello\n"})
    catalog = Path(archive.path) / commit_of(archive)
    catalog.unlink()
    os.mkfifo(catalog)
    return archive, catalog


def reader_ends(pipe):
    waiting = select.poll()
    waiting.register(pipe, select.POLLERR)
    return bool(waiting.poll(60_000))


def test_a_search_that_the_browser_has_left_is_cancelled(stuck):
    archive, catalog = stuck
    with serving(archive.path, "--timeout", 600) as server:
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
        connection.request("GET", server.path("hits", q="hello"))
        with catalog.open("wb") as pipe:  # which opens once a worker has begun
            connection.close()
            assert reader_ends(pipe)


def test_those_who_ask_the_same_share_the_work_until_the_last_has_left(served_archive, monkeypatch):
    async def ask():
        answers = serve._Answers(served_archive, 60)
        key = "commit", "failures", Asked.of()
        with answers._work(key) as first:
            with answers._work(key) as second:
                assert first is second
            assert not first.cancelling()
        assert first.cancelling()

    monkeypatch.setattr(serve, "Workers", lambda path: SimpleNamespace(ask=lambda *_: asyncio.sleep(60)))
    asyncio.run(ask())


def test_a_request_has_a_time_limit(stuck):
    with serving(stuck[0].path, "--timeout", 0.2) as server:
        for _ in range(2):
            status, answer = server.reply("hits", q="hello")
            assert status == 504 and "--timeout" in answer["error"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_it(stuck, ending):
    archive, catalog = stuck
    with serving(archive.path) as server:
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
        connection.request("GET", server.path("hits", q="hello"))
        with catalog.open("wb") as pipe:
            server.process.send_signal(ending)
            assert reader_ends(pipe)
        connection.close()


def test_bad_starts_say_why(cli, served_archive, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli(served_archive, "serve", "--port", taken.getsockname()[1])
    assert (done.returncode, done.stdout) == (2, "") and "already in use" in done.stderr
    done = cli(Archive(tmp_path / "none"), "serve")
    assert done.returncode == 2 and done.stderr.startswith("logsearch: no index at")


@pytest.mark.parametrize(
    ("package", "command"), [("uvicorn", ["serve"]), ("plotly", ["report", "-o", os.devnull])]
)
def test_without_the_extra_it_says_what_to_install(served_archive, package, command):
    script = f"import sys; sys.modules[{package!r}] = None; from logsearch.cli import main; main()"
    command = [sys.executable, "-c", script, *command, "--index", served_archive.path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[web]"' in done.stderr
