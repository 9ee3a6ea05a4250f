"""The HTTP API, and the dashboard's files."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from sidelong.errors import InputError, Unavailable
from sidelong.station.station import Station
from sidelong.station.throttle import TooSoon
from sidelong.web.guard import Guard
from sidelong.web.routes import captures, live, people, studies, system


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):  # without the input, which may be an image
        return JSONResponse({"detail": [{key: e[key] for key in ("type", "loc", "msg")} for e in error.errors()]}, 422)
    if isinstance(error, TooSoon):
        return JSONResponse({"detail": str(error)}, 429, {"Retry-After": str(error.wait_s)})
    return JSONResponse({"detail": str(error)}, 400 if isinstance(error, InputError) else 503)


def create_app(station: Station, token: str) -> FastAPI:
    # The interactive API pages are off: they load scripts from the internet.
    app = FastAPI(title="Sidelong", docs_url=None, redoc_url=None)
    tls = station.config.tls
    names = (str(station.config.host), *(tls.names if tls else ()))
    app.add_middleware(Guard, token=token, names=names, scheme="https" if tls else "http")
    for kind in (InputError, Unavailable, OSError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    for part in (live, people, captures, studies, system):
        part.add_routes(app, station)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
