"""Stands before every route: only this machine's pages, and only with the token."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MOST_BODY_BYTES = 16_384
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
SIGN_IN = "Sidelong needs its sign-in link. `sidelong demo` prints one, and so does `sidelong link`."


class Guard:
    def __init__(self, token: str) -> None:
        self._token = token

    async def __call__(self, request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._intercept(request) or await route(request)
        response.headers.update(HEADERS)
        return response

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(), self._token.encode())

    def _intercept(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        name, _, port = host.rpartition(":") if host.rpartition(":")[2].isdigit() else (host, "", "80")
        if (
            name.strip("[]") not in LOOPBACK_NAMES
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
        ):
            return JSONResponse({"detail": "This request names another host or origin"}, 403)
        if path == "/healthz":
            return None
        cookie = (
            f"sidelong_{port}"  # browsers share cookies between ports, and two stations must not displace each other
        )
        if path == "/" and self._is_token(request.query_params.get("token", "")):
            redirect = RedirectResponse("/", 303)
            redirect.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return redirect
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (self._is_token(bearer) or self._is_token(request.cookies.get(cookie, ""))):
            return PlainTextResponse(SIGN_IN, 401) if path == "/" else JSONResponse({"detail": SIGN_IN}, 401)
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return JSONResponse({"detail": f"A body must state its length, at most {MOST_BODY_BYTES} bytes"}, 413)
        return None
