"""Stands before every route: only this station's own pages, only with a token, and only so much."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from fastapi import Response
from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sidelong.station.tokens import Tokens
from sidelong.web import sign_in
from sidelong.web.connections import MAX_CONNECTIONS, Connection, Connections

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MAX_UPLOAD_BYTES = 20_000_000  # for each of a comparison's two images
MAX_BODY_BYTES = 16_384
LARGER_BODIES = {"/api/compare": 2 * MAX_UPLOAD_BYTES * 4 // 3 + MAX_BODY_BYTES}
BODY_S, MIN_BYTES_EACH_S = 10.0, 50_000
# For each token, so that one holder cannot keep out the rest.
REQUESTS_EACH_S, BURST = 300, 600
MAX_AT_ONCE, MAX_BYTES_AT_ONCE = MAX_CONNECTIONS // 2, 4 * max(LARGER_BODIES.values())
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class TokenBucket:
    def __init__(self) -> None:
        self._left, self._then = float(BURST), 0.0

    def spend(self, now: float) -> bool:
        self._left, self._then = min(self._left + (now - self._then) * REQUESTS_EACH_S, BURST), now
        allowed = self._left >= 1
        self._left -= allowed
        return allowed


def _refusal(status: int, detail: str, **headers: str) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def _too_much(detail: str) -> Response:
    return _refusal(429, detail, **{"Retry-After": "1", "Connection": "close"})


def _length(request: HTTPConnection) -> int:
    return int(request.headers.get("content-length", 0))


def _timed(receive: Receive, connection: Connection, length: int) -> Receive:
    """A body earns time as it arrives, but never more than `BODY_S` in hand."""
    connection.deadline = time.monotonic() + BODY_S if length else math.inf

    async def timed_receive() -> Message:
        message = await receive()
        if message["type"] == "http.request":
            earned = connection.deadline + len(message.get("body", b"")) / MIN_BYTES_EACH_S
            connection.deadline = min(earned, time.monotonic() + BODY_S) if message.get("more_body") else math.inf
        return message

    return timed_receive


class Guard:
    def __init__(
        self, app: ASGIApp, tokens: Tokens, connections: Connections, names: Sequence[str], scheme: str
    ) -> None:
        self._app, self._tokens, self._connections, self._scheme = app, tokens, connections, scheme
        self._names = {name.lower().strip("[]") for name in (*LOOPBACK_NAMES, *names)}
        # By the token's name. Callers without one share a bucket.
        self._buckets: dict[str | None, TokenBucket] = defaultdict(TokenBucket)
        self._requests: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":  # no route takes a WebSocket
            return await send({"type": "websocket.close", "code": 1008})
        request, connection = HTTPConnection(scope), self._connections.of(scope.get("client"))
        secret = sign_in.offered_secret(request)
        token = request.state.token = self._tokens.find(secret)

        def still_allowed() -> bool:
            return not token or self._tokens.find(secret) is not None

        async def guarded_send(message: Message) -> None:
            if connection and not still_allowed():
                connection.close()
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if connection:
            connection.wait_for_headers()
            connection.has_token = token is not None
        if (answer := self._intercept(request, secret)) or not token:
            return await (answer or self._app)(scope, receive, guarded_send)
        if connection:
            connection.still_allowed, receive = still_allowed, _timed(receive, connection, _length(request))
        self._requests[token.name] += 1
        self._bytes[token.name] += _length(request)
        try:
            await self._app(scope, receive, guarded_send)
        finally:
            self._requests[token.name] -= 1
            self._bytes[token.name] -= _length(request)
            if connection and connection.still_allowed is still_allowed:  # unless its next request has begun
                connection.wait_for_headers()

    def _intercept(self, request: HTTPConnection, secret: str) -> Response | None:
        headers, path, token = request.headers, request.scope["path"], request.state.token
        if not self._buckets[token and token.name].spend(time.monotonic()):
            return _too_much(f"The limit is {REQUESTS_EACH_S} requests a second")
        origin = f"{self._scheme}://{headers.get('host', '').lower()}"
        if sign_in.host_and_port(request)[0] not in self._names or headers.get("origin", origin) != origin:
            return _refusal(403, "This request names another host or origin")
        if path in sign_in.PAGES and (page := sign_in.instead_of_page(request, secret, self._scheme == "https")):
            return page
        if not token and path != "/healthz":
            return _refusal(401, sign_in.WRONG_TOKEN if secret else sign_in.NO_TOKEN, **{"WWW-Authenticate": "Bearer"})
        most = LARGER_BODIES.get(path, MAX_BODY_BYTES)
        if "transfer-encoding" in headers or _length(request) > most:
            return _refusal(413, f"A body must state its length, which may be at most {most:,} bytes")
        if token and self._requests[token.name] >= MAX_AT_ONCE:
            return _too_much(f"A token may have {MAX_AT_ONCE} requests under way")
        if token and _length(request) > max(MAX_BYTES_AT_ONCE - self._bytes[token.name], MAX_BODY_BYTES):
            return _too_much(f"A token may have {MAX_BYTES_AT_ONCE:,} bytes of uploads under way")
        return None
