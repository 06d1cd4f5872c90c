"""moto's S3 server, on the socket whose descriptor it is given. It says when it is ready, and
serves until stdin closes.

Posting {"drop": N}, {"busy": N} or {"deny": N} to /_faults spoils the next N downloads, after any that
a leading "pass" lets by. The answer is the requests seen since the last post, with the bytes sent for each.
"""

import json
import logging
import os
import socket
import sys
import threading

from moto.server import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

s3, faults, seen = create_backend_app("s3"), {}, []
lock = threading.Lock()


def refusal(status, code, request):
    """Its message quotes the request's credentials, as some servers' do."""
    body = f"<Error><Code>{code}</Code><Message>{request.headers['Authorization']}</Message></Error>"
    return Response(body, status)


def half(data, request):
    yield data[: len(data) // 2]
    request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)


@Request.application
def serve(request):
    with lock:
        if request.path == "/_faults":
            answer = json.dumps(seen)
            seen.clear()
            faults.clear()
            faults.update(json.loads(request.get_data()))
            return Response(answer)
        response = Response.from_app(s3, request.environ, buffered=True)
        kind = "LIST" if "list-type" in request.args else request.method
        seen.append([kind, request.path, len(response.get_data())])
        if kind != "GET" or not (fault := next((name for name in faults if faults[name]), None)):
            return response
        faults[fault] -= 1
    if fault == "pass":
        return response
    if fault == "drop":
        return Response(half(response.get_data(), request), response.status, response.headers)
    return refusal(503, "SlowDown", request) if fault == "busy" else refusal(403, "AccessDenied", request)


logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
server = make_server("127.0.0.1", 0, serve, threaded=True, fd=int(sys.argv[1]))
print("ready", flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
os._exit(0)
