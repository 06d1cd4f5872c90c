"""The server of `logsearch serve`. It only reads, and has three things to give: the page, Plotly and answers."""

import asyncio
import contextlib
import os
import socket
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache, partial

import uvicorn
from isal import igzip
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logsearch.api.archive import Archive
from logsearch.errors import LogsearchError
from logsearch.kernels.runtime.native import library
from logsearch.queries.runs import commit_of
from logsearch.store.recent import Recent
from logsearch.web.guard import Guard
from logsearch.web.page import chart_library, page
from logsearch.web.questions import QUESTIONS, Reply, is_slow
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import as_json
from logsearch.web.workers import Workers

DEFAULT_PORT = 8765
_KEPT = 64 << 20  # bytes of answers
_LONGEST_HEAD = 64 << 10  # bytes of a request's URL and headers
_WORTH_PACKING = 2000  # bytes
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Guarded:
    """Stands before every route, and gives every response the headers that keep it private."""

    def __init__(self, app: ASGIApp, guard: Guard, policy: str) -> None:
        self._app, self._guard = app, guard
        self._headers = {**_HEADERS, "Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        if scope["type"] != "lifespan":
            request = Request(scope)
            given = request.headers.get("host", ""), request.query_params.get("token", "")
            if refusal := self._guard.refusal(*given):
                app = PlainTextResponse(refusal, 403)
        await app(scope, receive, send_with_headers)


def _takes_gzip(request: Request) -> bool:
    return "gzip" in request.headers.get("accept-encoding", "")


@cache
def _packed_plotly() -> bytes:
    return bytes(igzip.compress(chart_library(), 2))


async def _plotly(request: Request) -> Response:
    headers = {"Cache-Control": "private, max-age=86400, immutable"}
    if not _takes_gzip(request):
        return Response(chart_library(), 200, headers, "text/javascript")
    return Response(_packed_plotly(), 200, {**headers, "Content-Encoding": "gzip"}, "text/javascript")


async def _until_left(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


class _Answers:
    """Has the workers answer, within a time limit, and keeps their answers until the next commit."""

    def __init__(self, archive: Archive, seconds: float) -> None:
        self._archive, self._seconds = archive, seconds
        self._kept: Recent[Reply] = Recent(_KEPT)
        self._working: dict[tuple[str, str, Asked], asyncio.Task[Reply]] = {}
        self._waiting: Counter[asyncio.Task[Reply]] = Counter()
        self.workers = Workers(archive.path)

    @contextlib.contextmanager
    def _work(self, key: tuple[str, str, Asked]) -> Iterator[asyncio.Task[Reply]]:
        """All who ask the same share it. It stops when the last of them has left."""
        _, question, asked = key
        if key not in self._working:
            self._working[key] = asyncio.ensure_future(
                self.workers.ask(question, asked, is_slow(question, asked))
            )
        work = self._working[key]
        self._waiting[work] += 1
        try:
            yield work
        finally:
            self._waiting[work] -= 1
            if not self._waiting[work]:
                del self._waiting[work], self._working[key]
                work.cancel()

    async def _reply(self, request: Request, question: str) -> Reply:
        commit = commit_of(self._archive)
        if question == "index":
            path, home = self._archive.path, os.path.expanduser("~/")
            name = "~/" + path.removeprefix(home) if path.startswith(home) else path
            return Reply(200, as_json({"commit": commit, "name": name}))
        if question not in QUESTIONS:
            return Reply.error(404, f"there is no question {question!r}")
        asked = Asked(tuple(pair for pair in request.query_params.multi_items() if pair[0] != "token"))
        key = commit, question, asked
        if known := self._kept.get(key):
            return known
        with self._work(key) as work:
            left = asyncio.ensure_future(_until_left(request))
            done, _ = await asyncio.wait(
                [work, left], timeout=self._seconds, return_when=asyncio.FIRST_COMPLETED
            )
            left.cancel()
        if work not in done:
            return Reply.error(
                504,
                f"no answer within {self._seconds:g} s. Narrow the question, or try again: what was worked out "
                "about runs is kept. `logsearch serve --timeout` sets the limit",
            )
        reply = work.result()
        if reply.status == 200 and not asked.follows_the_clock and commit == commit_of(self._archive):
            self._kept.put(key, reply, len(reply.body) + len(request.url.query))
        return reply

    async def respond(self, request: Request) -> Response:
        try:
            status, body = await self._reply(request, request.path_params["question"])
        except (LogsearchError, OSError) as error:
            status, body = Reply.error(500, str(error))
        if len(body) < _WORTH_PACKING or not _takes_gzip(request):
            return Response(body, status, media_type="application/json")
        return Response(igzip.compress(body, 1), status, {"Content-Encoding": "gzip"}, "application/json")


def _listen(host: str, port: int | None) -> socket.socket:
    """With no port, the usual one, or any if somebody else has that."""
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        if port is None:
            with contextlib.suppress(OSError):
                return socket.create_server((address[0], DEFAULT_PORT), family=family)
        return socket.create_server((address[0], port or 0), family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such address"
        raise LogsearchError(f"cannot listen on {host}{f', port {port}' if port else ''}: {reason}") from None


def serve(
    archive: Archive, host: str, port: int | None, seconds: float, announce: Callable[[str, int, bool], None]
) -> None:
    """Serves until a signal ends it. `announce` gets the URL, the port, and whether only this machine can connect."""
    commit_of(archive)  # a missing index is an error now
    html, policy = page()
    library()  # compiled here if need be, where the user hears of it
    with _listen(host, port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, bound = listener.getsockname()[:2]
        guard = Guard(host, address)
        name = socket.gethostname() if address in ("0.0.0.0", "::") else host
        url = f"http://{f'[{name}]' if ':' in name else name}:{bound}/?token={guard.token}"
        answers = _Answers(archive, seconds)

        @contextlib.asynccontextmanager
        async def lifespan(_: Starlette) -> AsyncIterator[None]:
            announce(url, bound, guard.loopback)
            yield
            answers.workers.close()  # uvicorn raises the signal again, so SIGTERM never reaches the `finally`

        app = Starlette(
            routes=[
                Route("/", lambda _: HTMLResponse(html)),
                Route("/plotly.js", _plotly),
                Route("/api/{question}", answers.respond),
            ],
            middleware=[Middleware(partial(_Guarded, guard=guard, policy=policy))],
            lifespan=lifespan,
        )
        settings = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            loop="asyncio",
            log_level="critical",
            access_log=False,  # which would print the token
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
            h11_max_incomplete_event_size=_LONGEST_HEAD,
        )
        try:
            uvicorn.Server(settings).run([listener])
        finally:
            answers.workers.close()
