"""The HTTP API, and the dashboard's files."""

from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from sidelong.errors import InputError
from sidelong.station.station import EnrolledEye, Enrolment, Sitting, Station, Unavailable, Verdict
from sidelong.validation import Strict
from sidelong.web.guard import Guard


class Person(Strict):
    name: str


class PersonsEye(Person):
    eye: Literal["left", "right"] | None = None


def _picture(jpeg: bytes | None) -> Response:
    return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)


def create_app(station: Station, token: str) -> FastAPI:
    # The interactive API pages are off: they load scripts from the internet.
    app = FastAPI(title="Sidelong", docs_url=None, redoc_url=None)
    app.middleware("http")(Guard(token))

    @app.exception_handler(InputError)
    @app.exception_handler(Unavailable)
    def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 400 if isinstance(error, InputError) else 503)

    @app.get("/healthz")
    def health() -> dict[str, bool]:
        return {"ok": True}

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        return station.state()

    @app.get("/api/frame.jpg")
    def frame(overlay: bool = True) -> Response:
        return _picture(station.frame_jpeg(overlay))

    @app.get("/api/strip.jpg")
    def strip() -> Response:
        return _picture(station.strip_jpeg())

    @app.post("/api/enroll")
    def enroll(who: PersonsEye) -> Enrolment:
        return station.enrol(who.name, who.eye or "")

    @app.post("/api/verify")
    def verify(who: Person) -> Verdict:
        return station.recognise(who.name)

    @app.post("/api/identify")
    def identify() -> Verdict:
        return station.recognise(None)

    @app.get("/api/people")
    def people() -> list[EnrolledEye]:
        return station.people()

    @app.delete("/api/people", status_code=204)
    def remove(name: str) -> None:
        station.remove(name)

    @app.put("/api/virtual", status_code=204)
    def seat(sitting: Sitting) -> None:
        station.seat(sitting)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
